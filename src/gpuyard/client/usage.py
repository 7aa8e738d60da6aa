"""Who used how much, where, and at what cost."""

from datetime import date
from typing import BinaryIO, Literal, TypedDict, Unpack

from gpuyard.client.connection import Connection, Filter, OnProgress, Record
from gpuyard.client.log import past_or_present_id
from gpuyard.client.lookup import may_be_id
from gpuyard.client.projects import Project, Projects
from gpuyard.client.schedules import own_time_zone
from gpuyard.client.servers import Server, Servers

By = Literal["user", "project", "class", "server"]


class UsageFilters(TypedDict, total=False):
    since: date | None  # by default, the first of the last day's month
    until: date | None  # the last day, which counts; by default, today
    time_zone: str | None  # by default, this machine's
    user: str | None
    project: Project | str | None
    server: Server | str | None


class UsageFigures(Record, frozen=True, kw_only=True):
    """None is unknown. Where only a part is, the last three say how many GPU-hours that is."""

    allocated_gpu_hours: float
    outside_gpu_hours: float
    used_gpu_hours: float | None
    kwh: float | None
    cost: float | None
    use_unknown_gpu_hours: float
    power_unknown_gpu_hours: float
    offline_gpu_hours: float


class UsageRow(UsageFigures, frozen=True, kw_only=True):
    kind: str  # user, project, class, server, no-project, outside or idle
    id: str | None
    name: str | None
    saved_kwh: float | None = None


class UsageDay(Record, frozen=True, kw_only=True):
    day: date
    figures: UsageFigures | None


class UsageReport(Record, frozen=True, kw_only=True):
    by: str
    since: date
    until: date
    time_zone: str
    currency: str | None
    total: UsageFigures
    rows: list[UsageRow]
    days: list[UsageDay]
    unpriced_models: list[str]
    asleep_server_hours: float | None = None
    saved_kwh: float | None = None
    problem: str | None = None


class Usage:
    """An admin gets everyone's use. Others get their own, and that of the projects that they manage."""

    def __init__(self, connection: Connection, servers: Servers, projects: Projects) -> None:
        self._connection = connection
        self._servers = servers
        self._projects = projects

    def report(self, by: By = "user", **filters: Unpack[UsageFilters]) -> UsageReport:
        answer = self._connection.request("GET", "/usage", query=self._query(by, **filters))
        return self._connection.parse(UsageReport, answer)

    def export(
        self,
        file: BinaryIO,
        by: By = "user",
        *,
        daily: bool = False,
        on_progress: OnProgress | None = None,
        **filters: Unpack[UsageFilters],
    ) -> None:
        """As CSV."""
        self._connection.download("/usage/export", {"daily": daily, **self._query(by, **filters)}, file, on_progress)

    def _query(
        self,
        by: By,
        since: date | None = None,
        until: date | None = None,
        time_zone: str | None = None,
        user: str | None = None,
        project: Project | str | None = None,
        server: Server | str | None = None,
    ) -> dict[str, Filter]:
        if project is not None and not (isinstance(project, str) and may_be_id(project)):
            project = self._projects.get(project).id
        return {
            "by": by,
            "since": f"{since:%Y-%m-%d}" if since else None,
            "until": f"{until:%Y-%m-%d}" if until else None,
            "time_zone": time_zone or own_time_zone(),
            "user": user,
            "project_id": project,
            "server_id": past_or_present_id(self._servers, server),
        }
