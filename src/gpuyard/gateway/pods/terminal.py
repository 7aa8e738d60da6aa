"""Joins a tunnel to a program in a pod."""

import asyncio
import secrets
from contextlib import suppress

from gpuyard.gateway.pods.programs import Container, Program, Stream
from gpuyard.protocol.exec import Exec, Exited, Flow, Size, Stderr
from gpuyard.protocol.shell import command_line
from gpuyard.protocol.tunnel import EndOfData, Ready, Tunnel, TunnelError
from gpuyard.shared.race import race

_HANG_UP_TIMEOUT_S = 10
_LONGEST_PID = 20
# The API server closes as soon as the program has ended. With input on its way that is a reset, which loses the last
# output and the exit code. So a shell stays behind, says with a mark that the program is over, and takes the rest.
_OUTLIVING = """exec 3>&2 2>/dev/null; (exec 2>&3 3>&-; {script}); code=$?
printf '\\001{mark}' >&3; cat >/dev/null; exit $code"""


class Marked:
    """A stream that holds the mark once."""

    def __init__(self, mark: bytes) -> None:
        self._mark, self._held = mark, b""
        self.has_come = False

    def without(self, data: bytes) -> bytes:
        """What may be the beginning of the mark is held back."""
        before, mark, after = (self._held + data).partition(self._mark)
        self.has_come |= bool(mark)
        start = before.rfind(self._mark[:1])
        self._held = (
            before[start:] if not self.has_come and start >= 0 and self._mark.startswith(before[start:]) else b""
        )
        return before[: len(before) - len(self._held)] + after


async def run_exec(errand: Exec, tunnel: Tunnel, container: Container) -> None:
    shell, option, script, *words = command_line(errand)
    mark = secrets.token_hex(16)
    if not errand.terminal:
        script = _OUTLIVING.format(script=script, mark=mark)
    else:  # an exec cannot be given variables
        script, words = f"export TERM=$1; shift; {script}", [words[0], errand.term, *words[1:]]
    pid = program = None
    try:
        async with container.start([shell, option, f"echo $$; {script}", *words], bool(errand.terminal)) as program:
            if errand.terminal:
                await program.resize(errand.terminal)
            pid, early = await _pid_of(program)
            await tunnel.tell(Ready())
            await _join(errand, tunnel, program, early, Marked(b"\x01" + mark.encode()))
    finally:
        if pid and program and program.exit_code is None:
            await _hang_up(container, pid)


async def _pid_of(program: Program) -> tuple[int, list[tuple[int, bytes]]]:
    """With the output that came beside it. It is also the first sign that the program has begun."""
    line = b""
    early: list[tuple[int, bytes]] = []
    while b"\n" not in line and len(line) < _LONGEST_PID and (piece := await program.next_output()):
        if piece[0] == Stream.OUT:
            line += piece[1]
        elif len(early) < 100:
            early.append(piece)
    pid, ended, rest = line.partition(b"\n")
    if not (ended and pid.strip().isdigit() and len(pid) < _LONGEST_PID and int(pid) > 1):
        said = b"".join([line, *(data for _, data in early)])[:300].decode(errors="replace").strip()
        raise TunnelError("no-shell", f"The image's /bin/sh did not start: {said or 'it said nothing'}")
    return int(pid), [*early, (Stream.OUT, rest)]


async def _join(errand: Exec, tunnel: Tunnel, program: Program, early: list[tuple[int, bytes]], errors: Marked) -> None:
    flowing, is_over = asyncio.Event(), asyncio.Event()
    flowing.set()

    async def outwards() -> None:
        while piece := early.pop(0) if early else await program.next_output():
            if piece[0] == Stream.OUT and piece[1]:
                await tunnel.send(piece[1])
            elif piece[0] == Stream.ERROR and (data := errors.without(piece[1])):
                await tunnel.tell(Stderr(data))
            if errors.has_come:
                is_over.set()
            await flowing.wait()
        await tunnel.tell(Exited(program.exit_code or 0))
        await asyncio.Future()  # closing with input unread would reset the connection, and lose the last output

    async def inwards() -> None:
        while True:
            match await tunnel.receive(EndOfData | Size | Flow):
                case bytes(data):
                    await program.write(data)
                case Size() as size if errand.terminal:
                    await program.resize(size)
                case EndOfData() if not errand.terminal:
                    await program.end_input()
                case Flow(paused=True):
                    flowing.clear()
                case Flow():
                    flowing.set()

    async def release() -> None:
        await is_over.wait()
        await program.end_input()
        await asyncio.Future()

    await race(outwards(), inwards(), release())


async def _hang_up(container: Container, pid: int) -> None:
    """A container runtime would leave it running for ever. As on a real line, work under nohup or tmux goes on."""
    with suppress(TunnelError, TimeoutError):
        async with asyncio.timeout(_HANG_UP_TIMEOUT_S):
            await container.run('kill -HUP "-$1" || kill -HUP "$1"; kill -CONT "-$1"', str(pid))
