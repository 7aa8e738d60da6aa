"""What people do to bookings."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.bookings.fitting import Fit, Fitting
from gpuyard.hub.bookings.limits import charge, gpus_in_words
from gpuyard.hub.bookings.notes import notes_on
from gpuyard.hub.bookings.schemas import BookingChange, NewBooking
from gpuyard.hub.bookings.tables import Booking, Occurrence, State
from gpuyard.hub.bookings.times import Span, Times, moment, span_in_words
from gpuyard.hub.errors import Conflict, Forbidden, Invalid, NotFound
from gpuyard.hub.log.act import Act, Target
from gpuyard.hub.projects.rules import managed_by, projects_of, require_project
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id
from gpuyard.hub.users.tables import User

MAX_TIMES_OF_A_USER = 5000
REFUNDED_UNTIL = timedelta(hours=1)  # before the start; after that others have made way for it
_TAKEN_AS_GIVEN = {"name", "gpus", "gpu_models", "server_ids", "mig", "lead_minutes", "time_zone", "weekly_until"}


def target_of(booking: Booking) -> Target:
    return Target(
        "booking", booking.id, booking.name, booking.user_id or booking.maker_id, parent_id=booking.project_id
    )


def concerning(user_id: str | None) -> Select[Booking]:
    """Those that they made, or can use."""
    theirs = (Booking.maker_id == user_id) | (Booking.user_id == user_id) | Booking.project_id.in_(projects_of(user_id))
    return select(Booking).where(theirs)


def visible_to(actor: Actor) -> Select[Booking]:
    every = select(Booking) if actor.may(Action.OVERSEE) else concerning(actor.user_id)
    return every.where(Booking.cancelled_at.is_(None))


def may_change(booking: Booking, actor: Actor, managed: Sequence[str]) -> bool:
    """What someone booked as a project's manager is the project's, and stays there when they leave it."""
    own = actor.user_id == booking.user_id or (booking.limited and actor.user_id == booking.maker_id)
    return actor.may(Action.OVERSEE) or (actor.may(Action.BOOK) and own) or booking.project_id in managed


def find(db: Session, act: Act, booking_id: str) -> Booking:
    booking = db.scalar(visible_to(act.actor).where(Booking.id == booking_id))
    if booking is None:
        raise NotFound("no-such-booking", "You have no booking with that id.")
    act.target = target_of(booking)
    return booking


def find_to_change(db: Session, act: Act, booking_id: str) -> Booking:
    booking = find(db, act, booking_id)
    if not may_change(booking, act.actor, db.scalars(managed_by(act.actor)).all()):
        maker = f"{booking.maker.username} or " * booking.limited
        raise Forbidden("not-its-maker", f"Only {maker}a manager of its project can change it.")
    return booking


def occurrences_between(db: Session, since: datetime, until: datetime) -> Sequence[Occurrence]:
    """In order, and in every state: only `booked` ones hold GPUs."""
    query = select(Occurrence).where(Occurrence.ends_at > since, Occurrence.holds_from < until)
    return db.scalars(query.order_by(Occurrence.holds_from, Occurrence.id)).all()


def draft(db: Session, act: Act, new: NewBooking, *, for_class: bool = False) -> Booking:
    """It is not stored yet."""
    act.about("booking", None, new.name)
    maker = db.get_one(User, act.actor.user_id)
    project = require_project(db, act.actor, new.project_id) if new.project_id else None
    user = None if project else _holder(db, act.actor, maker, new.user)
    zone = ZoneInfo(new.time_zone)
    booking = Booking(id=new_id(), start=moment(new.start, zone), end=moment(new.end, zone), for_class=for_class)
    booking.maker, booking.user, booking.project = maker, user, project
    booking.maker_id, booking.user_id, booking.project_id = maker.id, user.id if user else None, new.project_id
    booking.limited = _is_limited(db, act.actor, booking)
    for field in _TAKEN_AS_GIVEN:
        setattr(booking, field, getattr(new, field))
    return booking


def try_out(db: Session, hub: Hub, booking: Booking, now: datetime) -> tuple[list[Fit], list[str]]:
    """The GPUs that a draft would get, and what its maker should know."""
    times = _times(hub, booking)
    spans = [span for span in times.spans() if span.ends_at > now]
    if not spans:
        raise Invalid("bad-times", f"{times.in_words(times.start, times.end)} has already passed.")
    fitting = Fitting(db, hub, booking, now)
    fits = fitting.fit(times, spans, {})
    return fits, notes_on(db, booking, times, fits, fitting.stock, now)


def book(
    db: Session, act: Act, hub: Hub, new: NewBooking, now: datetime, *, for_class: bool = False
) -> tuple[Booking, list[str]]:
    booking = draft(db, act, new, for_class=for_class)
    fits, notes = try_out(db, hub, booking, now)
    to_come = select(func.count()).select_from(Occurrence).join(Occurrence.booking)
    to_come = to_come.where(
        Booking.maker_id == booking.maker_id, Occurrence.state == "booked", Occurrence.ends_at > now
    )
    if (db.scalar(to_come) or 0) + len(fits) > MAX_TIMES_OF_A_USER:
        raise Conflict("too-many-bookings", f"You can have {MAX_TIMES_OF_A_USER:,} booked times to come; cancel some.")
    booking.occurrences = [_hold(Occurrence(), fit, now) for fit in fits]
    db.add(booking)
    db.flush()
    act.target, act.detail = target_of(booking), _in_words(booking)
    return booking, notes


def change(
    db: Session, act: Act, hub: Hub, booking_id: str, changes: BookingChange, now: datetime
) -> tuple[Booking, list[str]]:
    """A skipped day stays skipped, and each week keeps the GPUs that it can. A refusal must roll it back."""
    booking = find_to_change(db, act, booking_id)
    given = changes.model_dump(exclude_none=True) | changes.model_dump(include={"weekly_until"}, exclude_unset=True)
    old_zone, zone = ZoneInfo(booking.time_zone), ZoneInfo(changes.time_zone or booking.time_zone)
    for field in ("start", "end"):
        if field in given or zone != old_zone:
            clock = getattr(booking, field).astimezone(old_zone).replace(tzinfo=None)
            given[field] = moment(given.get(field, clock), zone)
    changed = {field for field, value in given.items() if value != getattr(booking, field)}
    for field in changed:
        setattr(booking, field, given[field])
    notes = []
    if changed - {"name"}:
        if not booking.limited and _is_limited(db, act.actor, booking):
            raise Forbidden("not-its-maker", "An admin or a manager made it; you can rename, skip or cancel it.")
        notes = _book_again(db, hub, booking, now, only_its_end=changed <= {"name", "weekly_until"})
    act.detail = _in_words(booking)
    return booking, notes


def cancel(db: Session, act: Act, booking_id: str, now: datetime) -> None:
    call_off(find_to_change(db, act, booking_id), now)


def call_off(booking: Booking, now: datetime) -> None:
    booking.cancelled_at = now
    for occurrence in booking.occurrences:
        _give_up(occurrence, "cancelled", now)


def skip(
    db: Session, act: Act, hub: Hub, booking_id: str, day: date, now: datetime, *, skipped: bool = True
) -> Booking:
    booking = find_to_change(db, act, booking_id)
    occurrence = next((each for each in booking.occurrences if each.day == day and each.ends_at > now), None)
    if occurrence is None:
        raise NotFound("no-such-occurrence", f"{booking.name} has nothing to come that starts on {day}.")
    act.detail = f"{'Skipped' if skipped else 'Booked again'}: {day}."
    if skipped:
        _give_up(occurrence, "skipped", now)
    elif occurrence.state != "booked":
        if not booking.limited and _is_limited(db, act.actor, booking):
            raise Forbidden("not-its-maker", "An admin or a manager made it, so only they can book it again.")
        span = Span(day, occurrence.holds_from, occurrence.starts_at, occurrence.ends_at)
        fitting = Fitting(db, hub, booking, now, [occurrence.id])
        _hold(occurrence, fitting.fit(_times(hub, booking), [span], {day: occurrence.gpus})[0], now)
    return booking


def _book_again(db: Session, hub: Hub, booking: Booking, now: datetime, *, only_its_end: bool) -> list[str]:
    times = _times(hub, booking)
    coming = {each.day: each for each in booking.occurrences if each.holds_from > now}
    skipped = {day for day, each in coming.items() if each.state != "booked"}
    begun = {each.day for each in booking.occurrences if each.holds_from <= now < each.ends_at}
    spans = [span for span in times.spans() if span.starts_at > now and span.day not in begun]
    if not (spans or begun):
        raise Invalid("bad-times", "That would leave nothing of it to come; cancel it instead.")
    had = {day: each.gpus for day, each in coming.items()}
    # Weeks that stay as they are must not be judged again: by now the next may be at short notice.
    settled = coming.keys() & {span.day for span in spans} if only_its_end else skipped
    for span in spans:
        if span.day in settled:
            row = coming.pop(span.day)
            row.holds_from, row.starts_at, row.ends_at = span.holds_from, span.starts_at, span.ends_at
    fitting = Fitting(db, hub, booking, now, [each.id for each in coming.values()])
    fits = fitting.fit(times, [span for span in spans if span.day not in settled], had)
    for fit in fits:
        if fit.span.day not in had:
            booking.occurrences.append(_hold(Occurrence(), fit, now))
        else:
            _hold(coming.pop(fit.span.day), fit, now)
    for dropped in coming.values():
        _give_up(dropped, "cancelled", now)
        if not dropped.charged_gpu_hours:
            booking.occurrences.remove(dropped)
    db.flush()
    return notes_on(db, booking, times, fits, fitting.stock, now)


def _hold(occurrence: Occurrence, fit: Fit, now: datetime) -> Occurrence:
    span = fit.span
    occurrence.day, occurrence.starts_at, occurrence.ends_at = span.day, span.starts_at, span.ends_at
    occurrence.holds_from, occurrence.gpus = max(span.holds_from, now), fit.gpus
    occurrence.state, occurrence.unused_since, occurrence.problem = "booked", None, None
    occurrence.charged_gpu_hours = charge(span, len(fit.gpus))
    return occurrence


def _give_up(occurrence: Occurrence, state: State, now: datetime) -> None:
    if occurrence.ends_at <= now or occurrence.state not in ("booked", "skipped"):
        return
    if occurrence.state == "booked" and occurrence.holds_from <= now:
        # It ends as any other does, so that giving it up is no way to keep what was started in it.
        occurrence.starts_at, occurrence.ends_at = min(occurrence.starts_at, now), now
        return
    occurrence.state, occurrence.problem = state, None
    if occurrence.holds_from - now > REFUNDED_UNTIL:
        occurrence.charged_gpu_hours = 0


def _holder(db: Session, actor: Actor, maker: User, username: str | None) -> User:
    if username is None or username.lower() == maker.username:
        return maker
    if not actor.may(Action.OVERSEE):
        raise Forbidden("forbidden", "Only an admin can book for another person.")
    user = db.scalar(select(User).where(User.username == username.lower()))
    if user is None:
        raise Invalid("no-such-user", f"There is no user named {username}.")
    if user.disabled or user.role == "viewer":
        raise Conflict("cannot-run-work", f"{user.username} cannot run work, so could not use a booking.")
    return user


def _is_limited(db: Session, actor: Actor, booking: Booking) -> bool:
    return not (actor.may(Action.OVERSEE) or booking.project_id in db.scalars(managed_by(actor)).all())


def _times(hub: Hub, booking: Booking) -> Times:
    if booking.server_ids and not any(map(hub.fleet.find, booking.server_ids)):
        raise Invalid("no-such-server", "There is no server with any of those server_ids.")
    lead = timedelta(minutes=booking.lead_minutes)
    return Times(booking.start, booking.end, ZoneInfo(booking.time_zone), booking.weekly_until, lead).checked()


def _in_words(booking: Booking) -> str:
    weekly = f", weekly until {booking.weekly_until}" if booking.weekly_until else ""
    when = span_in_words(booking.start, booking.end, ZoneInfo(booking.time_zone))
    return f"{gpus_in_words(booking.gpus)} for {booking.holder}, {when}{weekly}."
