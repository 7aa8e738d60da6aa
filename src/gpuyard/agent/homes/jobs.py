"""Runs the jobs in `child`."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gpuyard.agent.edges import EdgeError
from gpuyard.protocol.tunnel import CHUNK_BYTES

_CHILD = str(Path(__file__).with_name("child.py"))
_MAX_COMPLAINT_BYTES = 300


@dataclass(frozen=True)
class OpenFolder:
    """The way to `path` is closed to its owner, so a process takes `ids` and then calls `fchdir(descriptor)`."""

    path: Path
    descriptor: int  # with O_PATH
    ids: tuple[int, ...]  # UID, GID and further groups; empty where the agent cannot act as another user


@asynccontextmanager
async def started(folder: OpenFolder, *job: str) -> AsyncIterator[Process]:
    """Leaving waits for its end, and raises EdgeError where it failed."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", _CHILD, str(folder.descriptor), ",".join(map(str, folder.ids)), *job),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        pass_fds=[folder.descriptor],
        env={"PATH": os.defpath, "LC_ALL": "C"},
        limit=CHUNK_BYTES,
    )
    complaint = asyncio.create_task(_first_line(child))
    try:
        with suppress(ConnectionError):  # it has ended early, and says why
            yield child
        if await child.wait():
            raise EdgeError("home-unusable", f"{await complaint or 'The work in the home was ended'}.")
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        complaint.cancel()
        assert child.stdout
        await child.stdout.read()  # `wait` does not return while a pipe is full
        await child.wait()


async def run(folder: OpenFolder, *job: str) -> str:
    async with started(folder, *job) as child:
        assert child.stdout
        output = await child.stdout.read()
    return output.decode()


async def _first_line(child: Process) -> str:
    assert child.stderr
    first = b""
    while data := await child.stderr.read(CHUNK_BYTES):
        first = (first + data)[:_MAX_COMPLAINT_BYTES]
    return first.decode(errors="replace").partition("\n")[0].removeprefix("tar: ")
