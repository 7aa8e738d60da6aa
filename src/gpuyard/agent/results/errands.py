"""What the gateway fetches of runs."""

import asyncio
from contextlib import aclosing

from gpuyard.agent.edges import EdgeError
from gpuyard.agent.errands.desk import Desk
from gpuyard.agent.results import outputs
from gpuyard.agent.results.spool import Spool
from gpuyard.protocol.results import DropLog, LogEnd, LogPiece, SendLogs, SendOutputs, WantLog
from gpuyard.protocol.tunnel import Ready, Tunnel
from gpuyard.shared.capped_log import PIECE_BYTES

_PIECE_LENGTH = PIECE_BYTES // 4  # in characters


async def send_logs(_: SendLogs, tunnel: Tunnel, desk: Desk) -> None:
    senders: dict[int, asyncio.Task[None]] = {}
    await tunnel.tell(Ready())
    try:
        async with asyncio.TaskGroup() as tasks:
            while True:
                match await tunnel.receive(WantLog | DropLog):
                    case WantLog() as want:
                        run = desk.runs.known.get(want.workload_id)
                        senders[want.number] = tasks.create_task(_send_log(want, run.spool if run else None, tunnel))
                    case DropLog(number) if number in senders:
                        senders.pop(number).cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _send_log(want: WantLog, spool: Spool | None, tunnel: Tunnel) -> None:
    def next_piece(spool: Spool, offset: int, end: int) -> tuple[int, bytes]:
        return next(spool.log.pieces(offset, end), (end, b""))

    offset = want.offset
    while spool and await spool.has_more(offset):
        offset, data = await asyncio.to_thread(next_piece, spool, offset, spool.end)
        await tunnel.tell(LogPiece(want.number, offset, data.decode(errors="replace")))
        offset += len(data)
    if spool:
        await _send_rest(want.number, spool, tunnel)
    await tunnel.tell(LogEnd(want.number))


async def _send_rest(number: int, spool: Spool, tunnel: Tunnel) -> None:
    """All of it: the hub skips what it has."""
    offset = spool.end
    async with aclosing(spool.rest()) as rest:
        async for data in rest:
            text = data.decode()
            for start in range(0, len(text), _PIECE_LENGTH):
                await tunnel.tell(LogPiece(number, offset, piece := text[start : start + _PIECE_LENGTH]))
                offset += len(piece.encode())


async def send_outputs(errand: SendOutputs, tunnel: Tunnel, desk: Desk) -> None:
    run, entry = desk.runs.known.get(errand.workload_id), desk.entry(errand.workload_id)
    container = entry and entry.container and await desk.edges.engine.container(entry.container.id)
    if run is None or run.left is None or (container and container.state == "running"):
        raise EdgeError("not-ended", "The server has no such run that has ended.")
    await tunnel.tell(Ready())
    await outputs.send(run.outputs, errand.limit_bytes, tunnel)
