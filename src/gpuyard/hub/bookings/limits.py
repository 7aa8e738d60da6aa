"""Quotas, and what keeps a member from using bookings to pass the queue without bound.

A new quota or limit leaves alone what is already booked.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action
from gpuyard.hub.bookings.calendar import Booked
from gpuyard.hub.bookings.overstay import bars, others_wait
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.tables import Booking, Occurrence
from gpuyard.hub.bookings.times import WEEK, Span, moment_in_words
from gpuyard.hub.errors import Conflict, Forbidden, Invalid
from gpuyard.hub.quotas.policy import read_policy
from gpuyard.hub.state import Hub
from gpuyard.scheduler.model import WHOLE

_NEARLY_A_WEEK = WEEK - timedelta(hours=1)  # a weekly booking recurs that much sooner when the clocks go forward


def charge(span: Span, gpus: int) -> float:
    """An hour at least, or bookings of a minute could throw others off all day long.

    It counts even if the booking lapses, or is given up in the hour before.
    """
    return max(1, span.hours) * gpus


def gpus_in_words(count: float) -> str:
    return "1 GPU" if count == 1 else f"{count:g} GPUs" if count else "no GPU"


class Limits:
    def __init__(self, db: Session, hub: Hub, booking: Booking, now: datetime, replaced: Collection[str]) -> None:
        self._booking, self._now = booking, now
        self.settings = settings = BookingSettings.read(db)
        self.notice_ends = now + timedelta(hours=settings.notice_hours if booking.limited else 0)
        self.others_wait = others_wait(hub.queue, booking)
        self._bar = bars(hub, now).get(booking.maker_id) if booking.limited else None
        policy = read_policy(db)
        quotas = {**policy.project_quotas, **policy.user_quotas}
        names = {booking.maker_id: booking.maker.username, booking.project_id or booking.user_id: booking.holder}
        self._project_quotas, maker = policy.project_quotas, booking.maker
        by_admin = maker.actor.may(Action.OVERSEE)
        payers = [booking.project_id or booking.user_id] if by_admin else self._payers(booking)
        self._quotas = [(id_, names[id_], quotas[id_]) for id_ in payers if id_ and id_ in quotas]
        fleet_gpus = sum(len(server.record.gpus) for server in hub.fleet.servers())
        self._members_gpus = max(1, fleet_gpus * settings.member_fleet_percent // 100)
        charged = db.execute(
            select(Occurrence.id, Occurrence.starts_at, Occurrence.charged_gpu_hours)
            .join(Occurrence.booking)
            .where(Booking.maker_id == booking.maker_id, Booking.limited, Occurrence.ends_at > now - WEEK)
        )
        self._charged = [(at, hours) for id_, at, hours in charged if hours and id_ not in replaced]

    def is_short_notice(self, span: Span) -> bool:
        return self._booking.limited and max(span.holds_from, self._now) < self.notice_ends

    def require_size(self) -> None:
        booking = self._booking
        if booking.limited and not self.settings.members_may_book:
            raise Forbidden("booking-off", "Only admins and projects' managers can book GPUs here.")
        if self._bar:
            raise Conflict("booking-overrun", f"Nothing more can be booked for now, as {self._bar}.")
        for id_, name, thousandths in self._quotas:
            if booking.gpus * WHOLE > thousandths:
                quota = gpus_in_words(thousandths / WHOLE)
                stands_in = booking.project_id not in (None, id_) and not booking.limited
                cure = f"; an admin can raise it, or give {booking.holder} a quota of its own" * stands_in
                raise Invalid("over-quota", f"The quota of {name} is {quota}, and this books {booking.gpus}{cure}.")
        if booking.limited and booking.gpus > self._members_gpus:
            raise Invalid("booking-limit", f"Members can book {gpus_in_words(self._members_gpus)} at one time.")

    def require_reach(self, spans: list[Span]) -> None:
        if not (self._booking.limited and spans):
            return
        days, most = self.settings.member_days_ahead, self.settings.member_gpu_hours
        if spans[-1].starts_at > self._now + timedelta(days=days):
            raise Invalid("booking-limit", f"A member can book {days} days ahead at most.")
        new = [span.starts_at for span in spans]
        every = sorted([*self._charged, *((span.starts_at, charge(span, self._booking.gpus)) for span in spans)])
        starts, sums = [at for at, _ in every], list(accumulate((hours for _, hours in every), initial=0))
        for index, first in enumerate(starts):
            last = first + _NEARLY_A_WEEK
            hours = round(sums[bisect_left(starts, last)] - sums[index], 6)
            if hours > most and bisect_left(new, first) < bisect_left(new, last):
                since = moment_in_words(first, ZoneInfo(self._booking.time_zone))
                raise Conflict(
                    "booking-limit",
                    f"A member can book {most:g} GPU-hours in seven days, "
                    f"and this would make {hours:.4g} from {since}.",
                )

    def excess(self, span: Span, others: list[Booked]) -> tuple[str, str] | None:
        """A code and a cause, where it is too much beside the other bookings of that time."""
        booking = self._booking
        for id_, name, thousandths in self._quotas:
            if (
                _peak((each for each in others if id_ in self._payers(each)), span) + booking.gpus
            ) * WHOLE > thousandths:
                quota = gpus_in_words(thousandths / WHOLE)
                return "over-quota", f"with their other bookings, {name} would exceed a quota of {quota}"
        by_members = (each for each in others if each.limited)
        if booking.limited and _peak(by_members, span) + booking.gpus > self._members_gpus:
            return "booking-clash", f"members together can book {gpus_in_words(self._members_gpus)} at one time"
        return None

    def _payers(self, booking: Booking | Booked) -> list[str | None]:
        """The ids of those whose quotas bound it. Nobody's own counts in a project's booking, so its maker's must here.

        A manager can make any number of projects, so only a quota that an admin gave one takes the place of theirs.
        """
        own = booking.project_id and (booking.limited or booking.project_id not in self._project_quotas)
        return [booking.user_id, booking.project_id, booking.maker_id if own else None]


def _peak(booked: Iterable[Booked], span: Span) -> int:
    booked = list(booked)
    moments = {max(each.holds_from, span.holds_from) for each in booked}
    held = (sum(len(each.gpus) for each in booked if each.holds_from <= at < each.ends_at) for at in moments)
    return max(held, default=0)
