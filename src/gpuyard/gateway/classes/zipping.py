"""A collection as one zip, made while it is sent."""

import io
import posixpath
import re
import stat
import time
from collections.abc import Iterator
from itertools import count
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from aiohttp import web

from gpuyard.gateway.attachments import Attachment, send_attachment
from gpuyard.gateway.classes.bundles import content_of, index_of
from gpuyard.gateway.classes.messages import CollectionDownload
from gpuyard.gateway.state import Gateway
from gpuyard.shared.csv_text import BOM, csv_text

REPORT, LEFT_OUT = "report.csv", "left-out.csv"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\\/:*?"<>|\u202a-\u202e\u2066-\u2069]|[. ]$')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_DEFLATED_BELOW_BYTES = 32 * 2**20  # larger files are weights and data, which only cost time
_FIRST_S, _LAST_S = 315_619_200, 4_354_732_800  # a zip's years are 1980 to 2107


def safe_name(name: bytes) -> str:
    """One step of a path, as every system unpacks it in place: to Windows, a backslash or `.. ` would lead out."""
    text = _UNSAFE.sub("_", name.decode(errors="replace"))
    return f"_{text}" if _DEVICE.match(text) else text


class _Names:
    """Keeps apart two names that have become one, also on a disk that ignores case."""

    def __init__(self) -> None:
        self._given: dict[bytes, str] = {b"": ""}
        self._taken: set[str] = set()

    def of(self, path: bytes) -> str:
        so_far = b""
        for step in path.split(b"/"):
            folder, so_far = self._given[so_far], posixpath.join(so_far, step)
            if so_far not in self._given:
                stem, suffix = posixpath.splitext(safe_name(step))
                names = (posixpath.join(folder, f"{stem}{f' ({n})' * (n > 1)}{suffix}") for n in count(1))
                self._given[so_far] = next(name for name in names if name.casefold() not in self._taken)
                self._taken.add(self._given[so_far].casefold())
        return self._given[path]


class _Outlet(io.RawIOBase):
    """It cannot seek, so zipfile writes each size after its data."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def zip_of(wanted: CollectionDownload) -> Iterator[bytes]:
    outlet, students = _Outlet(), _Names()
    left_out = [("username", "path", "why")]
    with ZipFile(outlet, "w") as archive:
        archive.writestr(_info(students.of(REPORT.encode()), time.time()), BOM + csv_text(wanted.report))
        students.of(LEFT_OUT.encode())
        for part in wanted.parts:
            index, names, folder = index_of(part.bundle), _Names(), students.of(part.username.encode())
            left_out += [(part.username, path.decode(errors="replace"), why) for path, why in index.left_out]
            for item in sorted(index.files, key=lambda item: item.path):
                info = _info(f"{folder}/{names.of(item.path)}", item.modified_s, item.size_bytes, item.executable)
                with archive.open(info, "w") as member:
                    for chunk in content_of(part.bundle, item):
                        member.write(chunk)
                        yield outlet.drain()
        if len(left_out) > 1:
            archive.writestr(_info(LEFT_OUT, time.time()), BOM + csv_text(left_out))
    yield outlet.drain()


def _info(name: str, modified_s: float, size_bytes: int = 0, executable: bool = False) -> ZipInfo:
    info = ZipInfo(name, time.localtime(min(max(modified_s, _FIRST_S), _LAST_S))[:6])
    info.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
    info.compress_type = ZIP_DEFLATED if size_bytes < _DEFLATED_BELOW_BYTES else ZIP_STORED
    info.file_size = size_bytes
    return info


async def download(gateway: Gateway, request: web.Request) -> web.StreamResponse:
    return await send_attachment(gateway, request, CollectionDownload, _attachment)


def _attachment(wanted: CollectionDownload) -> Attachment:
    return Attachment(safe_name(f"{wanted.name}.zip".encode()), "application/zip", zip_of(wanted), wanted.about_bytes)
