"""Saves a download of outputs. Only plain files are made, and none through a link."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import urlsplit

import httpx

from gpuyard.client.connection import OnProgress
from gpuyard.client.errors import Unreachable
from gpuyard.client.files.records import FileError, cause_of
from gpuyard.client.settings import Settings
from gpuyard.client.trust import tls_context

_BUFFER_BYTES = 1024 * 1024


class _Body(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes], about_bytes: int, on_progress: OnProgress | None) -> None:
        self._chunks, self._about_bytes, self._on_progress = chunks, about_bytes, on_progress
        self._rest, self._done_bytes = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self._done_bytes += count
        if self._on_progress:
            self._on_progress(self._done_bytes, max(self._done_bytes, self._about_bytes))
        return count


def fetch(settings: Settings, url: str, target: Path, path: str | None, on_progress: OnProgress | None) -> list[Path]:
    try:
        target.mkdir(parents=True, exist_ok=True)
        with httpx.stream("GET", url, verify=tls_context(settings), trust_env=not settings.loopback, timeout=60) as got:
            if not got.is_success:
                raise FileError(f"The outputs cannot be downloaded: {got.read().decode(errors='replace').strip()}")
            about_bytes = int(got.headers.get("X-Estimated-Bytes", 0))
            body = io.BufferedReader(_Body(got.iter_bytes(), about_bytes, on_progress), _BUFFER_BYTES)
            return [_save(body, target, path.rpartition("/")[2])] if path else list(unpack(body, target))
    except httpx.ConnectError as error:
        gateway = urlsplit(url).netloc
        raise Unreachable(f"The hub's gateway at {gateway} cannot be reached; is that port open?") from error
    except (httpx.HTTPError, tarfile.TarError) as error:
        raise Unreachable("The download of the outputs was cut; try again.") from error
    except OSError as error:
        raise FileError(f"{error.filename or target} cannot be written: {cause_of(error)}.") from error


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
            shutil.copyfileobj(content, file, _BUFFER_BYTES)
        return draft.replace(folder / inner.name)
    finally:
        draft.unlink(missing_ok=True)
