"""A person's bookings as an iCalendar feed. Calendar programs send no header, so its token is in its address."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.bookings.limits import gpus_in_words
from gpuyard.hub.bookings.rules import concerning
from gpuyard.hub.bookings.tables import Booking, Feed, Occurrence
from gpuyard.hub.bookings.views import servers_of
from gpuyard.hub.errors import Unauthenticated
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act
from gpuyard.hub.users.tables import User

PAST = timedelta(days=90)
REFRESH = timedelta(hours=1)


def renew(db: Session, act: Act, now: datetime) -> str:
    """The new token. The old one ends."""
    act.about("user", act.actor.user_id, act.actor.name, act.actor.user_id)
    token = secrets.token_urlsafe(32)
    db.merge(Feed(user_id=act.actor.user_id, digest=digest(token), created_at=now))
    return token


def end(db: Session, act: Act) -> None:
    act.about("user", act.actor.user_id, act.actor.name, act.actor.user_id)
    if feed := db.get(Feed, act.actor.user_id):
        db.delete(feed)


def read(db: Session, fleet: Fleet, token: str, link: str, now: datetime) -> bytes:
    """Each week is an event of its own, in UTC, so no program has to agree with the hub about a change of clocks."""
    from icalendar import Calendar, Event  # it is slow to load, and most hubs never serve a feed

    user = db.scalar(select(User).join(Feed).where(Feed.digest == digest(token), ~User.disabled))
    if user is None:
        raise Unauthenticated("bad-feed-token", "This feed's address is no longer valid; get a new one from gpuyard.")
    calendar = Calendar()
    calendar.add("prodid", f"-//gpuyard//gpuyard {__version__}//EN")
    calendar.add("version", "2.0")
    calendar.add("x-wr-calname", "GPU bookings")
    calendar.add("refresh-interval", REFRESH, {"VALUE": "DURATION"})
    theirs = Occurrence.booking_id.in_(concerning(user.id).with_only_columns(Booking.id))
    query = select(Occurrence).where(theirs, Occurrence.state.in_(("booked", "over")), Occurrence.ends_at > now - PAST)
    for row in db.scalars(query.order_by(Occurrence.starts_at)):
        event = Event()
        event.add("uid", f"{row.id}@gpuyard")
        event.add("dtstamp", now)
        event.add("dtstart", row.starts_at)
        event.add("dtend", row.ends_at)
        event.add("summary", f"{row.booking.name} ({gpus_in_words(len(row.gpus))})")
        event.add("location", ", ".join(each.server_name for each in servers_of(fleet, row.gpus) if each.server_name))
        event.add("description", f"Booked for {row.booking.holder}. {row.problem or ''}".strip())
        event.add("url", link)
        calendar.add_component(event)
    return bytes(calendar.to_ical())
