"""Sends a small file to the hub itself."""

from collections.abc import Mapping
from pathlib import Path

from gpuyard.client.connection import Connection, Filter, R
from gpuyard.client.errors import BadSettings

MAX_FILE_MIB = 10
_TIMEOUT_S = 300


def send_file(
    connection: Connection, kind: type[R], path: str, file: Path | str | bytes, query: Mapping[str, Filter]
) -> R:
    try:
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
    except OSError as error:
        raise BadSettings(f"{error.filename} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_FILE_MIB * 2**20:  # the hub would hang up before it is all sent
        raise BadSettings(f"The file is over the limit of {MAX_FILE_MIB} MiB.")
    return connection.parse(kind, connection.request("POST", path, query=query, file=content, timeout_s=_TIMEOUT_S))
