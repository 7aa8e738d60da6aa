"""Whether a booking's times can be had: GPUs for each of its weeks, or the reason why not and the nearest that can."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import chain, islice

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Booked
from gpuyard.hub.bookings.limits import Limits, gpus_in_words
from gpuyard.hub.bookings.stock import Obstacle, Stock
from gpuyard.hub.bookings.tables import BookedGpu, Booking, Occurrence
from gpuyard.hub.bookings.times import Span, Times
from gpuyard.hub.errors import Conflict, Invalid, Refusal
from gpuyard.hub.state import Hub

MOST_TIMES_TRIED = 300
_DAY_S = 24 * 3600
_STEP = timedelta(minutes=5)


class Clash(Conflict):
    """Another time could do."""

    nearest: Times | None = None


@dataclass(frozen=True, slots=True)
class Fit:
    span: Span
    gpus: tuple[BookedGpu, ...]


class Agenda:
    """Booked occurrences, by day, so that one span is compared with few of them."""

    def __init__(self, booked: Iterable[Booked]) -> None:
        self.booked = list(booked)
        self.gpus = {gpu for each in self.booked for gpu in each.gpus}
        self._by_day: defaultdict[int, list[Booked]] = defaultdict(list)
        for each in self.booked:
            for day in _days(each.holds_from, each.ends_at):
                self._by_day[day].append(each)

    @classmethod
    def read(cls, db: Session, now: datetime, without: Collection[str] = ()) -> "Agenda":
        """From the transaction, not from memory: one rule can make several bookings."""
        rows = db.scalars(select(Occurrence).where(Occurrence.state == "booked", Occurrence.ends_at > now))
        return cls(Booked.of(row) for row in rows if row.id not in without)

    def during(self, start: datetime, end: datetime) -> list[Booked]:
        near = {each.id: each for day in _days(start, end) for each in self._by_day.get(day, ())}
        return [each for each in near.values() if each.holds_from < end and start < each.ends_at]


class Fitting:
    def __init__(self, db: Session, hub: Hub, booking: Booking, now: datetime, replaced: Collection[str] = ()) -> None:
        """`replaced` has the ids of the occurrences that give way to this."""
        self._booking, self._now = booking, now
        self._agenda = Agenda.read(db, now, replaced)
        self._limits = Limits(db, hub, booking, now, replaced)
        self.stock = Stock(db, hub.fleet, booking)

    def fit(self, times: Times, spans: list[Span], had: Mapping[date, tuple[BookedGpu, ...]]) -> list[Fit]:
        """`had` is what it held on those days before a change."""
        self._require_enough_gpus()
        try:
            self._require_room(times, spans)
        except Clash as clash:
            raise self._with_nearest(clash, times, spans) from None
        fits: list[Fit] = []
        count, last = self._booking.gpus, next(iter(had.values()), ())
        for span in spans:
            keep, free = had.get(span.day, last), self._free(span)
            if len(keep) != count or not free.keys() >= set(keep):
                keep = self.stock.choose(free, count, span.holds_from, keep, self._agenda.gpus)
            fits.append(Fit(span, keep))
            last = fits[0].gpus
        return fits

    def _require_enough_gpus(self) -> None:
        booking, count = self._booking, len(self.stock.candidates)
        if count < booking.gpus:
            kind = " in MIG mode" * booking.mig + " of that model" * bool(booking.gpu_models)
            where = "Those servers have" if booking.server_ids else "The fleet has"
            raise Invalid("never-fits", f"{where} {gpus_in_words(count)}{kind} in service, too few for this booking.")
        self._limits.require_size()

    def _require_room(self, times: Times, spans: list[Span]) -> None:
        self._limits.require_reach(spans)
        for span in spans:
            others = self._agenda.during(span.holds_from, span.ends_at)
            if trouble := self._shortage(span, others) or self._limits.excess(span, others):
                code, cause = trouble
                raise Clash(code, f"{times.in_words(span.holds_from, span.ends_at)} cannot be booked: {cause}.")

    def _shortage(self, span: Span, others: list[Booked]) -> tuple[str, str] | None:
        candidates, count = self.stock.candidates, self._booking.gpus
        left = len(candidates) - len({gpu for each in others for gpu in each.gpus if gpu in candidates})
        if left < count:
            rival = max(others, key=lambda each: sum(gpu in candidates for gpu in each.gpus))
            return "booking-clash", f"it clashes with {rival.name} of {rival.holder}, leaving {gpus_in_words(left)}"
        if self._limits.is_short_notice(span) and len(self._free(span)) < count:
            hours = self._limits.settings.notice_hours
            return "short-notice", f"with under {hours:g} h of notice it needs GPUs that nobody uses or waits for"
        return None

    def _free(self, span: Span) -> dict[BookedGpu, None]:
        """An ordered set."""
        taken = {gpu for each in self._agenda.during(span.holds_from, span.ends_at) for gpu in each.gpus}
        modest = self._limits.is_short_notice(span)
        return dict.fromkeys(
            gpu
            for gpu, candidate in self.stock.candidates.items()
            if gpu not in taken
            and not (modest and (self._limits.others_wait or candidate.obstacle(span.holds_from) != Obstacle.NONE))
        )

    def _with_nearest(self, clash: Clash, times: Times, spans: list[Span]) -> Clash:
        days = {span.day for span in spans}
        wanted = [week for week, span in enumerate(times.spans()) if span.day in days]
        for shift in islice(self._shifts(spans), MOST_TIMES_TRIED):
            moved = times.moved(shift)
            every = moved.spans()
            tried = [every[week] for week in wanted if week < len(every)]
            with suppress(Refusal):
                if tried and tried[0].holds_from >= self._now:
                    self._require_room(moved, tried)
                    slot = moved.in_words(tried[0].starts_at, tried[0].ends_at) + ", weekly" * (len(tried) > 1)
                    clash = Clash(clash.code, f"{clash} The nearest free slot is {slot}.")
                    clash.nearest = moved
                    return clash
        return Clash(clash.code, f"{clash} No slot near it is free either.")

    def _shifts(self, spans: list[Span]) -> Iterator[timedelta]:
        """A free slot begins as another booking ends, or ends as one begins, or begins once the notice is enough."""
        notice_ends = self._limits.notice_ends + _STEP
        notice_ends -= timedelta(seconds=notice_ends.timestamp() % _STEP.total_seconds())
        shifts = {notice_ends - spans[0].holds_from}
        reach = timedelta(days=7 if len(spans) > 1 else 400)
        for span in spans:
            near = self._agenda.during(span.holds_from - reach, span.ends_at + reach)
            shifts.update(chain.from_iterable((o.ends_at - span.holds_from, o.holds_from - span.ends_at) for o in near))
        return iter(sorted(shifts, key=lambda shift: (abs(shift), -shift)))


def _days(start: datetime, end: datetime) -> range:
    return range(int(start.timestamp() // _DAY_S), int(end.timestamp() // _DAY_S) + 1)
