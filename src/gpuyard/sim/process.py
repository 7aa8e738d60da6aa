"""Running a fleet as this process's whole job."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import Awaitable, Callable

import uvloop

from gpuyard.errors import GpuyardError
from gpuyard.sim.confinement import MAX_OPEN
from gpuyard.sim.fleet import Fleet

_FILES_PER_SERVER = 3
_FILES_SPARE = 100 + MAX_OPEN
_REPEAT_AFTER_S = 60


class TooFewFiles(GpuyardError):
    def __init__(self, servers: int, needed: int) -> None:
        super().__init__(f"{servers} servers need {needed} open files; raise the limit with `ulimit -n {needed}`.")


class SayOnce(logging.Filter):
    """One restart of the hub would otherwise be reported by each of thousands of agents."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at_s: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.created - self._said_at_s.get(message, 0) < _REPEAT_AFTER_S:
            return False
        self._said_at_s[message] = record.created
        return True


def allow_open_files(servers: int) -> None:
    needed = servers * _FILES_PER_SERVER + _FILES_SPARE
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if needed > soft != resource.RLIM_INFINITY:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except ValueError as error:
            raise TooFewFiles(servers, needed) from error


def run_until_signalled(fleet: Fleet, when_ready: Callable[[Fleet], Awaitable[None]]) -> None:
    uvloop.run(_run(fleet, when_ready))


async def _run(fleet: Fleet, when_ready: Callable[[Fleet], Awaitable[None]]) -> None:
    async def follow_up() -> None:
        await fleet.ready.wait()
        gc.freeze()  # or each full collection walks every server, and delays all their heartbeats
        await when_ready(fleet)

    everything = asyncio.gather(running := asyncio.create_task(fleet.run()), follow_up())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, everything.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await everything
    await asyncio.wait([running])
