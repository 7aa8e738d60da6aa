"""Joins a tunnel to a port on a pod's own loopback."""

import asyncio
from contextlib import suppress

from gpuyard.gateway.pods.programs import Container
from gpuyard.protocol.connect import Connect
from gpuyard.protocol.tunnel import EndOfData, Ready, Tunnel, TunnelCut, TunnelError
from gpuyard.shared.race import race

PROTOCOL = "v4.channel.k8s.io"  # the API server passes it on to the kubelet, which knows no later one for ports
HALF_CLOSED_SILENCE_S = 5
_DATA = 0
_PORT_BYTES = 2  # each stream begins with the port's number


async def connect(errand: Connect, tunnel: Tunnel, container: Container) -> None:
    """Kubernetes tells only of a failure to connect, so that comes after Ready."""
    is_moving = True  # also while the reader is slow
    has_heard_all = False

    async def outwards() -> None:
        nonlocal is_moving
        to_skip: dict[int, int] = {}
        while piece := await channels.receive():
            stream, skipped = piece[0], to_skip.get(piece[0], _PORT_BYTES)
            data, to_skip[stream] = piece[1][skipped:], max(0, skipped - len(piece[1]))
            if data and stream != _DATA:
                raise _refusal(errand.port, data.decode(errors="replace"))
            if data:
                async with sending:
                    await tunnel.send(data)
                is_moving = True

    async def inwards() -> None:
        """The protocol cannot pass on the end of one direction, so a silence after it counts as the end of both."""
        nonlocal is_moving, has_heard_all
        async for data in tunnel.chunks():
            with suppress(TunnelCut):  # its last answer may still wait to be read
                await channels.send(_DATA, data)
        is_moving = has_heard_all = True
        while is_moving or sending.locked():
            is_moving = False
            await asyncio.sleep(HALF_CLOSED_SILENCE_S)

    sending, query = asyncio.Lock(), [("ports", str(errand.port))]
    async with container.pods.channels(container.pod_name, "portforward", PROTOCOL, query) as channels:
        await tunnel.tell(Ready())
        await race(outwards(), inwards())
    await tunnel.tell(EndOfData())
    if has_heard_all:  # the end that hears the second EndOfData closes
        await tunnel.next_frame()
    async for _ in tunnel.chunks():
        pass


def _refusal(port: int, complaint: str) -> TunnelError:
    if "connection refused" in complaint.lower():
        return TunnelError("port-closed", f"Nothing in the container listens on port {port}.")
    return TunnelError("node-refused", f"The node could not reach port {port}: {complaint[:500]}")
