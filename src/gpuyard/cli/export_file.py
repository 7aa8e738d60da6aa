"""Where an export is written."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpuyard.cli.terminal import transfer_bar
from gpuyard.client.connection import OnProgress
from gpuyard.errors import GpuyardError


class CannotWrite(GpuyardError):
    """An export has nowhere to go."""


@contextmanager
def export_file(name: str) -> Iterator[tuple[BinaryIO, OnProgress | None]]:
    """`-` is standard output. A file of that name is replaced only by a whole export."""
    if name == "-":
        yield sys.stdout.buffer, None
        sys.stdout.buffer.flush()  # at the exit, a closed pipe would get a complaint
        return
    draft = Path(f"{name}.part")
    try:
        with draft.open("wb") as file, transfer_bar(f"Writing {Path(name).name}") as draw:
            try:
                yield file, draw
                file.flush()
                draft.replace(name)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise CannotWrite(f"Cannot write {name} ({error.strerror}).") from error
