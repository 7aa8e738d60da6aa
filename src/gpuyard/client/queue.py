"""Who waits, who holds how much, and what each GPU does until when."""

from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.previews import AskedSize, Outlook
from gpuyard.client.work import Work


class Waiter(Outlook, frozen=True, kw_only=True):
    position: int  # in the order of turns, from 1
    kind: str  # task or container
    id: str
    name: str
    owner: str
    project_name: str | None = None
    sweep_id: str | None = None
    size: AskedSize
    label: str  # such as "2 GPUs"
    priority: int = 0
    urgent: bool = False
    preemptible: bool = False
    time_limit_s: int | None = None
    since: datetime


class Standing(Record, frozen=True, kw_only=True):
    """Of a user or a project."""

    id: str
    name: str
    gpus: float  # held now
    quota_gpus: float | None = None
    waiting: int = 0
    recent_gpus: float | None = None  # a fading mean of what a user held


class Span(Work, frozen=True, kw_only=True):
    forecast: bool  # it waits, and is likely to run here
    start: datetime
    end: datetime | None = None
    share: float = 1
    preemptible: bool = False


class BookedSpan(Record, frozen=True, kw_only=True):
    booking_id: str
    name: str
    holder: str
    start: datetime
    end: datetime


class GpuLine(Record, frozen=True, kw_only=True):
    uuid: str
    model: str | None = None
    state: str
    spans: tuple[Span, ...] = ()
    bookings: tuple[BookedSpan, ...] = ()  # of the next seven days


class ServerLines(Record, frozen=True, kw_only=True):
    id: str
    name: str
    closed: str | None = None  # why it takes no work, worded to follow its name
    gpus: tuple[GpuLine, ...] = ()


class QueueState(Record, frozen=True, kw_only=True):
    at: datetime
    waiting: tuple[Waiter, ...]
    waiting_count: int
    users: tuple[Standing, ...]
    projects: tuple[Standing, ...]
    timeline: tuple[ServerLines, ...]
    server_count: int


class Queue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(
        self,
        *,
        owner: str | None = None,
        offset: int = 0,
        limit: int = 100,
        server: str | None = None,
        server_offset: int = 0,
        server_limit: int = 25,
    ) -> QueueState:
        """`owner` and the first pair choose from the waiting work. `server` is part of a name or of a GPU model."""
        query = {"owner": owner, "offset": offset, "limit": limit}
        query |= {"server": server, "server_offset": server_offset, "server_limit": server_limit}
        return self._connection.parse(QueueState, self._connection.request("GET", "/queue", query=query))
