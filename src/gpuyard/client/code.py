"""Sending a folder along with tasks."""

import os
from pathlib import Path

from msgspec import Struct

from gpuyard.client.connection import Connection, OnProgress, Record


class Code(Struct, frozen=True, kw_only=True):
    id: str  # a task's `code_id`
    size_bytes: int
    file_count: int


class _Offer(Record, frozen=True):
    upload_url: str | None


class CodeFolders:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def send(self, folder: str | os.PathLike[str] = ".", *, on_progress: OnProgress | None = None) -> Code:
        """As it is now, without .git, outputs/ and what .gitignore names. What the hub has is not sent again.

        `on_progress` gets the bytes that are sent, and their total.
        """
        from gpuyard.client import code_files

        members = code_files.members_of(Path(folder))
        with code_files.packed(members) as (archive, code_id, size_bytes):
            offer = self._connection.create(_Offer, "/code", {"id": code_id, "size_bytes": size_bytes})
            if offer.upload_url:
                code_files.upload(self._connection.settings, offer.upload_url, archive, size_bytes, on_progress)
        sizes = [info.size for _, info in members if not info.isdir()]
        return Code(id=code_id, size_bytes=sum(sizes), file_count=len(sizes))
