"""Sends a hand-out, and saves a collection's zip."""

import os
import posixpath
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from gpuyard.client.connection import OnProgress
from gpuyard.client.downloads import BUFFER_BYTES, downloading
from gpuyard.client.files.records import FileError, cause_of
from gpuyard.client.settings import Settings
from gpuyard.client.tunnels import send_all
from gpuyard.protocol.handouts import (
    LITTER,
    MAX_HANDOUT_BYTES,
    MAX_HANDOUT_FILES,
    TOO_LARGE,
    HandoutFile,
    complaint_about,
)
from gpuyard.protocol.tunnel import CHUNK_BYTES

Files = list[tuple[Path, HandoutFile]]


def files_in(paths: Sequence[str | os.PathLike[str]]) -> Files:
    if isinstance(paths, str):
        raise TypeError('paths is a list, such as ["lab1"]')
    try:
        every = (file for path in paths for file in _walk(Path(path), _name_of(os.fspath(path))))
        files = list(islice(every, MAX_HANDOUT_FILES + 1))
    except OSError as error:
        raise FileError(f"{error.filename} cannot be read: {cause_of(error)}.") from error
    if len(files) > MAX_HANDOUT_FILES or sum(note.size_bytes for _, note in files) > MAX_HANDOUT_BYTES:
        raise FileError(f"{TOO_LARGE}; nothing was handed out.")
    for path, note in files:
        if complaint := complaint_about(note.path):
            raise FileError(f"{str(path)!r} {complaint}; nothing was handed out.")
    return files


def _name_of(path: str) -> str:
    return "" if path.rpartition(os.sep)[2] == "." else Path(os.path.normpath(Path(path).absolute())).name


def _walk(path: Path, name: str) -> Iterator[tuple[Path, HandoutFile]]:
    """A link inside a folder could lead to the solutions, so it is refused, not followed."""
    facts = path.stat()
    if not path.is_dir():
        yield path, HandoutFile(path=name, size_bytes=facts.st_size, executable=bool(facts.st_mode & 0o100))
        return
    for inner in sorted(each for each in path.iterdir() if each.name not in LITTER):
        if inner.is_symlink() or not (inner.is_dir() or inner.is_file()):
            raise FileError(f"{inner} is a link or a device; put a copy of the file there. Nothing was handed out.")
        yield from _walk(inner, posixpath.join(name, inner.name))


def upload(settings: Settings, url: str, files: Files, on_progress: OnProgress | None) -> None:
    def parts() -> Iterator[bytes | HandoutFile]:
        try:
            for path, note in files:
                yield note
                with path.open("rb") as file:
                    yield from iter(partial(file.read, CHUNK_BYTES), b"")
        except OSError as error:
            raise FileError(f"{error.filename} cannot be read: {cause_of(error)}.") from error

    send_all(settings, url, parts(), sum(note.size_bytes for _, note in files), on_progress)


def save(settings: Settings, url: str, target: Path, on_progress: OnProgress | None) -> None:
    draft = target.parent / f".{os.urandom(8).hex()}.part"
    try:
        with draft.open("xb") as file, downloading(settings, url, "zip", on_progress) as body:
            shutil.copyfileobj(body, file, BUFFER_BYTES)
        draft.replace(target)
    except OSError as error:
        raise FileError(f"{target} cannot be written: {cause_of(error)}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
