"""Ways into a running container that need nothing from its image."""

import asyncio
import ctypes
import errno
import os
import signal
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.tunnel import CHUNK_BYTES

_NEEDS_ROOT = "The server's agent must run as root for that; ask an admin."
_CLONE_NEWNET = 0x40000000
_CONNECT_TIMEOUT_S = 10


@contextmanager
def part_of(container_id: str, pid: int, name: str) -> Iterator[int]:
    """A descriptor of `name`, such as `ns/net` or `root`, in /proc for the container's first process."""
    with ExitStack() as stack:
        try:
            folder = os.open(f"/proc/{pid}", os.O_DIRECTORY)
            stack.callback(os.close, folder)
            # The container may have ended since Docker named the PID, and a process of the host may have it now.
            if not _is_in(container_id, folder):
                raise ProcessLookupError
            part = os.open(name, os.O_RDONLY, dir_fd=folder)
            stack.callback(os.close, part)
        except PermissionError as error:
            raise EngineRefused("not-root", _NEEDS_ROOT) from error
        except OSError as error:
            detail = "The container has stopped, or the agent does not run on Docker's own host."
            raise EngineRefused("not-running", detail) from error
        yield part


def end_process(container_id: str, pid: int, force: bool) -> None:
    with suppress(FileNotFoundError, ProcessLookupError), ExitStack() as stack:
        process = os.open(f"/proc/{pid}", os.O_DIRECTORY)  # it stands for this process, whoever gets its PID next
        stack.callback(os.close, process)
        try:
            if _is_in(container_id, process):
                signal.pidfd_send_signal(process, signal.SIGKILL if force else signal.SIGTERM)
        except PermissionError as error:
            raise EngineRefused("not-root", _NEEDS_ROOT) from error


def _is_in(container_id: str, process: int) -> bool:
    with open("cgroup", opener=partial(os.open, dir_fd=process)) as cgroup:
        return container_id in cgroup.read()


async def connect(container_id: str, pid: int, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """To its own loopback, so that a notebook need not listen where the server's other users could reach it."""
    with part_of(container_id, pid, "ns/net") as namespace, ThreadPoolExecutor(1) as thread:
        ends = thread.submit(_sockets_in, namespace).result()  # the thread ends with the pool, so none stays inside
    try:
        for end in ends:
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                    host = "127.0.0.1" if end.family == socket.AF_INET else "::1"
                    await asyncio.get_running_loop().sock_connect(end, (host, port))
            except OSError:
                continue
            ends.remove(end)
            return await asyncio.open_connection(sock=end, limit=CHUNK_BYTES)
    finally:
        for end in ends:
            end.close()
    raise EngineRefused("port-closed", f"Nothing in the container listens on port {port}.")


def _sockets_in(namespace: int) -> list[socket.socket]:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        cause = errno.errorcode[ctypes.get_errno()]
        raise EngineRefused("not-root", f"The server's agent may not enter the container's network ({cause}).")
    kind = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
    ends = [socket.socket(socket.AF_INET, kind, socket.IPPROTO_TCP)]
    with suppress(OSError):  # a kernel can lack IPv6
        ends.append(socket.socket(socket.AF_INET6, kind, socket.IPPROTO_TCP))
    return ends
