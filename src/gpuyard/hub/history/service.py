"""Samples the fleet for as long as the hub runs."""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.history.archive import Archive
from gpuyard.hub.history.recorder import STEP_S, Recorder
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now

_FRESH = timedelta(seconds=5)


def recorder_of(hub: Hub) -> Recorder:
    return Recorder(Archive(hub.address.options.data, hub.store.engine))


async def record_history(hub: Hub) -> None:
    recorder = hub.service(recorder_of)
    saving: asyncio.Task[None] | None = None
    try:
        while True:
            # A little into the step, since a timer may fire early.
            await asyncio.sleep(STEP_S - time.time() % STEP_S + 0.05)
            minute_ended = await asyncio.to_thread(recorder.sample, time.time(), _readings(hub.fleet))
            if minute_ended and (saving is None or saving.done()):
                saving = asyncio.create_task(asyncio.to_thread(recorder.save))
    finally:
        # On the loop, which is about to close and would not wait for a thread's result.
        recorder.end_minute()
        recorder.save()


def _readings(fleet: Fleet) -> dict[str, Sequence[GpuReading]]:
    """A server that has fallen silent counts as online for a while, but its last figures are no news."""
    since = now() - _FRESH
    return {
        server.id: server.readings_by_device()
        for server in fleet.servers()
        if server.online and server.report and server.heard_at and server.heard_at > since
    }
