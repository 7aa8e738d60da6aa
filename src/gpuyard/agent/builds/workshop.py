"""This server's saves and builds, and the hub's calls and errands about own images."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from gpuyard.agent.builds.arrivals import Arrivals
from gpuyard.agent.builds.job import Bench, Job
from gpuyard.agent.edges import EdgeError, Engine, EngineRefused
from gpuyard.agent.networks import Networks
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.builds import (
    MAX_CONTEXT_BYTES,
    BeginBuild,
    BuildCall,
    BuildHeldUp,
    BuildNews,
    CancelBuild,
    DropBuild,
    FollowBuild,
    Outcome,
    PullBuild,
    PushBuild,
    ReceiveBuild,
    SendBuild,
    Tail,
    TakeContext,
    tag_of,
)
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.tunnel import Done, EndOfData, Ready, Tunnel, TunnelError
from gpuyard.protocol.workloads import Owner, PullProgress
from gpuyard.shared.race import wait_at_most

AT_ONCE = 2
MAX_UNFINISHED = 50
FOLLOW_WAIT_S = 10
ENDINGS_KEPT = 10  # for a hub that was away. An image that got made is also found by its tag
STALL_S = 900  # Docker writes out a whole image before it sends the first byte
_RESTARTED = Problem(code="agent-restarted", detail="Its server has lost track of it, as after a restart; try again.")


class Workshop:
    def __init__(
        self,
        engine: Engine,
        networks: Networks,
        entry: Callable[[str], Entry | None],
        data: Path,
        spawn: Callable[..., object],
        changed: Callable[[], None],
    ) -> None:
        self.arrivals = Arrivals(engine, changed)
        self._bench = Bench(engine, networks, self.arrivals, entry, asyncio.Semaphore(AT_ONCE))
        self._engine = engine
        self._spawn = spawn
        self._jobs: dict[str, Job] = {}
        self._contexts = data / "contexts"
        shutil.rmtree(self._contexts, ignore_errors=True)

    def owners(self) -> list[Owner]:
        return [job.owner for job in self._jobs.values() if job.outcome is None]

    async def answer(self, call: BuildCall) -> BuildNews | None:
        tag = tag_of(call.build_id)
        match call:
            case BeginBuild():
                self._begin(call)
            case FollowBuild():
                return await self._follow(call)
            case CancelBuild():
                if job := self._jobs.get(call.build_id):
                    job.stop()
            case DropBuild():
                await self._engine.remove_image(tag)
            case PushBuild():
                await self._engine.maker.push(tag, f"{call.repository}:{call.build_id}", call.login)
            case PullBuild():
                await self._pull(call)
            case BuildHeldUp():
                self.arrivals.hear(call)
        return None

    async def take_context(self, errand: TakeContext, tunnel: Tunnel) -> None:
        job = self._jobs.get(errand.build_id)
        if job is None or job.outcome or job.upload_begun.is_set():
            raise EdgeError("no-such-build", "That build does not wait for a folder.")
        job.upload_begun.set()
        failure = Problem(code="context-cut", detail="The folder did not arrive whole; try again.")
        try:
            self._contexts.mkdir(mode=0o700, exist_ok=True)
            with job.context.open("wb") as file:
                await tunnel.tell(Ready())
                async for chunk in _unless_stalled(tunnel):
                    if job.outcome:
                        raise EdgeError("cancelled", "The build was cancelled.")
                    if file.tell() + len(chunk) > MAX_CONTEXT_BYTES:
                        raise EdgeError("context-too-large", f"The folder is over {MAX_CONTEXT_BYTES / 1e9:g} GB.")
                    await asyncio.to_thread(file.write, chunk)
            job.uploaded.set()
        except OSError as error:
            failure = Problem(code="context-unwritable", detail=f"The server cannot store it: {error.strerror}.")
            raise EdgeError(failure.code, failure.detail) from error
        finally:
            if not job.uploaded.is_set():
                job.stop(failure)
        await tunnel.tell(Done())

    async def send(self, errand: SendBuild, tunnel: Tunnel) -> None:
        await tunnel.tell(Ready())
        async with aclosing(self._engine.maker.export(tag_of(errand.build_id))) as chunks:
            async for chunk in chunks:
                await tunnel.send(chunk)
        await tunnel.tell(EndOfData())
        with suppress(TunnelError):
            await tunnel.next_frame()  # to close first could cut off what the gateway has yet to pass on

    async def receive(self, errand: ReceiveBuild, tunnel: Tunnel) -> None:
        async def counted() -> AsyncIterator[bytes]:
            done_bytes = 0
            async for chunk in _unless_stalled(tunnel):
                done_bytes += len(chunk)
                total_bytes = errand.size_bytes and max(errand.size_bytes, done_bytes)
                self.arrivals.show(errand.build_id, PullProgress(done_bytes=done_bytes, total_bytes=total_bytes))
                yield chunk

        await tunnel.tell(Ready())
        await self.arrivals.admit(errand.build_id, await self._engine.maker.load(counted()), errand.content_id)
        await tunnel.tell(Done())

    def _begin(self, order: BeginBuild) -> None:
        if order.build_id in self._jobs:
            return
        if len(self.owners()) >= MAX_UNFINISHED:
            raise EdgeError("server-busy", f"{MAX_UNFINISHED} builds wait on this server; try again later.")
        self._jobs[order.build_id] = Job(order, self._bench, self._contexts / f"{order.build_id}.tar")
        self._spawn(self._see_through(order.build_id))

    async def _see_through(self, build_id: str) -> None:
        job = self._jobs[build_id]
        await job.finish()
        self._jobs[build_id] = self._jobs.pop(build_id)  # so that those that have ended are in that order
        for ended_id in [id_ for id_, each in self._jobs.items() if each.outcome][:-ENDINGS_KEPT]:
            del self._jobs[ended_id]
        await self._bench.networks.tidy()

    async def _follow(self, call: FollowBuild) -> BuildNews:
        job = self._jobs.get(call.build_id)
        if job is None:
            image = await self._engine.maker.details(tag_of(call.build_id))
            found = image and Outcome(image_id=image.id, content_id=image.content_id, size_bytes=image.size_bytes)
            return BuildNews(log=Tail(end=call.after), outcome=found or Outcome(problem=_RESTARTED))
        if job.outcome is None and job.log.end <= call.after:
            job.news.clear()
            await wait_at_most(job.news, FOLLOW_WAIT_S)
        return BuildNews(log=job.log.after(call.after), outcome=job.outcome)

    async def _pull(self, call: PullBuild) -> None:
        name = f"{call.repository}:{call.build_id}"
        await self._engine.pull(name, lambda progress: self.arrivals.show(call.build_id, progress), call.login)
        try:
            await self.arrivals.admit(call.build_id, name, call.content_id)
        finally:
            with suppress(EngineRefused):
                await self._engine.remove_image(name)


async def _unless_stalled(tunnel: Tunnel) -> AsyncIterator[bytes]:
    while True:
        try:
            async with asyncio.timeout(STALL_S):
                data = await tunnel.receive()
        except TimeoutError as error:
            raise TunnelError("stalled", f"Nothing arrived for {STALL_S // 60} minutes.") from error
        if not isinstance(data, bytes):
            return
        yield data
