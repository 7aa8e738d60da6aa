"""The calendar: GPUs that are kept for a person or a project at set times."""

import builtins
from collections.abc import Sequence
from datetime import date, datetime
from typing import TypedDict, Unpack
from urllib.parse import quote

from gpuyard.client.connection import NULL, Connection, Record
from gpuyard.client.lookup import find, may_be_id
from gpuyard.client.projects import Project, Projects
from gpuyard.client.schedules import own_time_zone
from gpuyard.client.servers import Server, Servers


class BookedServer(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str | None = None
    gpu_uuids: tuple[str, ...] = ()


class Occurrence(Record, frozen=True, kw_only=True):
    id: str
    booking_id: str
    name: str
    holder: str
    day: date
    starts_at: datetime
    ends_at: datetime
    state: str  # booked, skipped, lapsed or over
    gpus: int
    servers: tuple[BookedServer, ...] = ()
    problem: str | None = None


class Booking(Record, frozen=True, kw_only=True):
    id: str
    name: str
    holder: str
    gpus: int
    start: datetime
    end: datetime
    time_zone: str
    weekly_until: date | None = None
    occurrences: tuple[Occurrence, ...] = ()
    notes: tuple[str, ...] = ()  # just after it is made or changed: what its maker should know


class FreeSlot(Record, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    weekly_until: date | None = None


class BookingPreview(Record, frozen=True, kw_only=True):
    refusal: str | None = None
    nearest: FreeSlot | None = None
    occurrences: int = 0
    servers: tuple[BookedServer, ...] = ()
    notes: tuple[str, ...] = ()


class _Feed(Record, frozen=True):
    url: str


class FeedStatus(Record, frozen=True):
    created_at: datetime | None  # None: you have no feed


class BookingOptions(TypedDict, total=False):
    name: str | None
    gpus: int | None
    time_zone: str | None  # for times that have none; by default this machine's
    weekly_until: date | None
    gpu_models: Sequence[str] | None
    servers: Sequence[Server | str] | None
    mig: bool | None
    lead_minutes: int | None  # the GPUs are held so long before the start
    user: str | None  # these two cannot be changed later
    project: Project | str | None


class Bookings:
    """Wherever a booking is asked for, its name, `holder/name`, its id or a `Booking` will do."""

    def __init__(self, connection: Connection, servers: Servers, projects: Projects) -> None:
        self._connection = connection
        self._servers = servers
        self._projects = projects

    def create(self, start: datetime, end: datetime, **options: Unpack[BookingOptions]) -> Booking:
        """A clash raises a HubError that names the nearest free slot."""
        return self._connection.create(Booking, "/bookings", self._new(start, end, options))

    def preview(self, start: datetime, end: datetime, **options: Unpack[BookingOptions]) -> BookingPreview:
        answer = self._connection.request("POST", "/bookings/preview", self._new(start, end, options))
        return self._connection.parse(BookingPreview, answer)

    def get(self, booking: Booking | str) -> Booking:
        text = booking.id if isinstance(booking, Booking) else booking
        if may_be_id(text):
            return self._connection.get(Booking, f"/bookings/{quote(text)}")
        return find("booking", text, self.list(), lambda each: [each.name, f"{each.holder}/{each.name}"])

    def change(
        self,
        booking: Booking | str,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        once: bool = False,
        **options: Unpack[BookingOptions],
    ) -> Booking:
        """What is left out stays as it is. `once` ends the weekly repeats."""
        body = self._body(start, end, options) | ({"weekly_until": NULL} if once else {})
        return self._connection.parse(Booking, self._connection.request("PATCH", self._path(booking), body))

    def skip(self, booking: Booking | str, day: date, *, skipped: bool = True) -> Booking:
        """Gives up one week, or the rest of it. With `skipped=False`, books it again."""
        answer = self._connection.request("PATCH", f"{self._path(booking)}/occurrences/{day}", {"skipped": skipped})
        return self._connection.parse(Booking, answer)

    def cancel(self, booking: Booking | str) -> None:
        self._connection.request("DELETE", self._path(booking))

    def list(self) -> list[Booking]:
        """Yours and your projects' that have not ended. An admin's list holds everyone's."""
        return list(self._connection.pages(Booking, "/bookings"))

    def calendar(self, since: datetime | None = None, until: datetime | None = None) -> builtins.list[Occurrence]:
        """Everyone's, by default for the next seven days."""
        first, last = (at.astimezone().isoformat() if at else None for at in (since, until))
        return list(self._connection.pages(Occurrence, "/calendar", since=first, until=last))

    def feed_status(self) -> FeedStatus:
        return self._connection.get(FeedStatus, "/me/calendar-feed")

    def renew_feed(self) -> str:
        """The new address of your iCalendar feed. The old one ends."""
        return self._connection.parse(_Feed, self._connection.request("PUT", "/me/calendar-feed")).url

    def end_feed(self) -> None:
        self._connection.request("DELETE", "/me/calendar-feed")

    def _new(self, start: datetime, end: datetime, options: BookingOptions) -> dict[str, object]:
        return self._body(start, end, options) | {"time_zone": options.get("time_zone") or own_time_zone()}

    def _body(self, start: datetime | None, end: datetime | None, options: BookingOptions) -> dict[str, object]:
        times = {"start": start, "end": end, "weekly_until": options.get("weekly_until")}
        servers, project = options.get("servers"), options.get("project")
        return {name: value for name, value in options.items() if name not in ("servers", "project")} | {
            **{name: value.isoformat() if value else None for name, value in times.items()},
            "server_ids": None if servers is None else self._servers.ids_of(servers),
            "project_id": self._projects.get(project).id if project else None,
        }

    def _path(self, booking: Booking | str) -> str:
        return f"/bookings/{(booking if isinstance(booking, Booking) else self.get(booking)).id}"
