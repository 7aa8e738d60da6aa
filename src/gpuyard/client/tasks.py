"""Tasks: work that queues, runs and ends."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from gpuyard.client.code import CodeFolders
from gpuyard.client.connection import PAGE_SIZE, Connection, OnProgress
from gpuyard.client.errors import HubError, NotFound, Unreachable
from gpuyard.client.load import LoadSeries
from gpuyard.client.lookup import may_be_id
from gpuyard.client.previews import Preview
from gpuyard.client.results import LogMatches, Outputs, Results
from gpuyard.client.task_lookup import find_owned, group_id, newest_named
from gpuyard.client.task_records import Task
from gpuyard.client.task_request import TaskOptions
from gpuyard.client.task_waiting import changes, may_pass
from gpuyard.client.work_request import body_of, places

if TYPE_CHECKING:
    from gpuyard.client.schedules import Schedule
    from gpuyard.client.sweeps import Sweep

UNENDED = ("queued", "starting", "running", "cancelling")
_MAX_NAME_LENGTH = 100
_SEARCHED_FOR_A_HINT = 100


class Tasks:
    """Wherever a task is asked for, its name, `owner/name`, its id or a `Task` will do. A name means the newest."""

    def __init__(self, connection: Connection, results: Results, code: CodeFolders) -> None:
        self._connection = connection
        self._results = results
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
        return newest_named(self._connection, "task", task, self._named(task) or self.list(limit=_SEARCHED_FOR_A_HINT))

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
        return self._connection.create(Task, f"/tasks/{self.id_of(task)}/again", {}, idempotency_key)

    def watch(self, task: Task | str, *, timeout_s: float | None = None) -> Iterator[Task]:
        """The task now, and again whenever it changes."""
        first = self.get(task)
        return changes(first, lambda: self.get(first), timeout_s, lambda seen: f"{seen.name} is still {seen.state}")

    def wait(self, task: Task | str, *, timeout_s: float | None = None) -> Task:
        """Until it has ended, well or not."""
        return next(seen for seen in self.watch(task, timeout_s=timeout_s) if seen.ended)

    def load(self, task: Task | str, *, rank: int = 0) -> LoadSeries:
        """There are samples only while it runs. Afterwards, its `runs` say what it used."""
        return self._connection.get(LoadSeries, f"/tasks/{self.id_of(task)}/load", rank=rank)

    def logs(self, task: Task | str, *, attempt: int | None = None, rank: int = 0, tail: int | None = None) -> str:
        """Of the latest attempt, by default."""
        return self._results.log(self.id_of(task), attempt=attempt, rank=rank, tail=tail).text

    def follow(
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
        for piece in self._results.follow(seen.id, attempt=attempt, rank=rank, tail=tail, from_start=from_start):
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
        return self._results.search(self.id_of(task), text, attempt=attempt, rank=rank, limit=limit)

    def outputs(self, task: Task | str, *, attempt: int | None = None) -> Outputs:
        return self._results.outputs(self.id_of(task), attempt=attempt)

    def download(
        self,
        task: Task | str,
        target: str | os.PathLike[str],
        *,
        path: str | None = None,
        attempt: int | None = None,
        on_progress: OnProgress | None = None,
    ) -> Sequence[Path]:
        """Its outputs, or the one at `path`, into the folder `target`."""
        return self._results.download(self.id_of(task), target, path=path, attempt=attempt, on_progress=on_progress)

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
