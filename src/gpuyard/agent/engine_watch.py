"""What is on the engine: kept current by its events, and by a slow timer for the events that it drops."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from gpuyard.agent.edges import Container, EdgeError, Engine, EngineUnreachable
from gpuyard.protocol.facts import DockerFacts, ImageFacts, Problem
from gpuyard.shared.race import race, wait_at_most

RESCAN_S = 60.0
RETRY_S = 2.0
_SETTLE_S = 0.2  # the least time between two listings


class EngineWatch:
    def __init__(
        self,
        engine: Engine,
        *,
        on_container: Callable[[str], None],
        on_rescan: Callable[[list[Container]], Awaitable[None]],
        on_change: Callable[[], None],
    ) -> None:
        self._engine = engine
        self._on_container = on_container
        self._on_rescan = on_rescan
        self._on_change = on_change
        self._stale = asyncio.Event()
        self._images_stale = True
        self.known = asyncio.Event()
        self.docker: DockerFacts | None = None
        self.problem: Problem | None = None
        self.containers: list[Container] = []  # the last that was seen, while the engine is away
        self.images: tuple[ImageFacts, ...] = ()

    async def run(self) -> None:
        while True:
            try:
                await self._watch()
            except EdgeError as error:
                self.docker, self.problem = None, error.problem
                self._publish()
            await asyncio.sleep(RETRY_S)

    async def _watch(self) -> None:
        async with aclosing(self._engine.changes()) as changes:

            async def listen() -> None:
                async for container_id in changes:
                    if container_id:
                        self._on_container(container_id)
                    else:
                        self._images_stale = True
                    self._stale.set()
                raise EngineUnreachable("docker-unreachable", "Docker has stopped; start it again.")

            await anext(changes, None)
            await race(listen(), self._list())

    async def _list(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            docker = await self._engine.facts()
            await self._on_rescan(await self._engine.containers())
            self._images_stale = True
            rescan_at = loop.time() + RESCAN_S
            while loop.time() < rescan_at:
                self._stale.clear()
                self.containers = await self._engine.containers()
                if self._images_stale:
                    self._images_stale = False
                    self.images = tuple(image.facts for image in await self._engine.images())
                self.docker, self.problem = docker, None
                self._publish()
                await asyncio.sleep(_SETTLE_S)
                if not await wait_at_most(self._stale, rescan_at - loop.time()):
                    break

    def _publish(self) -> None:
        self.known.set()
        self._on_change()
