"""From a time on the clock, and a number of weeks, to moments."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from gpuyard.hub.errors import Invalid

WEEK = timedelta(weeks=1)
LONGEST = timedelta(days=31)
MOST_WEEKS = 53


@dataclass(frozen=True, slots=True)
class Span:
    day: date
    holds_from: datetime
    starts_at: datetime
    ends_at: datetime

    @property
    def hours(self) -> float:
        return (self.ends_at - self.holds_from) / timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Times:
    """Moments are in UTC: Python compares and subtracts two times of one zone by their clock faces."""

    start: datetime
    end: datetime
    zone: ZoneInfo
    weekly_until: date | None = None
    lead: timedelta = timedelta()

    def checked(self) -> "Times":
        first_day = self.start.astimezone(self.zone).date()
        if self.end - self.start < timedelta(minutes=1):
            raise Invalid("bad-times", "A booking must end at least a minute after it starts.")
        if self.end - self.start > LONGEST:
            raise Invalid("bad-times", f"A booking lasts {LONGEST.days} days at most.")
        if self.weekly_until:
            if self.end - self.start + self.lead > WEEK - timedelta(days=1):
                raise Invalid("bad-times", "A weekly booking lasts six days at most each week.")
            if self.weekly_until < first_day:
                raise Invalid("bad-times", "A weekly booking's last day cannot lie before its first.")
            if self.weekly_until - first_day >= MOST_WEEKS * WEEK:
                raise Invalid("bad-times", f"A weekly booking runs for {MOST_WEEKS} weeks at most.")
        return self

    def spans(self) -> list[Span]:
        """As in iCalendar, a time that the clocks skip moves on with them, and of a repeated one the first counts."""
        start, end = self.start.astimezone(self.zone), self.end.astimezone(self.zone)
        spans = [Span(start.date(), self.start - self.lead, self.start, self.end)]
        while self.weekly_until and (start + WEEK).date() <= self.weekly_until:
            start, end = start + WEEK, end + WEEK
            starts_at, ends_at = start.astimezone(UTC), end.astimezone(UTC)
            if ends_at <= starts_at:
                ends_at = starts_at + (self.end - self.start)
            spans.append(Span(start.date(), starts_at - self.lead, starts_at, ends_at))
        return spans

    def moved(self, by: timedelta) -> "Times":
        days = (self.start + by).astimezone(self.zone).date() - self.start.astimezone(self.zone).date()
        until = self.weekly_until and self.weekly_until + days
        return replace(self, start=self.start + by, end=self.end + by, weekly_until=until)

    def clock_changes(self, spans: list[Span]) -> list[str]:
        return [
            f"The clocks change during {self.in_words(span.starts_at, span.ends_at)}, "
            f"which lasts {(span.ends_at - span.starts_at) / timedelta(hours=1):.3g} h."
            for span in spans
            if self._meets_a_change(span)
        ]

    def _meets_a_change(self, span: Span) -> bool:
        start, end = span.starts_at.astimezone(self.zone), span.ends_at.astimezone(self.zone)
        return start.utcoffset() != end.utcoffset() or start.time() != self.start.astimezone(self.zone).time()

    def in_words(self, start: datetime, end: datetime) -> str:
        return span_in_words(start, end, self.zone)


def moment(given: datetime, zone: ZoneInfo) -> datetime:
    if given.tzinfo:
        return given.astimezone(UTC)
    first, second = given.replace(tzinfo=zone, fold=0), given.replace(tzinfo=zone, fold=1)
    if first.timestamp() > second.timestamp():
        raise Invalid("time-skipped", f"The clocks in {zone.key} skip {given:%H:%M on %Y-%m-%d}; choose another time.")
    if first.timestamp() < second.timestamp():
        both = " or ".join(each.isoformat(timespec="minutes") for each in (first, second))
        raise Invalid("time-repeated", f"The clocks in {zone.key} show {given:%H:%M} twice that night; give {both}.")
    return first.astimezone(UTC)


def moment_in_words(at: datetime, zone: ZoneInfo) -> str:
    return f"{at.astimezone(zone):%a %Y-%m-%d %H:%M} ({zone.key})"


def span_in_words(start: datetime, end: datetime, zone: ZoneInfo) -> str:
    start, end = start.astimezone(zone), end.astimezone(zone)
    until = f"{end:%H:%M}" if start.date() == end.date() else f"{end:%a %Y-%m-%d %H:%M}"
    return f"{start:%a %Y-%m-%d %H:%M} to {until} ({zone.key})"
