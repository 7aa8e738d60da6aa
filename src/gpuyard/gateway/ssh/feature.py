"""Starts the SSH server when it is first asked for, and from then on with the gateway."""

import asyncio
import logging

from gpuyard.gateway.ssh.messages import Listen, Listening
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.tunnel import TunnelError


async def add_to(gateway: Gateway) -> None:
    listening: Listening | None = None
    one_at_a_time = asyncio.Lock()

    async def listen(_: Listen) -> Listening:
        nonlocal listening
        async with one_at_a_time:
            from gpuyard.gateway.ssh.server import SshServer

            listening = listening or await SshServer(gateway).listen()
        return listening

    gateway.answerers[Listen] = listen
    if "ssh" in gateway.ports.uses():
        try:
            await listen(Listen())
        except TunnelError as error:  # terminals and notebooks go on without it
            logging.getLogger("gpuyard.gateway").warning("SSH is off. %s", error)
