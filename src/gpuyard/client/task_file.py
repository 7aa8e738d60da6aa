"""A task file on this machine."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from gpuyard.task_file.errors import TaskFileError


class TaskFile(Struct, frozen=True):
    """`options` are the arguments of `hub.tasks.submit`, `hub.sweeps.submit` or `hub.schedules.create`, by `kind`."""

    name: str
    options: dict[str, Any]
    lines: dict[str, int]  # of each option, and of its parts, as in env.SEED

    @property
    def kind(self) -> str:
        return kind_of(self.options)


def kind_of(options: dict[str, Any]) -> str:
    return "schedule" if "cron" in options else "sweep" if options.keys() & {"grid", "tasks"} else "task"


def read_task_file(path: str | os.PathLike[str]) -> TaskFile:
    """Its `folder` is taken from where the file is."""
    try:
        with Path(path).open("rb") as file:
            return read_task_stream(file, os.fspath(path), Path(path).parent)
    except OSError as error:
        raise TaskFileError(f"{path} cannot be read ({error.strerror}).") from error


def read_task_stream(stream: BinaryIO, name: str, base: Path) -> TaskFile:
    from gpuyard.task_file import reading  # YAML is slow to import, and most commands have no use for it

    found = reading.read(stream.read(reading.MAX_BYTES + 1), name, datetime.now(UTC))
    if folder := found.options.get("folder"):
        found.options["folder"] = base / os.path.expanduser(folder)  # noqa: PTH111 (Path's raises for an unknown user)
    return TaskFile(name, found.options, found.lines)
