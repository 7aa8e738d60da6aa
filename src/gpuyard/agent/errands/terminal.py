"""Joins a tunnel to a program in a container."""

import asyncio
from contextlib import suppress

from gpuyard.agent.errands.desk import Desk
from gpuyard.protocol.exec import Exec, Exited, Flow, Size, Stderr
from gpuyard.protocol.tunnel import EndOfData, Ready, Tunnel, TunnelCut
from gpuyard.shared.race import race

_COPYING_FROM_BYTES = 16 * 1024  # at once: as from tar or cat, and not from a log that is followed


async def run_exec(errand: Exec, tunnel: Tunnel, desk: Desk) -> None:
    flowing = asyncio.Event()
    flowing.set()

    async def outwards() -> None:
        async for stdout, stderr in program.output():
            if len(stdout) >= _COPYING_FROM_BYTES and not errand.terminal:
                desk.note_use(errand.workload_id)
            if stdout:
                await tunnel.send(stdout)
            if stderr:
                await tunnel.tell(Stderr(stderr))
            await flowing.wait()
        await tunnel.tell(Exited(await program.exit_code()))
        await asyncio.Future()  # closing with input unread would reset the connection, and lose the last output

    async def inwards() -> None:
        while True:
            match await tunnel.receive(EndOfData | Size | Flow):
                case bytes(data):
                    desk.note_use(errand.workload_id)
                    await program.write(data)  # while the program leaves it unread, a close is noticed a minute late
                case Size() as size if errand.terminal:
                    await program.resize(size)
                case EndOfData() if not errand.terminal:  # Docker would end a terminal's output with it
                    program.end_input()
                case Flow(paused=True):
                    flowing.clear()
                case Flow():
                    flowing.set()

    async with desk.edges.engine.execute(desk.running(errand.workload_id).container_id, errand) as program:
        await tunnel.tell(Ready())
        with suppress(TunnelCut):
            await race(outwards(), inwards(), tunnel.until_gone())
