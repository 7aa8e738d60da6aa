"""What a session does: a shell, a command, or a copy of files."""

import asyncio
import re
from contextlib import suppress

import asyncssh

from gpuyard.gateway.messages import job
from gpuyard.gateway.ssh.copying import is_copy, serve_copy
from gpuyard.gateway.ssh.messages import Entry
from gpuyard.gateway.ssh.streams import Streams
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.exec import DEFAULT_TERM, MAX_COMMAND_BYTES, TERM_PATTERN, Exec, Exited, Size, Stderr
from gpuyard.protocol.tunnel import CHUNK_BYTES, EndOfData, Tunnel, TunnelCut, TunnelError
from gpuyard.shared.race import race


async def serve_session(gateway: Gateway, streams: Streams, entry: Entry) -> None:
    """Raises TunnelError."""
    if not entry.workload_id:
        raise TunnelError("no-such-container", "This entry only leads on to containers; use `ssh NAME.yard`.")
    if is_copy(streams):
        await serve_copy(gateway, streams, entry)
        return
    channel = streams.channel
    script, term = channel.get_command(), channel.get_terminal_type()
    if script and (len(script.encode()) > MAX_COMMAND_BYTES or "\0" in script):
        raise TunnelError("invalid", f"A command must be text of at most {MAX_COMMAND_BYTES:,} bytes.")
    columns, rows, *_ = channel.get_terminal_size()
    errand = Exec(
        workload_id=entry.workload_id,
        script=script,
        terminal=None if term is None else Size.nearest(rows, columns),
        term=term if term and re.fullmatch(TERM_PATTERN, term) else DEFAULT_TERM,
    )
    async with gateway.tunnels.open(job(entry.server_id, errand)) as tunnel:
        with suppress(OSError, asyncssh.Error):  # the client has gone
            await race(_outwards(tunnel, streams), _inwards(tunnel, streams), channel.wait_closed())


async def _outwards(tunnel: Tunnel, streams: Streams) -> None:
    while not isinstance(piece := await tunnel.receive(Stderr | Exited), Exited):
        writer, data = (streams.stdout, piece) if isinstance(piece, bytes) else (streams.stderr, piece.data)
        writer.write(data)
        await writer.drain()
    streams.stdout.write_eof()
    streams.channel.exit(piece.code)


async def _inwards(tunnel: Tunnel, streams: Streams) -> None:
    with suppress(TunnelCut):  # the reason is for the other way to read
        while True:
            try:
                data = await streams.stdin.read(CHUNK_BYTES)
            except asyncssh.TerminalSizeChanged as change:
                await tunnel.tell(Size.nearest(change.height, change.width))
            except (asyncssh.BreakReceived, asyncssh.SignalReceived):
                continue
            else:
                if not data:
                    break
                await tunnel.send(data)
        await tunnel.tell(EndOfData())
    await asyncio.Future()
