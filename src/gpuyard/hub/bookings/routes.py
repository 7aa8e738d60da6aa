from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Query, Response
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.bookings import feed, rules, tables
from gpuyard.hub.bookings.fitting import Clash, Fit
from gpuyard.hub.bookings.schemas import (
    Booking,
    BookingChange,
    BookingPreview,
    ClockTime,
    Day,
    FeedState,
    FreeSlot,
    NewBooking,
    NewFeed,
    Occurrence,
    OccurrenceChange,
)
from gpuyard.hub.bookings.views import Views, servers_of
from gpuyard.hub.errors import Conflict, Invalid, Refusal
from gpuyard.hub.store.base import now

router = api_router("bookings")
Viewing = Annotated[Call, taking(Action.VIEW_BOOKINGS)]
Changing = Annotated[Call, taking(Action.CHANGE_BOOKING)]
Feeding = Annotated[Call, taking(Action.RENEW_FEED)]
LONGEST_LOOK = timedelta(days=400)


def _views(db: Session, call: Call) -> Views:
    return Views(db, call.hub.fleet, call.actor)


@router.post("/bookings", status_code=201)
async def create_booking(body: NewBooking, call: Annotated[Call, taking(Action.BOOK)]) -> Booking:
    """409 for a clash, with the nearest free slot."""
    return await call.create(
        Booking, lambda db: _views(db, call).booking(*rules.book(db, call.act, call.hub, body, now()))
    )


@router.post("/bookings/preview")
async def preview_booking(
    body: NewBooking, call: Annotated[Call, taking(Action.BOOK, only_looks=True)]
) -> BookingPreview:
    """What `POST /bookings` would answer. It changes nothing."""

    def preview(db: Session) -> BookingPreview:
        fits: list[Fit] = []
        notes: list[str] = []
        refusal = None
        try:
            fits, notes = rules.try_out(db, call.hub, rules.draft(db, call.act, body), now())
        except Refusal as error:
            refusal = error
        nearest = refusal.nearest if isinstance(refusal, Clash) else None
        return BookingPreview(
            refusal=str(refusal) if refusal else None,
            refusal_code=refusal.code if refusal else None,
            nearest=FreeSlot.model_validate(nearest) if nearest else None,
            occurrences=len(fits),
            servers=servers_of(call.hub.fleet, fits[0].gpus if fits else ()),
            notes=notes,
        )

    return await call.read(preview)


@router.get("/bookings")
async def list_bookings(paging: Paged, call: Viewing) -> Page[Booking]:
    """Yours and your projects' that have not ended, newest first."""
    coming = select(tables.Occurrence.booking_id).where(tables.Occurrence.ends_at > now())
    query = rules.visible_to(call.actor).where(tables.Booking.id.in_(coming))
    query = query.options(selectinload(tables.Booking.occurrences))
    return await call.read(
        lambda db: paging.of_rows(db, query, tables.Booking.number, _views(db, call).booking, descending=True)
    )


@router.get("/bookings/{id}")
async def get_booking(id: Id, call: Viewing) -> Booking:
    return await call.read(lambda db: _views(db, call).booking(rules.find(db, call.act, id)))


@router.patch("/bookings/{id}")
async def change_booking(id: Id, body: BookingChange, call: Changing) -> Booking:
    def change(db: Session) -> Booking:
        _require_no_class(db, call, id)
        return _views(db, call).booking(*rules.change(db, call.act, call.hub, id, body, now()))

    return await call.change(change)


@router.delete("/bookings/{id}", status_code=204)
async def cancel_booking(id: Id, call: Annotated[Call, taking(Action.CANCEL_BOOKING)]) -> None:
    """All of it that is to come, and the rest of an occurrence that has begun."""
    await call.change(lambda db: rules.cancel(db, call.act, id, now()))


@router.patch("/bookings/{id}/occurrences/{day}")
async def change_occurrence(id: Id, day: Day, body: OccurrenceChange, call: Changing) -> Booking:
    """`day` is that of its start, in the booking's time zone."""
    return await call.change(
        lambda db: _views(db, call).booking(rules.skip(db, call.act, call.hub, id, day, now(), skipped=body.skipped))
    )


@router.get("/calendar")
async def list_occurrences(
    paging: Paged, call: Viewing, since: ClockTime | None = None, until: ClockTime | None = None
) -> Page[Occurrence]:
    """Everyone's, in order. By default those of the next seven days."""
    start = _in_utc(since) if since else now()
    end = _in_utc(until) if until else start + timedelta(weeks=1)
    if not start <= end <= start + LONGEST_LOOK:
        raise Invalid("bad-times", f"`until` must lie after `since`, by {LONGEST_LOOK.days} days at most.")

    def page(db: Session) -> Page[Occurrence]:
        rows = [row for row in rules.occurrences_between(db, start, end) if row.state != "cancelled"]
        return paging.of_values(rows, lambda row: f"{row.starts_at:%Y%m%d%H%M%S}{row.id}", _views(db, call).occurrence)

    return await call.read(page)


@router.get("/me/calendar-feed")
async def get_feed(call: Viewing) -> FeedState:
    row = await call.read(lambda db: db.get(tables.Feed, call.actor.user_id))
    return FeedState(created_at=row.created_at if row else None)


@router.put("/me/calendar-feed")
async def renew_feed(call: Feeding) -> NewFeed:
    """A new address for your iCalendar feed. The old one ends."""
    token = await call.change(lambda db: feed.renew(db, call.act, now()))
    return NewFeed(url=f"{_own_url(call)}/api/v1/calendar.ics?token={token}")


@router.delete("/me/calendar-feed", status_code=204)
async def end_feed(call: Feeding) -> None:
    await call.change(lambda db: feed.end(db, call.act))


@router.get("/calendar.ics", response_class=Response, responses={200: {"content": {"text/calendar": {}}}})
async def read_feed(
    call: Annotated[Call, taking(Action.READ_FEED)], token: Annotated[str, Query(max_length=100)] = ""
) -> Response:
    link = f"{_own_url(call)}/tasks?tab=calendar"
    content = await call.read(lambda db: feed.read(db, call.hub.fleet, token, link, now()))
    return Response(content, media_type="text/calendar")


def _own_url(call: Call) -> str:
    return call.hub.address.for_others(str(call.request.base_url))


def _in_utc(at: datetime) -> datetime:
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def _require_no_class(db: Session, call: Call, booking_id: str) -> None:
    booking = rules.find_to_change(db, call.act, booking_id)
    if booking.for_class:
        raise Conflict("class-booking", f"It is part of the timetable of {booking.holder}; change it in that class.")
