"""Sweeps: one request, run once for each set of parameters."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Unpack

from gpuyard.client.connection import Connection, OnProgress, Record
from gpuyard.client.errors import BadSettings, NotFound
from gpuyard.client.lookup import may_be_id
from gpuyard.client.output_marks import Source
from gpuyard.client.results import download
from gpuyard.client.task_lookup import find_owned, newest_named
from gpuyard.client.task_records import Task
from gpuyard.client.tasks import TaskOptions, Tasks
from gpuyard.client.waiting import Limit, changes
from gpuyard.protocol.sweeps import count_tasks

Value = str | int | float | bool


class SweepCounts(Record, frozen=True, kw_only=True):
    queued: int
    running: int  # with those that are starting or being cancelled
    succeeded: int
    failed: int
    cancelled: int


class Sweep(Record, frozen=True, kw_only=True):
    id: str
    name: str
    owner: str
    max_running: int | None = None
    total: int
    counts: SweepCounts
    created_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def done(self) -> int:
        return self.total - self.counts.queued - self.counts.running

    @property
    def ended(self) -> bool:
        return self.done == self.total


def size_of(grid: Mapping[str, Sequence[Value]], tasks: Sequence[Mapping[str, Value]]) -> int:
    try:
        return count_tasks(grid, tasks)
    except ValueError as error:
        raise BadSettings(f"The sweep {error}.") from error


class Sweeps:
    """Wherever a sweep is asked for, its name, `owner/name`, its id or a `Sweep` will do. A name means the newest."""

    def __init__(self, connection: Connection, tasks: Tasks) -> None:
        self._connection = connection
        self._tasks = tasks

    def submit(
        self,
        image: str,
        command: Sequence[str] | None = None,
        *,
        grid: Mapping[str, Sequence[Value]] | None = None,
        tasks: Sequence[Mapping[str, Value]] = (),
        max_running: int | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Sweep:
        """A task for each of `tasks` and each combination of `grid`. `{NAME}` in the command stands for a parameter."""
        grid = grid or {}
        if any(isinstance(values, str) for values in grid.values()):
            raise TypeError('a grid holds lists, such as {"lr": [0.1, 0.01]}')
        size_of(grid, tasks)
        body = self._tasks._prepare(image, command, options) | {
            "grid": {name: [*values] for name, values in grid.items()},
            "tasks": [dict(task) for task in tasks],
            "max_running": max_running,
        }
        return self._connection.create(Sweep, "/sweeps", body, idempotency_key)

    def get(self, sweep: Sweep | str) -> Sweep:
        if isinstance(sweep, Sweep):
            return self._connection.get(Sweep, self._path(sweep))
        if may_be_id(sweep):
            with contextlib.suppress(NotFound):
                return self._connection.get(Sweep, f"/sweeps/{sweep}")
        return newest_named(self._connection, "sweep", sweep, self.list())

    def tasks(self, sweep: Sweep | str, *, states: Sequence[str] = ()) -> Sequence[Task]:
        """Its tasks, in order."""
        return self._tasks.list(sweep=self._id_of(sweep), states=states)[::-1]

    def get_unended(self, sweep: Sweep | str) -> Sweep:
        """Where several have the name: the one that has not ended, if there is one. Two such are ambiguous."""
        if isinstance(sweep, str):
            with contextlib.suppress(NotFound):
                return find_owned(self._connection, "sweep", sweep, [it for it in self.list() if not it.ended])
        return self.get(sweep)

    def cancel(self, sweep: Sweep | str) -> Sweep:
        path = f"{self._path(self.get_unended(sweep))}/cancel"
        return self._connection.parse(Sweep, self._connection.request("POST", path))

    def retry(self, sweep: Sweep | str) -> Sweep:
        """Queues the tasks that have failed."""
        return self._connection.parse(Sweep, self._connection.request("POST", f"{self._path(sweep)}/retry"))

    def watch(self, sweep: Sweep | str, *, timeout_s: float | None = None) -> Iterator[Sweep]:
        """The sweep now, and again whenever it changes."""
        return changes(self.get(sweep), self.get, Limit(timeout_s, lambda seen: f"{seen.name} has not ended"))

    def wait(self, sweep: Sweep | str, *, timeout_s: float | None = None) -> Sweep:
        """Until every task has ended, well or not."""
        return next(seen for seen in self.watch(sweep, timeout_s=timeout_s) if seen.ended)

    def download(
        self, sweep: Sweep | str, target: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> Sequence[Path]:
        """Into `target`: first NAME.csv, with each task's parameters, and then a folder of outputs for each task.

        It raises a `FileError` where something else in `target` has such a name, as after an earlier sweep.
        """
        sweep = sweep if isinstance(sweep, Sweep) else self.get(sweep)
        source = Source(sweep.name, sweep.id, is_sweep=True)
        return download(self._connection, self._path(sweep), source, target, on_progress)

    def list(self) -> list[Sweep]:
        """Newest first. An admin's list holds everyone's."""
        return list(self._connection.pages(Sweep, "/sweeps"))

    def _id_of(self, sweep: Sweep | str) -> str:
        return (sweep if isinstance(sweep, Sweep) else self.get(sweep)).id

    def _path(self, sweep: Sweep | str) -> str:
        return f"/sweeps/{self._id_of(sweep)}"
