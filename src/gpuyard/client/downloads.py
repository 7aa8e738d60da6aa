"""An archive from the gateway. It is made as it is sent, so its size is only an estimate."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import urlsplit

import httpx

from gpuyard.client.connection import OnProgress
from gpuyard.client.errors import Unreachable
from gpuyard.client.files.records import FileError
from gpuyard.client.settings import Settings
from gpuyard.client.trust import tls_context

BUFFER_BYTES = 1024 * 1024


class _Body(io.RawIOBase):
    def __init__(self, answer: httpx.Response, on_progress: OnProgress | None) -> None:
        self._chunks, self._on_progress = answer.iter_bytes(), on_progress
        self._about_bytes = int(answer.headers.get("X-Estimated-Bytes", 0))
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


@contextmanager
def downloading(settings: Settings, url: str, what: str, on_progress: OnProgress | None) -> Iterator[IO[bytes]]:
    """`what` names it in errors, such as "zip"."""
    try:
        with httpx.stream("GET", url, verify=tls_context(settings), trust_env=not settings.loopback, timeout=60) as got:
            if not got.is_success:
                raise FileError(f"The {what} cannot be downloaded: {got.read().decode(errors='replace').strip()}")
            yield io.BufferedReader(_Body(got, on_progress), BUFFER_BYTES)
    except httpx.ConnectError as error:
        gateway = urlsplit(url).netloc
        raise Unreachable(f"The hub's gateway at {gateway} cannot be reached; is that port open?") from error
    except httpx.HTTPError as error:
        raise Unreachable(f"The download of the {what} was cut; try again.") from error
