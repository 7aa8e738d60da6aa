"""The logs and outputs of tasks."""

import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from gpuyard.client.connection import Connection, OnProgress, Record
from gpuyard.client.errors import HubError, Unreachable
from gpuyard.client.lookup import may_be_id
from gpuyard.client.task_lookup import group_id
from gpuyard.client.task_records import Task

_POLL_S = 0.5
_PATIENCE_S = 600  # with a hub that is away, and with outputs that are on their way to it
_ANSWER_TIMEOUT_S = 60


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


class Results:
    """`attempt` is by default the latest that reached a server, and `rank` says which of a task's servers."""

    def __init__(self, connection: Connection, task_id: Callable[[Task | str], str]) -> None:
        self._connection = connection
        self._task_id = task_id

    def log(
        self,
        task: Task | str,
        *,
        attempt: int | None = None,
        rank: int = 0,
        tail: int | None = None,
        after: str | None = None,
    ) -> TaskLog:
        """All that is kept; with `tail` or `after`, at most 1 MiB."""
        query = {"attempt": attempt, "rank": rank, "tail": tail, "after": after}
        answer = self._connection.request("GET", self._path(task, "logs"), query=query, timeout_s=_ANSWER_TIMEOUT_S)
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

    def follow(
        self,
        task: Task | str,
        *,
        attempt: int | None = None,
        rank: int = 0,
        tail: int | None = None,
        from_start: bool = False,
    ) -> Iterator[TaskLog]:
        """A piece at each look, perhaps empty, until the task has ended. It outlasts a restart of the hub."""
        task_id, start = self._id_of(task), f"{attempt or 1}.0" if from_start else None
        yield (log := self.log(task_id, attempt=attempt, rank=rank, tail=tail, after=start))
        heard_at = time.monotonic()
        while not log.complete:
            time.sleep(0 if log.more else _POLL_S)
            try:
                log = self.log(task_id, attempt=attempt, rank=rank, after=log.cursor)
            except Unreachable:
                if time.monotonic() - heard_at > _PATIENCE_S:
                    raise
            else:
                yield log
                heard_at = time.monotonic()

    def search(
        self, task: Task | str, text: str, *, attempt: int | None = None, rank: int = 0, limit: int = 200
    ) -> LogMatches:
        """The lines that hold this plain text, in any case."""
        query = {"text": text, "attempt": attempt, "rank": rank, "limit": limit}
        answer = self._connection.request("GET", self._path(task, "logs/search"), query=query)
        return self._connection.parse(LogMatches, answer)

    def outputs(self, task: Task | str, *, attempt: int | None = None) -> Outputs:
        answer = self._connection.request("GET", self._path(task, "outputs"), query={"attempt": attempt})
        return self._connection.parse(Outputs, answer)

    def download(
        self,
        task: Task | str,
        target: str | os.PathLike[str],
        *,
        path: str | None = None,
        attempt: int | None = None,
        on_progress: OnProgress | None = None,
    ) -> list[Path]:
        """All, or the one file, into the folder `target`. It waits for those that are on their way to the hub."""
        from gpuyard.client.output_files import fetch

        url = self._ticket(self._path(task, "outputs/download"), {"path": path, "attempt": attempt})
        return fetch(self._connection.settings, url, Path(target), path, on_progress)

    def download_sweep(
        self, sweep: str, target: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> list[Path]:
        """Into a folder for each task that has ended, in `target`."""
        from gpuyard.client.output_files import fetch

        url = self._ticket(f"/sweeps/{group_id(self._connection, 'sweep', sweep)}/outputs/download", {})
        return fetch(self._connection.settings, url, Path(target), None, on_progress)

    def fetch_again(self, task: Task | str) -> None:
        """Have the hub fetch what was over a limit, while `Outputs.can_fetch_again`."""
        self._connection.request("POST", self._path(task, "outputs/fetch"))

    def delete_outputs(self, task: Task | str) -> None:
        self._connection.request("DELETE", self._path(task, "outputs"))

    def _ticket(self, path: str, body: dict[str, object]) -> str:
        until = time.monotonic() + _PATIENCE_S
        while True:
            try:
                return self._connection.ticket(path, body)
            except HubError as error:
                if error.code != "outputs-fetching" or time.monotonic() > until:
                    raise
            time.sleep(_POLL_S)

    def _id_of(self, task: Task | str) -> str:
        return task if isinstance(task, str) and may_be_id(task) else self._task_id(task)

    def _path(self, task: Task | str, rest: str) -> str:
        return f"/tasks/{self._id_of(task)}/{rest}"
