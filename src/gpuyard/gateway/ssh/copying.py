"""SFTP and the older scp, neither of which needs a program in the image."""

import re
from contextlib import suppress
from functools import partial

import asyncssh
from asyncssh.scp import run_scp_server
from asyncssh.sftp import run_sftp_server

from gpuyard.gateway.messages import job
from gpuyard.gateway.ssh.messages import Entry
from gpuyard.gateway.ssh.sftp import FileServer
from gpuyard.gateway.ssh.streams import Streams
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.files.errands import ContainerFiles

_SFTP_VERSION = 3
# What a client's scp sends, and a person never types. With no shell to expand it, ~ is the folder that paths start in.
_SCP = re.compile(r"(scp(?: -[vrpd]+)* -[vrpd]*[tf](?: --)? )(~(?:/+|$))?(.*)", re.DOTALL)


class _Requests(asyncssh.SSHReader[bytes]):
    """asyncssh would go on answering a client that only asks, and keep every answer."""

    def __init__(self, streams: Streams) -> None:
        super().__init__(streams.stdin._session, streams.channel)
        self._answers = streams.stdout

    async def readexactly(self, n: int) -> bytes:
        await self._answers.drain()
        return await super().readexactly(n)


def is_copy(streams: Streams) -> bool:
    return streams.channel.get_subsystem() == "sftp" or bool(_SCP.fullmatch(streams.channel.get_command() or ""))


async def serve_copy(gateway: Gateway, streams: Streams, entry: Entry) -> None:
    errand = job(entry.server_id, ContainerFiles(workload_id=entry.workload_id))
    server = FileServer(streams.channel, partial(gateway.tunnels.open, errand))  # it ends with the channel
    with suppress(OSError, EOFError, asyncssh.Error):  # the client has gone
        if scp := _SCP.fullmatch(streams.channel.get_command() or ""):
            command = scp[1] + ("./" if scp[2] else "") + scp[3]
            if serving := run_scp_server(server, command, streams.stdin, streams.stdout, streams.stderr):
                await serving
        else:
            await run_sftp_server(server, _Requests(streams), streams.stdout, _SFTP_VERSION)
    streams.channel.close()
