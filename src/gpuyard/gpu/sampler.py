"""Reads the GPUs from asyncio through a child process, which can be abandoned when the driver does not return."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from msgspec import json

from gpuyard.gpu.device import Device
from gpuyard.gpu.errors import DriverHangs, GpuError
from gpuyard.gpu.health import Sample
from gpuyard.gpu.messages import ChildDied, Operation, Request, Result, result_of
from gpuyard.gpu.reading import GpuReading, ModeChange
from gpuyard.gpu.topology import Neighbours
from gpuyard.gpu.tracker import Tracker

Child = asyncio.subprocess.Process

READ_DEADLINE_S = 6  # the child keeps deadlines of its own; this one is for a child that is stuck as a whole
START_DEADLINE_S = 30
CHANGE_DEADLINE_S = 90
CRASH_PAUSE_S = 5
MAX_STUCK_CHILDREN = 3  # a process stuck in the driver survives SIGKILL, and each new one gets stuck too
MAX_ANSWER_BYTES = 64 * 2**20


class SamplerProcess:
    """`env` is added to the child's environment."""

    def __init__(self, env: Mapping[str, str] | None = None, tracker: Tracker | None = None) -> None:
        self._env = dict(env or {})
        self._tracker = tracker or Tracker()
        self._reader: Child | None = None
        self._killed: list[Child] = []
        self._reading, self._changing = asyncio.Lock(), asyncio.Lock()
        self._switching_mode = False
        self._paused_until = 0.0

    async def read(self) -> list[GpuReading]:
        """Every GPU, in the driver's order. One that is lost or hangs keeps its row and its identity."""
        if self._switching_mode and self._tracker.gpus:
            return list(self._tracker.gpus)
        async with self._reading:
            try:
                return self._tracker.update(await self._sample())
            except DriverHangs:
                if not self._tracker.gpus:
                    raise
                return self._tracker.all_unresponsive()

    async def devices(self, indices: Sequence[int] | None = None) -> dict[int, list[Device]]:
        async with self._changing:
            return await self._once(dict[int, list[Device]], START_DEADLINE_S, "devices", indices)

    async def topology(self, uuids: Sequence[str]) -> dict[str, Neighbours]:
        async with self._changing:
            return await self._once(dict[str, Neighbours], START_DEADLINE_S, "topology", uuids)

    async def set_mig_mode(self, uuid: str, enabled: bool) -> ModeChange:
        """Reading pauses meanwhile, since a process that holds the GPU open blocks the reset that this may take."""
        async with self._changing, self._reading:
            self._switching_mode = True
            try:
                await self._stop_reader()
                return cast(ModeChange, await self._once(str, CHANGE_DEADLINE_S, "set_mig_mode", uuid, enabled))
            finally:
                self._switching_mode = False

    async def create_mig(self, uuid: str, profile: str, slice_start: int) -> str:
        """The MIG device's UUID. Asking again gives the same device."""
        async with self._changing:
            return await self._once(str, CHANGE_DEADLINE_S, "create_mig", uuid, profile, slice_start)

    async def destroy_mig(self, uuid: str, slice_start: int) -> None:
        """Does nothing where no instance starts at that memory slice."""
        async with self._changing:
            await self._once(type(None), CHANGE_DEADLINE_S, "destroy_mig", uuid, slice_start)

    async def close(self) -> None:
        await self._stop_reader()

    async def _sample(self) -> list[Sample]:
        if self._reader:
            with suppress(ChildDied):  # it also ends on purpose, when the driver's library is replaced
                return await self._ask_reader(self._reader, READ_DEADLINE_S)
        if time.monotonic() < self._paused_until:
            raise ChildDied
        self._reader = await self._start()
        try:
            return await self._ask_reader(self._reader, START_DEADLINE_S)
        except ChildDied:
            self._paused_until = time.monotonic() + CRASH_PAUSE_S
            raise

    async def _ask_reader(self, reader: Child, timeout_s: float) -> list[Sample]:
        line = b""
        try:
            line = await _exchange(reader, Request("sample"), timeout_s)
        finally:
            if not line.endswith(b"\n"):  # when cancelled too: the late answer would be taken for the next one
                await self._stop_reader()
        return result_of(line, list[Sample])

    async def _once(self, kind: type[Result], timeout_s: float, operation: Operation, *arguments: object) -> Result:
        """In a child of its own, so that reading goes on."""
        child = await self._start()
        try:
            return result_of(await _exchange(child, Request(operation, arguments), timeout_s), kind)
        finally:
            await self._stop(child)

    async def _start(self) -> Child:
        self._killed = [child for child in self._killed if child.returncode is None]
        if len(self._killed) >= MAX_STUCK_CHILDREN:
            raise DriverHangs
        try:
            return await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "gpuyard.gpu.sampler_child"),  # -P: no imports from the current folder
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, **self._env},
                start_new_session=True,
                limit=MAX_ANSWER_BYTES,
            )
        except OSError as error:
            raise GpuError(f"The process that reads the GPUs cannot start: {error.strerror}.") from error

    async def _stop_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            await self._stop(reader)

    async def _stop(self, child: Child) -> None:
        self._killed.append(child)
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        if child.stdin:
            child.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await child.wait()


async def _exchange(child: Child, request: Request, timeout_s: float) -> bytes:
    """The answer's line, which is unfinished if the child has died."""
    if child.returncode is not None or child.stdin is None or child.stdout is None or child.stdin.is_closing():
        return b""
    child.stdin.write(json.encode(request) + b"\n")
    try:
        async with asyncio.timeout(timeout_s):
            return await child.stdout.readline()
    except TimeoutError as error:
        raise DriverHangs from error
