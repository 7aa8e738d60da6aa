"""Runs the jobs in `child`."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gpuyard.agent.edges import EdgeError
from gpuyard.protocol.mounts import NO_CLASS_FOLDER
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


@asynccontextmanager
async def within(home: OpenFolder, path: str) -> AsyncIterator[OpenFolder]:
    """A folder below it, made where it is missing."""
    if {"", ".", ".."}.intersection(path.split("/")) or "\0" in path:
        raise EdgeError("invalid-spec", "A class's folder must lie inside the home.")
    with ExitStack() as stack:
        descriptor = None
        async with started(home, "descend", path) as child:
            assert child.stdin
            assert child.stdout
            if await child.stdout.read(1):
                descriptor = await asyncio.to_thread(os.open, f"/proc/{child.pid}/cwd", os.O_PATH)
                stack.callback(os.close, descriptor)
            child.stdin.close()
        if descriptor is None:
            detail = f"~/{path}, or the folder above it, is a link or a file; its owner must move that away."
            raise EdgeError(NO_CLASS_FOLDER, detail)
        yield OpenFolder(home.path / path, descriptor, home.ids)


async def _first_line(child: Process) -> str:
    assert child.stderr
    first = b""
    while data := await child.stderr.read(CHUNK_BYTES):
        first = (first + data)[:_MAX_COMPLAINT_BYTES]
    return first.decode(errors="replace").partition("\n")[0].removeprefix("tar: ")
