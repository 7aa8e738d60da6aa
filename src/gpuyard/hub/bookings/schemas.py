from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.bookings.tables import State
from gpuyard.hub.schedules.schemas import TimeZone

FIRST_YEAR, LAST_YEAR = 2000, 2200


def _of_our_time(day: date) -> date:
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise ValueError(f"must lie between the years {FIRST_YEAR} and {LAST_YEAR}")
    return day


ClockTime = Annotated[datetime, AfterValidator(_of_our_time)]
Day = Annotated[date, AfterValidator(_of_our_time)]
Gpus = Annotated[int, Field(ge=1, le=1024)]
Names = Annotated[tuple[Name, ...], Field(max_length=100)]
LeadMinutes = Annotated[int, Field(ge=0, le=120)]


class NewBooking(Body):
    name: Name = "Booking"
    gpus: Gpus = 1
    start: ClockTime = Field(description="With no offset, on the clocks of `time_zone`.", examples=["2030-03-04T09:00"])
    end: ClockTime = Field(examples=["2030-03-04T11:00"])
    time_zone: TimeZone = "UTC"
    weekly_until: Day | None = Field(default=None, description="Repeat it each week, up to and including this day.")
    user: Name | None = Field(default=None, description="A username. With neither this nor a project, it is your own.")
    project_id: Name | None = None
    gpu_models: Names = ()
    server_ids: Names = Field(default=(), description="Only GPUs of these servers.")
    mig: bool = Field(default=False, description="GPUs in MIG mode, instead of the others.")
    lead_minutes: LeadMinutes = Field(default=0, description="Hold the GPUs this long before the start, to prepare.")

    @model_validator(mode="after")
    def _one_holder(self) -> Self:
        if self.user and self.project_id:
            raise ValueError("can have user or project_id, but not both")
        return self


class BookingChange(Body):
    """A field that is left out stays as it is. So does an occurrence that has begun."""

    name: Name | None = None
    gpus: Gpus | None = None
    start: ClockTime | None = None
    end: ClockTime | None = None
    time_zone: TimeZone | None = None
    weekly_until: Day | None = Field(default=None, description="Null makes it a booking for one time.")
    gpu_models: Names | None = None
    server_ids: Names | None = None
    mig: bool | None = None
    lead_minutes: LeadMinutes | None = None


class OccurrenceChange(Body):
    skipped: bool = Field(description="True gives up that week, or the rest of it. False books it again.")


class BookedServer(Answer):
    server_id: str
    server_name: str | None = Field(description="Null once the server is deleted.")
    gpu_uuids: list[str]


class Occurrence(Answer):
    id: str
    booking_id: str
    name: str
    holder: str
    project_id: str | None
    for_class: bool
    weekly: bool
    day: date
    holds_from: datetime
    starts_at: datetime
    ends_at: datetime
    state: State
    gpus: int
    servers: list[BookedServer]
    problem: str | None
    yours: bool = Field(description="You, or a project that you are in, can use it.")
    may_change: bool


class Booking(Answer):
    id: str
    name: str
    holder: str
    made_by: str
    user_id: str | None
    project_id: str | None
    for_class: bool
    gpus: int
    gpu_models: list[str]
    server_ids: list[str]
    mig: bool
    start: datetime
    end: datetime
    time_zone: str
    weekly_until: date | None
    lead_minutes: int
    created_at: datetime
    occurrences: list[Occurrence]
    notes: list[str] = Field(description="Just after it is made or changed: what its maker should know.")


class FreeSlot(Answer):
    start: datetime
    end: datetime
    weekly_until: date | None


class BookingPreview(Answer):
    refusal: str | None
    refusal_code: str | None
    nearest: FreeSlot | None = Field(description="After a clash, the nearest time at which it would be accepted.")
    occurrences: int
    servers: list[BookedServer] = Field(description="Of its first occurrence.")
    notes: list[str]


class FeedState(Answer):
    created_at: datetime | None = Field(description="Null where you have no feed.")


class NewFeed(Answer):
    url: str = Field(description="Shown only now. Whoever has it can read your bookings, and nothing else.")
