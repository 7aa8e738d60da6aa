"""Saves a download of outputs. Only plain files are made, and none through a link."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO

from gpuyard.client.connection import OnProgress
from gpuyard.client.downloads import BUFFER_BYTES, downloading
from gpuyard.client.errors import Unreachable
from gpuyard.client.files.records import FileError, cause_of
from gpuyard.client.output_marks import Source, mark_name, require_no_namesake
from gpuyard.client.settings import Settings


def fetch(
    settings: Settings, url: str, source: Source, target: Path, path: str | None, on_progress: OnProgress | None
) -> list[Path]:
    try:
        target.mkdir(parents=True, exist_ok=True)
        if not path:
            require_no_namesake(source, target)
        with downloading(settings, url, "outputs", on_progress) as body:
            return [_save(body, target, path.rpartition("/")[2])] if path else _unpack_marked(body, source, target)
    except tarfile.TarError as error:
        raise Unreachable("The download of the outputs was cut; try again.") from error
    except OSError as error:
        raise FileError(f"{error.filename or target} cannot be written: {cause_of(error)}.") from error


def _unpack_marked(body: IO[bytes], source: Source, target: Path) -> list[Path]:
    def mark() -> Path:
        return _save(io.BytesIO(f"{source.id}\n".encode()), target, mark_name(source.name))

    had_outputs = (target / mark_name(source.name)).exists()
    marked = mark()  # first, so that a download that is cut can be made again
    saved = list(unpack(body, target))
    if marked in saved:  # an older mark went out with the code, and has come back as an output
        mark()
    elif not (saved or had_outputs):
        marked.unlink()
    return saved


def unpack(body: IO[bytes], target: Path) -> Iterator[Path]:
    with tarfile.open(fileobj=body, mode="r|") as archive:
        for member in archive:
            if member.isreg() and (content := archive.extractfile(member)):
                path = _save(content, target, member.name)
                path.chmod(path.stat().st_mode | (member.mode & 0o100))
                os.utime(path, (member.mtime, member.mtime))
                yield path


def _save(content: IO[bytes], folder: Path, name: str) -> Path:
    inner = PurePath(name)
    if inner.anchor or ".." in inner.parts or not inner.parts:
        raise FileError(f"The output {name!r} would lie outside {folder}, and was not saved.")
    for part in inner.parts[:-1]:
        if (folder := folder / part).is_symlink():
            raise FileError(f"{folder} is a link, so no output is saved there; choose another folder.")
        folder.mkdir(exist_ok=True)
    draft = folder / f".{os.urandom(8).hex()}.part"
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(content, file, BUFFER_BYTES)
        return draft.replace(folder / inner.name)
    finally:
        draft.unlink(missing_ok=True)
