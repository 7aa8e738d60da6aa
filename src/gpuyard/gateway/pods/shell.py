"""A shell in a pod that takes one command after another, since each exec costs a handshake with the node."""

import asyncio
import errno
import os
import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gpuyard.gateway.pods.programs import Container, Program, Stream
from gpuyard.protocol.tunnel import TunnelCut, TunnelError

MAX_LIST_BYTES = 8 * 2**20
_SHORT_BYTES = 64 * 1024
PROGRAMS = ("chmod", "dd", "find", "ln", "mkdir", "mv", "readlink", "rm", "rmdir", "stat", "touch")
# $1 marks each command, so that a file's data which a command has failed to take is never run, and ends each answer.
_LOOP = """
export LC_ALL=C; umask 022; NL='
'
while IFS= read -r line; do
  case $line in "$1"*) ;; *) exit 1 ;; esac
  { why=$(eval "${line#"$1"}" 2>&1 >&3); } 3>&1
  printf '%s%s %s%s' "$1" "$?" "$why" "$1"
done
"""
_CHECK = f"""
for name in {" ".join(PROGRAMS)}; do command -v $name >/dev/null || {{ echo $name; exit; }}; done
dd if=/dev/null of=/dev/null iflag=fullblock,skip_bytes oflag=seek_bytes 2>/dev/null || echo dd that can seek by bytes
"""
# A program's complaint ends with the C library's words for the error, or with a shell's or musl's own.
_NUMBERS = {os.strerror(number).lower(): number for number in errno.errorcode} | {
    "directory nonexistent": errno.ENOENT,
    "nonexistent directory": errno.ENOENT,
    "cannot overwrite existing file": errno.EEXIST,
    "filename too long": errno.ENAMETOOLONG,
    "symbolic link loop": errno.ELOOP,
    "quota exceeded": errno.EDQUOT,
}


def quoted(word: bytes) -> str:
    """On one line. Raises OSError."""
    if b"\0" in word:
        raise error_of(errno.EINVAL)
    return "'" + word.decode(errors="surrogateescape").replace("'", "'\\''").replace("\n", "'\"$NL\"'") + "'"


def error_of(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def failing(number: int) -> str:
    """A command that ends the whole line with that error."""
    return f"{{ echo '{os.strerror(number)}' >&2; exit 1; }}"


class Answer:
    """Nobody need wait for it."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._came = asyncio.Event()
        self._outcome: bytes | Exception = b""

    def settle(self, outcome: bytes | Exception) -> None:
        self._outcome = outcome
        self._came.set()

    async def output(self) -> bytes:
        """Raises OSError where the command failed, and TunnelError."""
        await self._came.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


class Shell:
    """Its programs are the owner's, so each answer has a limit. Its user bounds how many are on their way."""

    def __init__(self, program: Program, mark: bytes) -> None:
        self._program, self._mark = program, mark
        self._awaited: deque[Answer] = deque()
        self._unread = bytearray()
        self._why: TunnelError | None = None
        self._sending = asyncio.Lock()
        self.listening = asyncio.create_task(self._listen())

    async def send(self, command: str, data: bytes = b"", most_bytes: int = _SHORT_BYTES) -> Answer:
        """A command that is given `data` must read exactly that."""
        answer, line = Answer(most_bytes), command.strip().replace("\n", "; ").encode(errors="surrogateescape")
        async with self._sending:
            if self._why:
                raise self._why
            self._awaited.append(answer)
            await self._program.write(b"".join((self._mark, line, b"\n", data)))
        return answer

    async def run(self, command: str, most_bytes: int = _SHORT_BYTES) -> bytes:
        return await (await self.send(command, b"", most_bytes)).output()

    async def until_gone(self) -> None:
        await asyncio.wait([self.listening])
        raise self._why or TunnelCut()

    async def _listen(self) -> None:
        why: TunnelError = TunnelCut()
        try:
            while True:
                output, outcome = await self._field(is_output=True), await self._field(is_output=False)
                if not self._awaited:
                    raise TunnelError("bad-frame", "The container's shell gave an answer that makes no sense.")
                self._awaited.popleft().settle(_judged(output, outcome))
        except TunnelError as error:
            why = error
        finally:
            self._why = why
            while self._awaited:
                self._awaited.popleft().settle(why)

    async def _field(self, *, is_output: bool) -> bytes | None:
        """Up to the next mark. None where that is too long."""

        def most_bytes() -> int:
            return self._awaited[0].most_bytes if is_output and self._awaited else _SHORT_BYTES

        searched, is_whole = 0, True
        while (end := self._unread.find(self._mark, searched)) < 0:
            if len(self._unread) > most_bytes() + len(self._mark):
                del self._unread[: -len(self._mark)]
                is_whole = False
            searched = max(0, len(self._unread) - len(self._mark))
            match await self._program.next_output():
                case Stream.OUT, data:
                    self._unread += data
                case None:
                    raise TunnelError("not-running", "The container has stopped, or its shell was killed.")
        field = bytes(self._unread[:end])
        del self._unread[: end + len(self._mark)]
        return field if is_whole and end <= most_bytes() else None


def _judged(output: bytes | None, outcome: bytes | None) -> bytes | OSError:
    if output is None or outcome is None:
        return OSError(errno.EOVERFLOW, "It has too many entries to be listed in a pool")
    status, _, complaint = outcome.decode(errors="replace").partition(" ")
    if status == "0":
        return output
    causes = [line.rpartition(": ")[2].lower() for line in complaint.splitlines()]
    number = next((_NUMBERS[cause] for cause in causes if cause in _NUMBERS), None)
    return error_of(number) if number else OSError(errno.EIO, complaint[-200:].strip() or os.strerror(errno.EIO))


@asynccontextmanager
async def shell_in(container: Container) -> AsyncIterator[Shell]:
    """It starts in the home. Raises TunnelError."""
    mark = secrets.token_hex(16)
    async with container.start(["/bin/sh", "-c", 'cd "$HOME" 2>/dev/null' + _LOOP, "sh", mark]) as program:
        shell = Shell(program, mark.encode())
        try:
            if missing := (await shell.run(_CHECK))[:100].decode(errors="replace").strip():
                detail = f"In a pool, files are reached with the image's own programs, and this one has no {missing}."
                raise TunnelError("program-missing", detail)
            yield shell
        finally:
            shell.listening.cancel()
            await asyncio.wait([shell.listening])
