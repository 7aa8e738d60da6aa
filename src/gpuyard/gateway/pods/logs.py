"""A container's log as it is asked for, and a run's as it is printed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from pathlib import Path

import msgspec

from gpuyard.gateway.disk import require_room, storing
from gpuyard.gateway.line import Line
from gpuyard.gateway.pods.clusters import Clusters, explained
from gpuyard.gateway.pods.lines import Lines, Place
from gpuyard.gateway.pods.messages import AwaitEnd, FindPod, InPod, ReadPodLog, TakePodLog
from gpuyard.gateway.results.messages import LOG, LOG_PLACE
from gpuyard.kube.api import ApiError
from gpuyard.kube.launch import MAIN
from gpuyard.kube.seen import Pod
from gpuyard.protocol.calls import MAX_LOG_BYTES, LogText
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.capped_log import CappedLog
from gpuyard.shared.race import race

SILENCE_S = 30
FOLLOWED_SILENCE_S = 300  # a stream from a node that is lost ends with no sign, so it is opened anew
NODE_PATIENCE_S = 300  # after the run's end
_DRAIN_S = 5
_LONGEST_PAUSE_S = 15
_SLICE_BYTES = 64 * 1024
_SMALL_BYTES, _GATHER_S = 32 * 1024, 0.05
_POD_IS_GONE = "its pod was removed before the hub had read it"


class _Kept(msgspec.Struct):
    end: int = 0  # of the log, at `place`
    place: Place = msgspec.field(default_factory=Place)
    ran_out: bool = False  # the node ended the last stream, as it does when the container has stopped
    is_closed: bool = False


class PodLogs:
    def __init__(self, clusters: Clusters, hub: Line) -> None:
        self.clusters, self.hub = clusters, hub
        self.writer = ThreadPoolExecutor(1, "pod-logs")  # so that a write which was given up is over before the next

    async def texts(self, pod: InPod, lines: Lines, **query: str) -> AsyncGenerator[bytes, None]:
        """Raises ApiError."""
        pods = self.clusters.pods_in(pod.namespace)
        query |= {"container": MAIN, "timestamps": "true", **lines.place.since()}
        silence_s = FOLLOWED_SILENCE_S if "follow" in query else SILENCE_S
        async with pods.api.open("GET", pods.path(pod.name, "log"), None, silence_s, **query) as answer:
            while True:
                data = await answer.content.read(_SLICE_BYTES)
                if text := lines.take(data):
                    yield text
                if not data:
                    return
                await asyncio.sleep(_GATHER_S if "follow" in query and len(data) < _SMALL_BYTES else 0)

    async def read(self, asked: ReadPodLog) -> LogText:
        mark, _, cursor = (asked.after or "").partition("_")
        try:  # a cursor into an earlier pod means the start of this one
            lines = Lines(Place(*(int(part, 16) for part in cursor.split("."))) if mark == asked.uid else Place())
            lines.place.since()
        except (ValueError, TypeError, OverflowError, OSError) as error:
            raise TunnelError("bad-cursor", "That is not a cursor of this log; read it again without one.") from error
        texts: deque[bytes] = deque()
        size_bytes, query = 0, {} if lines.place.lines else {"tailLines": str(asked.tail)}
        with explained():
            async with aclosing(self.texts(asked.pod, lines, **query)) as pieces:
                async for text in pieces:
                    texts.append(text)
                    size_bytes += len(text)
                    if asked.after and size_bytes > MAX_LOG_BYTES - 4 * _SLICE_BYTES:
                        break  # the next call goes on from here
                    while size_bytes > MAX_LOG_BYTES:
                        size_bytes -= len(texts.popleft())
        if lines.complaint and not lines.place.lines:
            raise TunnelError("log-gone", f"The node no longer has this log: {lines.complaint}")
        cursor = ".".join(f"{part:x}" for part in msgspec.structs.astuple(lines.place))
        return LogText(text=b"".join(texts).decode().replace("\r\n", "\n"), cursor=f"{asked.uid}_{cursor}")

    async def take(self, order: TakePodLog) -> int:
        ended = asyncio.create_task(self.hub.ask(AwaitEnd(order.workload_id), type(None)))
        try:
            return await _Taking(self, order, ended).run()
        finally:
            ended.cancel()


class _Taking:
    """A stream's end does not tell whether it was cut, so the log is read once more after the run has ended."""

    def __init__(self, logs: PodLogs, order: TakePodLog, ended: asyncio.Task[None]) -> None:
        self._logs, self._order, self._ended = logs, order, ended
        self._log, self._file = CappedLog(Path(order.folder, LOG)), Path(order.folder, LOG_PLACE)
        self._kept = _Kept()
        self._loop = asyncio.get_running_loop()

    async def run(self) -> int:
        self._kept = await self._loop.run_in_executor(self._logs.writer, self._resume)
        pause_s = 0.25
        while not (self._kept.is_closed or self._ended.done()):
            began_at_s = self._loop.time()
            with suppress(ApiError):
                await race(self._follow(), self._drained())
            pause_s = 0.25 if self._loop.time() > began_at_s + _LONGEST_PAUSE_S else min(2 * pause_s, _LONGEST_PAUSE_S)
            await asyncio.wait([self._ended], timeout=pause_s)
        if not self._kept.is_closed:
            await self._ended
            why = await self._rest()
            self._kept.is_closed = True
            await self._store(f"\n[The rest of this log is lost, if there was more: {why}.]\n".encode() if why else b"")
        with storing():
            await asyncio.to_thread(self._log.sync)
            return self._log.kept_bytes()

    async def _follow(self) -> None:
        if (pod := await self._pod()) and not (await self._read(pod, follow="true")).complaint:
            self._kept.ran_out = True
            await self._store(b"")

    async def _drained(self) -> None:
        """The stream may hold the last of a pod that is gone by now."""
        await asyncio.wait([self._ended])
        end = None
        while end != self._kept.end:
            end = self._kept.end
            await asyncio.sleep(_DRAIN_S)

    async def _rest(self) -> str | None:
        """Why it cannot be had. While the API server itself is away, the hub asks again later."""
        give_up_at_s, pause_s = self._loop.time() + NODE_PATIENCE_S, 0.25
        while pod := await self._pod():
            try:
                status, why = 200, (await self._read(pod)).complaint
            except ApiError as error:
                status, why = error.status, error.reason
            if not why:
                return None
            with explained():
                is_leaving = await self._is_leaving(pod)
            if status == 404 or (is_leaving and self._kept.ran_out):
                break
            if status in (200, 400):
                return f"the node no longer has it ({why})"
            if is_leaving or self._loop.time() > give_up_at_s:
                return f"its node does not give it ({why})"
            await asyncio.sleep(pause_s := min(2 * pause_s, _LONGEST_PAUSE_S))
        return None if self._kept.ran_out else _POD_IS_GONE

    async def _is_leaving(self, pod: InPod) -> bool:
        pods = self._logs.clusters.pods_in(pod.namespace)
        seen: Pod | None = await pods.api.call_unless(404, "GET", pods.path(pod.name), None, Pod)
        return seen is None or seen.is_deleted

    async def _pod(self) -> InPod | None:
        pod: InPod | None = await self._logs.hub.ask(FindPod(self._order.workload_id), InPod | None)
        return pod

    async def _read(self, pod: InPod, **query: str) -> Lines:
        lines = Lines(self._kept.place)
        try:
            async with aclosing(self._logs.texts(pod, lines, **query)) as texts:
                async for text in texts:
                    self._kept.ran_out = False
                    await self._store(text)
        except ApiError as error:
            if error.status not in (400, 404):
                self._kept.ran_out = False
            raise
        return lines

    async def _store(self, text: bytes) -> None:
        offset = self._kept.end
        self._kept.end += len(text)
        writing = self._loop.run_in_executor(
            self._logs.writer, self._append, offset, text, msgspec.json.encode(self._kept)
        )
        await asyncio.shield(writing)

    def _append(self, offset: int, text: bytes, kept: bytes) -> None:
        with storing():
            require_room(self._log.folder, 0)
            self._log.append(offset, text, self._order.cap_bytes)
            (draft := self._file.with_suffix(".new")).write_bytes(kept)
            draft.replace(self._file)

    def _resume(self) -> _Kept:
        """Neither is synced, so after a power cut the place may be behind the log, or beyond it."""
        with suppress(OSError, msgspec.DecodeError):
            if (kept := msgspec.json.decode(self._file.read_bytes(), type=_Kept)).end <= self._log.end():
                return kept
        return _Kept()
