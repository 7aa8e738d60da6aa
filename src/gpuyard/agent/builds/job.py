"""One save or build, from its order to its outcome."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpuyard.agent.bugs import problem_of
from gpuyard.agent.builds.arrivals import Arrivals, require_open, require_vouched
from gpuyard.agent.builds.maker import OWN_LABEL, NewBuild
from gpuyard.agent.builds.narrator import Narrator
from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.agent.networks import Networks
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.builds import Base, BeginBuild, FromContainer, FromDockerfile, Outcome, Tail, tag_of
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import RESERVED_ENV
from gpuyard.shared.race import wait_at_most

PROGRESS_INTERVAL_S = 5
UPLOAD_START_S = 120


@dataclass(frozen=True)
class Bench:
    engine: Engine
    networks: Networks
    arrivals: Arrivals
    entry: Callable[[str], Entry | None]
    slots: asyncio.Semaphore


class Job:
    def __init__(self, order: BeginBuild, bench: Bench, context: Path) -> None:
        self.owner = order.owner
        self.context = context
        self.log = Tail()
        self.outcome: Outcome | None = None
        self.news = asyncio.Event()
        self.upload_begun = asyncio.Event()
        self.uploaded = asyncio.Event()
        self._order, self._bench = order, bench
        self._tag = tag_of(order.build_id)
        self._shown_at_s = time.monotonic()
        self._failure = Problem(code="cancelled", detail="It was cancelled.")
        self._work = asyncio.create_task(self._make())

    def stop(self, why: Problem | None = None) -> None:
        self._failure = why or self._failure
        self._work.cancel()

    async def finish(self) -> None:
        try:
            await asyncio.wait([self._work])
            self.outcome = Outcome(problem=self._failure) if self._work.cancelled() else self._work.result()
        except Exception as error:
            self.outcome = Outcome(problem=problem_of(error))
        finally:
            self._work.cancel()
            self.context.unlink(missing_ok=True)
            self.news.set()

    async def _make(self) -> Outcome:
        source, bench = self._order.source, self._bench
        if isinstance(source, FromDockerfile) and source.has_context:
            await self._await_context()
        if bench.slots.locked():
            self._say("Waiting for other builds on this server to end.\n")
        try:
            async with bench.slots, asyncio.timeout(self._order.time_limit_s):
                await (self._save(source) if isinstance(source, FromContainer) else self._build(source))
        except TimeoutError as error:
            detail = f"It took longer than the limit of {self._order.time_limit_s / 60:g} min."
            raise EdgeError("time-limit", detail) from error
        image = await bench.engine.maker.details(self._tag)
        if image is None:
            raise EdgeError("build-cut", "Docker stopped before the image was finished; try again.")
        return Outcome(image_id=image.id, content_id=image.content_id, size_bytes=image.size_bytes)

    async def _await_context(self) -> None:
        if not await wait_at_most(self.upload_begun, UPLOAD_START_S):
            raise EdgeError("no-context", "The folder to build was never sent.")
        await self.uploaded.wait()

    async def _save(self, source: FromContainer) -> None:
        entry = self._bench.entry(source.workload_id)
        if entry is None or entry.container is None:
            raise EdgeError("no-files", "The container has no files on its server; start it first.")
        self._say("Copying the container's files.\n")
        await self._bench.engine.maker.save(entry.container.id, self.owner.uid, self._tag, self._show_bytes)
        self._say("Saved, without the container's variables and command.\n")
        if (spec := entry.container.request.spec).home is None:
            self._say(f"It holds {spec.home_inside}, this container's $HOME, with any keys and tokens in it.\n")

    async def _build(self, source: FromDockerfile) -> None:
        from gpuyard.protocol.dockerfile import BadDockerfile, read_dockerfile  # most agents never build

        try:
            recipe = await asyncio.to_thread(read_dockerfile, source.text, source.args)
            image_ids = {}
            for name, line in recipe.images.items():
                try:
                    image_ids[name] = await self._base_id(name, source.bases.get(name))
                except EdgeError as error:
                    raise BadDockerfile(line, str(error)) from error
        except BadDockerfile as error:
            raise EdgeError("bad-dockerfile", str(error)) from error
        new = NewBuild(
            tag=self._tag,
            dockerfile=recipe.written(image_ids, f"{OWN_LABEL}={self.owner.uid}"),
            context=self.context if source.has_context else None,
            network=await self._bench.networks.provide(self.owner),
            order=source,
        )
        await self._bench.engine.maker.build(new, Narrator(recipe.headings(), self._say).hear)

    async def _base_id(self, name: str, base: Base | None) -> str:
        engine = self._bench.engine
        if base is None:
            raise EdgeError("image-not-allowed", f"The hub has not allowed the image {name}.")
        require_vouched(base.name, base.content_id)
        if await engine.maker.details(base.name) is None:
            self._say(f"Fetching {name}.\n")
            if base.content_id:
                await self._bench.arrivals.wait(base.name, lambda p: self._show_bytes(p.done_bytes), self._show_delay)
            else:
                await engine.pull(base.name, lambda pull: self._show_bytes(pull.done_bytes), base.login)
        image = await engine.maker.details(base.name)
        if image is None:
            raise EdgeError("image-not-found", f"The image {name} was removed from the server; try again.")
        await require_open(engine, image.id, base.content_id)
        if image.has_triggers:
            raise EdgeError("onbuild", f"The image {name} has ONBUILD steps, which would run unchecked.")
        # ENV replaces the first of a name, and NVIDIA's runtime obeys the last.
        if twice := [each for each in RESERVED_ENV if image.variable_names.count(each) > 1]:
            raise EdgeError("reserved-env", f"The image {name} sets {twice[0]} twice.")
        self._say(f"{name} is {image.id}.\n")
        return image.id

    def _show_bytes(self, done_bytes: int) -> None:
        if time.monotonic() - self._shown_at_s >= PROGRESS_INTERVAL_S:
            self._shown_at_s = time.monotonic()
            self._say(f"{done_bytes / 1e6:,.0f} MB so far.\n")

    def _show_delay(self, problem: Problem | None) -> None:
        if problem and not self.log.text.endswith(f"{problem.detail}\n"):
            self._say(f"{problem.detail}\n")

    def _say(self, text: str) -> None:
        self.log = self.log.plus(text)
        self.news.set()
