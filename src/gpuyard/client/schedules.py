"""Tasks that the hub submits by the clock."""

from collections.abc import Sequence
from datetime import datetime
from typing import Unpack

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import BadSettings
from gpuyard.client.task_lookup import find_owned
from gpuyard.client.tasks import TaskOptions, Tasks


class Schedule(Record, frozen=True, kw_only=True):
    id: str
    name: str
    owner: str
    cron: str
    time_zone: str
    explanation: str
    paused: bool
    image: str | None = None
    command: tuple[str, ...] | None = None
    next_at: datetime | None = None
    last_task_id: str | None = None
    problem: str | None = None  # why its last turn submitted nothing
    created_at: datetime | None = None


def own_time_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError, OSError) as error:
        raise BadSettings("This machine's time zone has no name; give a time zone, such as Europe/Paris.") from error


class Schedules:
    """Wherever a schedule is asked for, its name, `owner/name`, its id or a `Schedule` will do."""

    def __init__(self, connection: Connection, tasks: Tasks) -> None:
        self._connection = connection
        self._tasks = tasks

    def create(
        self,
        image: str,
        command: Sequence[str] | None = None,
        *,
        cron: str,
        time_zone: str | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Schedule:
        """In this machine's time zone, by default. A turn is skipped while the last one's task waits or runs."""
        clock = {"cron": cron, "time_zone": time_zone or own_time_zone()}
        body = self._tasks._prepare(image, command, options) | clock
        return self._connection.create(Schedule, "/schedules", body, idempotency_key)

    def get(self, schedule: Schedule | str) -> Schedule:
        text = schedule.id if isinstance(schedule, Schedule) else schedule
        return find_owned(self._connection, "schedule", text, self.list())

    def pause(self, schedule: Schedule | str) -> Schedule:
        return self._set_paused(schedule, True)

    def resume(self, schedule: Schedule | str) -> Schedule:
        return self._set_paused(schedule, False)

    def delete(self, schedule: Schedule | str) -> None:
        """The tasks that it has submitted go on."""
        self._connection.request("DELETE", self._path(schedule))

    def list(self) -> list[Schedule]:
        """Newest first. An admin's list holds everyone's."""
        return list(self._connection.pages(Schedule, "/schedules"))

    def _set_paused(self, schedule: Schedule | str, paused: bool) -> Schedule:
        answer = self._connection.request("PATCH", self._path(schedule), {"paused": paused})
        return self._connection.parse(Schedule, answer)

    def _path(self, schedule: Schedule | str) -> str:
        return f"/schedules/{(schedule if isinstance(schedule, Schedule) else self.get(schedule)).id}"
