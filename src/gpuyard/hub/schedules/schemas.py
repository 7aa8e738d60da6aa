from datetime import datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from gpuyard.hub.api.fields import Answer, Body, Line, Name
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.schemas import NewTask

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def _cron(text: str) -> str:
    fields = _NICKNAMES.get(text.lower(), text).split()
    if len(fields) != 5:
        raise ValueError("must have five fields, for minute, hour, day, month and weekday, such as 30 2 * * 1-5")
    try:
        CronSim(" ".join(fields), now())
    except CronSimError as error:
        raise ValueError(
            f"has a {str(error).lower()}; write a line such as 30 2 * * 1-5, which is 2:30 on weekdays"
        ) from error
    return " ".join(fields)


def _time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("must be the name of a time zone, such as Europe/Paris") from error


TimeZone = Annotated[Name, AfterValidator(_time_zone)]


class NewSchedule(NewTask):
    cron: Annotated[Line, AfterValidator(_cron)] = Field(examples=["30 2 * * 1-5"])
    time_zone: TimeZone = "UTC"

    @model_validator(mode="after")
    def _only_by_the_clock(self) -> Self:
        if self.after or self.start_at:
            raise ValueError("starts by its cron line, so it takes no `after` or `start_at`")
        return self


class ScheduleChange(Body):
    paused: bool


class Schedule(Answer):
    id: str
    name: str
    owner: str
    image: str | None = Field(description="Null, as is `command`, where the hub's secret key was lost.")
    command: list[str] | None
    cron: str
    time_zone: str
    explanation: str
    paused: bool
    next_at: datetime | None
    last_task_id: str | None
    problem: str | None = Field(description="Why its last turn submitted nothing.")
    created_at: datetime
