from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from gpuyard.hub.api.fields import Answer, Line
from gpuyard.hub.schedules.schemas import TimeZone

By = Literal["user", "project", "class", "server"]
RowKind = Literal["user", "project", "class", "server", "no-project", "outside", "idle"]


class UsageWanted(BaseModel):
    by: By = "user"
    since: date | None = Field(default=None, description="The first day; by default, the first of the month.")
    until: date | None = Field(default=None, description="The last day, which counts; by default, today.")
    time_zone: TimeZone = Field(default="UTC", description="Where the days begin and end.")
    user: Line | None = Field(default=None, description="A username.")
    project_id: Line | None = None
    server_id: Line | None = None


class UsageFigures(Answer):
    """A figure is null where none of it is known. Where some is, the last three say how much it leaves out."""

    allocated_gpu_hours: float
    outside_gpu_hours: float = Field(description="Taken by work that gpuyard did not start.")
    used_gpu_hours: float | None = Field(description="Of both kinds, weighed by how busy the GPUs were.")
    kwh: float | None
    cost: float | None = Field(description="Null also where no price applies.")
    use_unknown_gpu_hours: float
    power_unknown_gpu_hours: float
    offline_gpu_hours: float = Field(description="Held while the server or the hub was offline. It is not priced.")


class UsageRow(UsageFigures):
    kind: RowKind
    id: str | None
    name: str | None = Field(description="For outside work, its Linux user, if that is known.")
    saved_kwh: float | None = Field(default=None, description="Of a server, by being switched off while idle.")


class UsageDay(Answer):
    day: date
    figures: UsageFigures | None = Field(description="Null where nothing was counted.")


class UsageReport(Answer):
    by: By
    since: date
    until: date
    time_zone: str
    currency: str | None = Field(description="Null while no price is set.")
    total: UsageFigures
    rows: list[UsageRow] = Field(description="The most GPU-hours first.")
    days: list[UsageDay]
    unpriced_models: list[str] = Field(description="Their GPU-hours are missing from the cost.")
    asleep_server_hours: float | None = Field(description="Null unless an admin asks about everyone's use.")
    saved_kwh: float | None = Field(description="By switching idle servers off.")
    problem: str | None = Field(description="Why new figures are not being stored.")
