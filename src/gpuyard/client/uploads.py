"""Sends a small file to the hub itself."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from gpuyard.client.connection import Connection, Filter, R
from gpuyard.client.errors import BadSettings
from gpuyard.protocol.uploads import MAX_FILE_MIB, TOO_LARGE

_TIMEOUT_S = 300


def read_to_send(file: BinaryIO) -> bytes:
    content = file.read(MAX_FILE_MIB * 2**20 + 1)
    if len(content) > MAX_FILE_MIB * 2**20:
        raise BadSettings(TOO_LARGE)
    return content


def send_file(
    connection: Connection, kind: type[R], path: str, file: Path | str | bytes, query: Mapping[str, Filter]
) -> R:
    try:
        with BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as opened:
            content = read_to_send(opened)
    except OSError as error:
        raise BadSettings(f"{error.filename} cannot be read: {error.strerror}.") from error
    return connection.parse(kind, connection.request("POST", path, query=query, file=content, timeout_s=_TIMEOUT_S))
