"""The gateway's process. It ends when its line to the hub closes."""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress

import msgspec
import uvloop
from aiohttp import web

from gpuyard.errors import GpuyardError
from gpuyard.gateway import bridges, downloads, tickets
from gpuyard.gateway.classes import feature as classes
from gpuyard.gateway.line import Line
from gpuyard.gateway.messages import MainPort, Revoke, Setup
from gpuyard.gateway.pages import origins
from gpuyard.gateway.pods import feature as pods
from gpuyard.gateway.results import feature as results
from gpuyard.gateway.ssh import feature as ssh
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.calls import TUNNEL_PATH
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.race import race
from gpuyard.shared.tuning import reuse_large_buffers

FEATURES = (tickets, downloads, bridges, origins, ssh, results, classes, pods)
CERTIFICATE_RELOAD_S = 24 * 3600


async def run(setup: Setup) -> None:
    hub = await Line.over(socket.socket(fileno=setup.line_fd), TunnelError)
    async with AsyncExitStack() as closing:
        gateway = Gateway(setup, hub, closing)
        starting = asyncio.create_task(_start(gateway))

        async def main_port(_: MainPort) -> int:
            nonlocal starting
            if starting.done() and isinstance(starting.exception(), TunnelError):  # it had no port, or no disk room
                starting = asyncio.create_task(_start(gateway))
            return await asyncio.shield(starting)

        gateway.answerers |= {MainPort: main_port, Revoke: gateway.permits.revoke}
        await race(hub.run(gateway.answerers), _follow_renewals(gateway))
        starting.cancel()
        with suppress(asyncio.CancelledError, GpuyardError):
            await starting


async def _start(gateway: Gateway) -> int:
    listener = gateway.ports.listen("main")
    gateway.main.add_routes([web.get(TUNNEL_PATH, gateway.tunnels.take), web.get("/healthz", _healthz)])
    for feature in FEATURES:
        await feature.add_to(gateway)
    return await gateway.serve(gateway.main, listener)


async def _healthz(_: web.Request) -> web.Response:
    """Also where a browser is sent to accept the certificate, which Firefox asks for on each port."""
    return web.Response(text="gpuyard's gateway answers. You can close this tab.\n")


async def _follow_renewals(gateway: Gateway) -> None:
    while True:
        await asyncio.sleep(CERTIFICATE_RELOAD_S)
        with suppress(OSError):
            gateway.load_certificate()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group, and is the hub's to act on
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s gateway: %(message)s")
    reuse_large_buffers()
    uvloop.run(run(msgspec.json.decode(sys.argv[1], type=Setup)))
