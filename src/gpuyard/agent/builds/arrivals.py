"""Waiting for an own image that this server lacks. The hub sees the wait in the inventory, and has the image sent."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from gpuyard.agent.edges import Engine, EngineRefused
from gpuyard.protocol.builds import BuildHeldUp, build_id_of, is_own_name, tag_of
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import PullProgress
from gpuyard.shared.race import wait_at_most

LOOK_AGAIN_S = 10


@dataclass(eq=False)
class _Waiter:
    build_id: str
    progress: Callable[[PullProgress], None]
    held_up: Callable[[Problem | None], None]
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    failure: Problem | None = None


class Arrivals:
    def __init__(self, engine: Engine, changed: Callable[[], None]) -> None:
        self._engine = engine
        self._changed = changed
        self._waiters: set[_Waiter] = set()

    def awaited(self) -> tuple[str, ...]:
        return tuple(sorted({waiter.build_id for waiter in self._waiters}))

    async def wait(
        self, tag: str, progress: Callable[[PullProgress], None], held_up: Callable[[Problem | None], None]
    ) -> None:
        waiter = _Waiter(build_id_of(tag) or "", progress, held_up)
        self._waiters.add(waiter)
        self._changed()
        try:
            while not await self._engine.has_image(tag):
                if waiter.failure:
                    raise EngineRefused(waiter.failure.code, waiter.failure.detail)
                await wait_at_most(waiter.woken, LOOK_AGAIN_S)
                waiter.woken.clear()
        finally:
            self._waiters.remove(waiter)
            self._changed()

    def show(self, build_id: str, progress: PullProgress) -> None:
        for waiter in self._of(build_id):
            waiter.held_up(None)
            waiter.progress(progress)

    def hear(self, news: BuildHeldUp) -> None:
        for waiter in self._of(news.build_id):
            if news.final:
                waiter.failure = news.problem
                waiter.woken.set()
            else:
                waiter.held_up(news.problem)

    async def admit(self, build_id: str, arrived_as: str, content_id: str) -> None:
        """An id is a hash of the image's files and settings, so whoever sent it cannot have changed them."""
        image = await self._engine.maker.details(arrived_as)
        if not (image and image.content_id == content_id):
            raise EngineRefused("image-differs", "What arrived is not the image that was made; save or build it again.")
        await self._engine.maker.tag(image.id, tag_of(build_id))
        for waiter in self._of(build_id):
            waiter.woken.set()

    def _of(self, build_id: str) -> list[_Waiter]:
        return [waiter for waiter in self._waiters if waiter.build_id == build_id]


def require_vouched(name: str, content_id: str | None) -> None:
    """The hub gives an id only where the image is there and its user may have it. Nothing else is ever fetched."""
    if is_own_name(name) != (content_id is not None) or (content_id and not build_id_of(name)):
        raise EngineRefused("image-not-found", f"The image {name} was deleted, or is not shared with this user.")


async def require_open(engine: Engine, name: str, content_id: str | None) -> None:
    """The engine says where the name leads, so no spelling, id, digest or registry name gets around it."""
    image = await engine.maker.details(name)
    if image and (image.content_id != content_id if content_id else image.private):
        raise EngineRefused("image-private", "That image is private: it holds someone's own files.")
