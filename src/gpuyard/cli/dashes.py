"""`-` in place of a file, for work that needs a real one, as a zip does."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from gpuyard.errors import GpuyardError

DASH = Path("-")


@contextmanager
def to_read(path: Path) -> Iterator[Path]:
    if path != DASH:
        yield path
        return
    with _spare("standard-input") as spare:
        try:
            with spare.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        except OSError as error:
            raise GpuyardError(f"Standard input cannot be kept in {spare.parent} ({error.strerror}).") from error
        yield spare


@contextmanager
def to_write(path: Path) -> Iterator[Path]:
    """Standard output gets the file only once it is whole."""
    if path != DASH:
        yield path
        return
    if sys.stdout.isatty():
        raise click.UsageError("A zip cannot be shown on a terminal; name a file, or pipe it on.")
    with _spare("standard-output") as spare:
        yield spare
        try:
            with spare.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise GpuyardError(f"Standard output cannot be written ({error.strerror}).") from error


@contextmanager
def _spare(name: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="gpuyard-") as folder:  # only its owner can enter it
        yield Path(folder, name)
