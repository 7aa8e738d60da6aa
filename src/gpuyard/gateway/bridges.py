"""Carries data from one server to another, as neither opens a port."""

import asyncio
import time
from contextlib import suppress

import msgspec

from gpuyard.gateway.messages import Bridge, Carried
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.tunnel import Done, Failed, Tunnel, TunnelCut, read_note

PROGRESS_INTERVAL_S = 0.5


class _Note(msgspec.Struct):
    type: str = ""


def _is_outcome(frame: str) -> bool:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(frame, type=_Note).type in ("done", "failed")
    return False


async def add_to(gateway: Gateway) -> None:
    async def forwards(bridge: Bridge, source: Tunnel, target: Tunnel) -> None:
        """A source may close once it has sent all, and the target alone can tell whether it had."""
        total_bytes, told_at = 0, 0.0
        try:
            while True:
                frame = await source.next_frame()
                await target.send_frame(frame)
                total_bytes += len(frame) * isinstance(frame, bytes)
                if time.monotonic() - told_at >= PROGRESS_INTERVAL_S:
                    told_at = time.monotonic()
                    gateway.hub.tell(Carried(bridge.id, total_bytes))
        except TunnelCut as cut:
            with suppress(TunnelCut):
                await target.tell(Failed(cut.problem))

    async def backwards(source: Tunnel, target: Tunnel) -> msgspec.Raw:
        while True:
            frame = await target.next_frame()
            if isinstance(frame, str) and _is_outcome(frame):
                done: Done = read_note(frame, Done)
                return done.result
            with suppress(TunnelCut):
                await source.send_frame(frame)

    async def carry(bridge: Bridge) -> msgspec.Raw:
        async with gateway.tunnels.open(bridge.source) as source, gateway.tunnels.open(bridge.target) as target:
            sending = asyncio.create_task(forwards(bridge, source, target))
            try:
                return await backwards(source, target)
            finally:
                sending.cancel()

    gateway.answerers[Bridge] = carry
