"""Tasks: work that queues, runs and ends."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from gpuyard.client.code import CodeFolders
from gpuyard.client.connection import PAGE_SIZE, Connection, OnProgress
from gpuyard.client.errors import HubError, NotFound, Unreachable
from gpuyard.client.load import LoadSeries
from gpuyard.client.lookup import may_be_id
from gpuyard.client.output_marks import Source
from gpuyard.client.previews import Preview
from gpuyard.client.results import LogMatches, Outputs, TaskLog, download, log_of
from gpuyard.client.task_lookup import find_owned, group_id, newest_named
from gpuyard.client.task_records import Task
from gpuyard.client.waiting import Limit, changes, looks, may_pass
from gpuyard.client.work_request import WorkOptions, body_of, places

if TYPE_CHECKING:
    from gpuyard.client.schedules import Schedule
    from gpuyard.client.sweeps import Sweep

UNENDED = ("queued", "starting", "running", "cancelling")
_MAX_NAME_LENGTH = 100
_SEARCHED_FOR_A_HINT = 100
_LOG_TIMEOUT_S = 60


class TaskOptions(WorkOptions, total=False):
    """What a task, a sweep and a schedule all ask for."""

    folder: str | os.PathLike[str] | None  # sent and frozen; the command runs in it
    code_id: str | None  # in place of `folder`: one that `hub.code.send` has sent
    servers: int | None
    retries: int | None
    after: Sequence[Task | str] | None
    start_at: datetime | None  # one with no time zone is by this machine's clock


class Tasks:
    """Wherever a task is asked for, its name, `owner/name`, its id or a `Task` will do. A name means the newest.

    `attempt` is by default the latest that reached a server, and `rank` says which of a task's servers.
    """

    def __init__(self, connection: Connection, code: CodeFolders) -> None:
        self._connection = connection
        self._code = code

    def submit(
        self,
        image: str,
        command: Sequence[str] | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Task:
        """Returns once it is queued. One that could never fit is refused."""
        return self._connection.create(Task, "/tasks", self._prepare(image, command, options), idempotency_key)

    def preview(self, image: str, command: Sequence[str] | None = None, **options: Unpack[TaskOptions]) -> Preview:
        """When it would start, and what would start sooner. Nothing is sent or queued."""
        body = self._body(image, command, options)
        return self._connection.parse(Preview, self._connection.request("POST", "/queue/preview", body))

    def get(self, task: Task | str) -> Task:
        if isinstance(task, Task):
            return self._connection.get(Task, f"/tasks/{task.id}")
        if may_be_id(task):
            with contextlib.suppress(NotFound):
                return self._connection.get(Task, f"/tasks/{task}")
        if named := self._named(task):
            return newest_named(self._connection, "task", task, named)
        recent = self.list(limit=_SEARCHED_FOR_A_HINT)
        if any(each.sweep_id and each.name.rpartition("-")[0] == task for each in recent):
            detail = f"{task} is a sweep, whose tasks are {task}-1 and so on; `gpuyard sweeps --help` has its commands."
            raise NotFound(404, "task-not-found", detail)
        return newest_named(self._connection, "task", task, recent)

    def id_of(self, task: Task | str) -> str:
        return (task if isinstance(task, Task) else self.get(task)).id

    def get_unended(self, task: Task | str) -> Task:
        """Where several have the name: the one that waits or runs, if any does. Two such are ambiguous."""
        if isinstance(task, str) and (unended := self._named(task, UNENDED)):
            return find_owned(self._connection, "task", task, unended)
        return self.get(task)

    def cancel(self, task: Task | str) -> Task:
        """One that runs is `cancelling` until its servers have stopped it."""
        path = f"/tasks/{self.get_unended(task).id}/cancel"
        return self._connection.parse(Task, self._connection.request("POST", path))

    def again(self, task: Task | str, *, idempotency_key: str | None = None) -> Task:
        """A new task with the same request and the same frozen folder."""
        return self._connection.create(Task, f"{self._path(task)}/again", {}, idempotency_key)

    def watch(self, task: Task | str, *, timeout_s: float | None = None) -> Iterator[Task]:
        """The task now, and again whenever it changes."""
        return changes(self.get(task), self.get, Limit(timeout_s, lambda seen: f"{seen.name} is still {seen.state}"))

    def wait(self, task: Task | str, *, timeout_s: float | None = None) -> Task:
        """Until it has ended, well or not."""
        return next(seen for seen in self.watch(task, timeout_s=timeout_s) if seen.ended)

    def load(self, task: Task | str, *, rank: int = 0) -> LoadSeries:
        """There are samples only while it runs. Afterwards, its `runs` say what it used."""
        return self._connection.get(LoadSeries, f"{self._path(task)}/load", rank=rank)

    def logs(self, task: Task | str, *, attempt: int | None = None, rank: int = 0, tail: int | None = None) -> str:
        return self.read_log(task, attempt=attempt, rank=rank, tail=tail).text

    def read_log(
        self,
        task: Task | str,
        *,
        attempt: int | None = None,
        rank: int = 0,
        tail: int | None = None,
        after: str | None = None,
    ) -> TaskLog:
        """The text, with what is missing of it and a cursor for `after`. With `tail` or `after`, at most 1 MiB."""
        query = {"attempt": attempt, "rank": rank, "tail": tail, "after": after}
        return log_of(
            self._connection.request("GET", f"{self._path(task)}/logs", query=query, timeout_s=_LOG_TIMEOUT_S)
        )

    def follow_logs(
        self,
        task: Task | str,
        *,
        attempt: int | None = None,
        rank: int = 0,
        tail: int | None = None,
        from_start: bool = False,
        on_change: Callable[[Task], None] | None = None,
        on_problem: Callable[[str], None] | None = None,
    ) -> Iterator[str]:
        """The log's text as it comes, until the task ends: from its latest attempt on, or `from_start` its first.

        `on_problem` is told why the rest of the log does not come, as when its server is offline.
        """
        seen = self.get(task)
        told = problem = None
        for piece in self._pieces(seen, attempt, rank, tail, from_start):
            # A later attempt is not spoken of while an earlier one's log is still coming.
            if on_change and (seen := self._latest(seen)) != told and seen.attempt <= piece.attempt:
                on_change(told := seen)
            if piece.text:
                yield piece.text
            if on_problem and piece.problem and piece.problem != problem:
                on_problem(problem := piece.problem)

    def search(
        self, task: Task | str, text: str, *, attempt: int | None = None, rank: int = 0, limit: int = 1000
    ) -> LogMatches:
        """The lines of its log that hold `text`, in any case."""
        query = {"text": text, "attempt": attempt, "rank": rank, "limit": limit}
        return self._connection.parse(
            LogMatches, self._connection.request("GET", f"{self._path(task)}/logs/search", query=query)
        )

    def outputs(self, task: Task | str, *, attempt: int | None = None) -> Outputs:
        return self._connection.get(Outputs, f"{self._path(task)}/outputs", attempt=attempt)

    def download(
        self,
        task: Task | str,
        target: str | os.PathLike[str],
        *,
        path: str | None = None,
        attempt: int | None = None,
        on_progress: OnProgress | None = None,
    ) -> Sequence[Path]:
        """Its outputs, or the one at `path`, into the folder `target`.

        All of them are refused with a `FileError` where the folder has those of another task of that name.
        """
        task = task if isinstance(task, Task) else self.get(task)
        source = Source(task.name, task.sweep_id or task.id)
        return download(self._connection, self._path(task), source, target, on_progress, path=path, attempt=attempt)

    def fetch_again(self, task: Task | str) -> None:
        """Have the hub fetch the outputs that were over a limit, while `Outputs.can_fetch_again`."""
        self._connection.request("POST", f"{self._path(task)}/outputs/fetch")

    def delete_outputs(self, task: Task | str) -> None:
        self._connection.request("DELETE", f"{self._path(task)}/outputs")

    def _path(self, task: Task | str) -> str:
        return f"/tasks/{self.id_of(task)}"

    def _pieces(
        self, task: Task, attempt: int | None, rank: int, tail: int | None, from_start: bool
    ) -> Iterator[TaskLog]:
        """One at each look, perhaps empty."""
        start = f"{attempt or 1}.0" if from_start else None
        read = partial(self.read_log, task, attempt=attempt, rank=rank)
        for log in looks(read(tail=tail, after=start), lambda log: read(after=log.cursor), has_more=attrgetter("more")):
            yield log
            if log.complete:
                return

    def _body(self, image: str, command: Sequence[str] | None, options: TaskOptions) -> dict[str, Any]:
        if unknown := options.keys() - TaskOptions.__optional_keys__:
            raise TypeError(f"{min(unknown)} is not an option of a task")
        body = body_of(image, command, {**options, "folder": None}, places(self._connection))
        if "after" in body:
            body["after"] = [self.id_of(task) for task in body["after"]]
        if "start_at" in body:
            body["start_at"] = body["start_at"].astimezone().isoformat()
        return body

    def _prepare(self, image: str, command: Sequence[str] | None, options: TaskOptions) -> dict[str, Any]:
        """The body of a request, with its folder sent. Sweeps and schedules use it too."""
        body = self._body(image, command, options)
        if (folder := options.get("folder")) is not None:
            body["code_id"] = self._code.send(folder).id
        return body

    def _latest(self, seen: Task) -> Task:
        try:
            return self.get(seen)
        except (Unreachable, HubError) as error:
            if not may_pass(error):
                raise
            return seen

    def _named(self, text: str, states: Sequence[str] = ()) -> Sequence[Task]:
        if not 0 < len(text) <= 2 * _MAX_NAME_LENGTH:
            return []
        owner, _, name = text.partition("/")
        found = self.list(name=text, states=states) if len(text) <= _MAX_NAME_LENGTH else []
        if not found and owner and name and max(len(owner), len(name)) <= _MAX_NAME_LENGTH:
            return self.list(name=name, owner=owner, states=states)
        return found

    def list(
        self,
        *,
        states: Sequence[str] = (),
        name: str | None = None,
        search: str | None = None,
        owner: str | None = None,
        sweep: "Sweep | str | None" = None,
        schedule: "Schedule | str | None" = None,
        in_sweep: bool | None = None,
        limit: int | None = None,
    ) -> list[Task]:
        """Newest first. An admin's list holds everyone's. `search` is part of a name or of an owner's."""
        found = self._connection.pages(
            Task,
            "/tasks",
            limit or PAGE_SIZE,
            state=[states] if isinstance(states, str) else [*states],
            name=name,
            search=search,
            owner=owner,
            sweep_id=group_id(self._connection, "sweep", sweep),
            schedule_id=group_id(self._connection, "schedule", schedule),
            in_sweep=in_sweep,
        )
        return [*itertools.islice(found, limit)]
