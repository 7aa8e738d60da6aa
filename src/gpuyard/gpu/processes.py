"""Who runs a GPU's process: its command, Unix user and container, from /proc."""

# Importing pathlib would add noticeably to the cost of `gpuyard smi`.
# ruff: noqa: PTH115, PTH123

import os
import pwd
import re
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from gpuyard.gpu.reading import GpuProcess

MAX_COMMAND_BYTES = 4096
MAX_NAME_CHARS = 512
# Under cgroupfs the id is a folder's whole name; under systemd it is RUNTIME-ID.scope, or follows a colon. Seen from
# another pod, a path begins with /../.., and may not say kubepods.
_CONTAINER = re.compile(r"[/:](?:docker-|cri-containerd-|crio-)?([0-9a-f]{64})(?:\.scope)?(?:/|$)", re.MULTILINE)


def described(process: GpuProcess, proc: str = "/proc") -> GpuProcess:
    """Add what /proc knows, and take any arguments out of the name. A process that has exited keeps its row."""
    folder = f"{proc}/{process.pid}"
    arguments = _text(f"{folder}/cmdline").rstrip("\0").split("\0")
    title = process.name or arguments[0]
    executable = None
    with suppress(OSError):
        executable = os.readlink(f"{folder}/exe")
    # A program can write its whole command line into its name, so a space ends the name unless the path has one.
    name = title if title == executable else next(iter(title.split()), "")
    uid = re.search(r"^Uid:\s+(\d+)", _text(f"{folder}/status"), re.MULTILINE)
    container = _CONTAINER.search(_text(f"{folder}/cgroup"))
    return replace(
        process,
        name=name[:MAX_NAME_CHARS] or None,
        command=" ".join(arguments) or title[:MAX_COMMAND_BYTES] or None,
        user=_user(int(uid[1])) if uid else None,
        container_id=container[1] if container else None,
    )


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_COMMAND_BYTES).decode(errors="replace")
    except OSError:
        return ""


@lru_cache(maxsize=1024)  # a look-up can go to a directory server
def _user(uid: int) -> str:
    try:
        return os.fsencode(pwd.getpwuid(uid).pw_name).decode(errors="replace")
    except KeyError:
        return str(uid)
