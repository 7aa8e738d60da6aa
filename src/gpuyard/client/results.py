"""The logs and outputs of tasks."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx
from msgspec import Struct

from gpuyard.client.connection import Connection, OnProgress, Record
from gpuyard.client.errors import HubError
from gpuyard.client.output_marks import Source
from gpuyard.client.waiting import PATIENCE_S, Limit, looks, until


class TaskLog(Struct, frozen=True, kw_only=True):
    text: str
    cursor: str  # for `after`
    more: bool  # more can be read at once
    complete: bool  # no more will come
    attempt: int
    left_out_bytes: int  # from its middle, as it was over the cap
    expired: bool
    problem: str | None  # why the rest does not come


class LogMatch(Record, frozen=True):
    line: int
    text: str


class LogMatches(Record, frozen=True):
    matches: list[LogMatch]
    more: bool


class Output(Record, frozen=True):
    path: str
    size_bytes: int
    modified_at: datetime


class Outputs(Record, frozen=True):
    state: str  # pending, fetching, kept or deleted
    attempt: int
    files: list[Output]
    total_bytes: int
    problem: str | None
    can_fetch_again: bool
    kept_until: datetime | None


def log_of(answer: httpx.Response) -> TaskLog:
    headers = answer.headers
    return TaskLog(
        text=answer.text,
        cursor=headers["X-Log-Cursor"],
        more=headers["X-Log-More"] == "true",
        complete=headers["X-Log-Complete"] == "true",
        attempt=int(headers["X-Log-Attempt"]),
        left_out_bytes=int(headers["X-Log-Left-Out-Bytes"]),
        expired=headers["X-Log-Expired"] == "true",
        problem=unquote(headers.get("X-Log-Problem", "")) or None,
    )


def download(
    connection: Connection,
    route: str,
    source: Source,
    target: str | os.PathLike[str],
    on_progress: OnProgress | None,
    **wanted: Any,
) -> list[Path]:
    """It waits for outputs that are on their way to the hub."""
    from gpuyard.client.output_files import fetch

    def ticket(_: object = None) -> str:
        try:
            return connection.ticket(f"{route}/outputs/download", wanted)
        except HubError as error:
            if error.code != "outputs-fetching":
                raise
            return ""

    url = until(looks(ticket(), ticket, Limit(PATIENCE_S, lambda _: "The outputs have not reached the hub")), bool)
    return fetch(connection.settings, url, source, Path(target), wanted.get("path"), on_progress)
