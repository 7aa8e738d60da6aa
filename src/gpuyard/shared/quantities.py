"""Sizes and times as people type them, in flags and in files alike. A ValueError says what to type instead."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from fractions import Fraction

_NUMBER = r"(?:[0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})"
_MEMORY = re.compile(rf"({_NUMBER})\s*([mgt])i?b?")
_SHARE = re.compile(r"([0-9]{0,3}\.?[0-9]{1,9}|[0-9]{1,3}/[1-9][0-9]{0,3})\s*(%?)")
_MIB = {"m": 1, "g": 1024, "t": 1024**2}
_UNITS_S = {
    word: unit_s
    for unit_s, words in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3_600: "h hr hrs hour hours",
        86_400: "d day days",
        7 * 86_400: "w week weeks",
        365 * 86_400: "y year years",
    }.items()
    for word in words.split()
}
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_CLOCK_SPAN = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])")
_TIME_OF_DAY = re.compile(r"(tomorrow\s+)?([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?|(?=\s*[ap]m))\s*([ap]m)?")
_LONGEST = 100


def memory_mib(text: str) -> int:
    if (match := _MEMORY.fullmatch(text.strip().lower())) is None:
        raise ValueError("give a number with its unit, such as 512M or 16G.")
    return round(float(match[1]) * _MIB[match[2]])


def share(text: str) -> float:
    match = _SHARE.fullmatch(text.strip())
    value = Fraction(match[1]) / (100 if match[2] else 1) if match else 0
    if not 0 < value < 1:
        raise ValueError("give a part of one GPU, such as 0.25, 1/4 or 25%.")
    return float(value)


def span_s(text: str) -> int:
    """90m, 1h30m, 1:30:00, or with days as Slurm has them, 2-12:00:00."""
    text = text.strip().lower()
    if clock := _CLOCK_SPAN.fullmatch(text):
        days, hours, minutes, seconds = map(int, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if pair := re.fullmatch(r"([0-9]{1,5}):([0-5][0-9])", text):
        first, second = map(int, pair.groups())
        raise ValueError(f"{text} can be hours or minutes; write {first}h{second}m or {first}m{second}s.")
    terms = _TERM.findall(text) if len(text) <= _LONGEST and not _TERM.sub("", text) else []
    if not terms or any(unit not in _UNITS_S for _, unit in terms):
        raise ValueError("give a number with its unit, such as 90s, 90m, 1h30m or 7d, or write 1:30:00.")
    return round(sum(float(number) * _UNITS_S[unit] for number, unit in terms))


def time_limit_s(text: str) -> int:
    if (limit_s := span_s(text)) < 1:
        raise ValueError("a time limit is a second at least; leave it out to have none.")
    return limit_s


def span_text(seconds: float) -> str:
    """What `span_s` reads."""
    minutes, whole_s = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    counts = zip((*divmod(hours, 24), minutes, whole_s), "dhms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in counts if count) or "0s"


def rough_span(seconds: float) -> str:
    """For a sentence."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"


def memory_text(mib: float) -> str:
    """What `memory_mib` reads."""
    return f"{mib:.0f}M" if mib % 1024 else f"{mib / 1024:.0f}G"


def clock_time(text: str, now: datetime) -> datetime:
    """It has an offset only if the text has one. A time of day is the next such on this machine."""
    text = text.strip()
    try:
        if match := _TIME_OF_DAY.fullmatch(text.lower()):
            return _next_time_of_day(match, now).replace(tzinfo=None)
        if not re.match(r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}", text):
            raise ValueError(text)
        moment = datetime.fromisoformat(re.sub(r" (?=[0-9]:)", " 0", text.replace("/", "-")))
        moment.astimezone()  # which fails at the calendar's ends
    except (ValueError, OverflowError) as error:
        raise ValueError("give a time such as 22:00, tomorrow 9:00 or 2027-01-05 09:00.") from error
    return moment


def start_time(text: str, now: datetime) -> datetime:
    """By this machine's clock, unless it has an offset."""
    if (moment := clock_time(text, now).astimezone()) < now:
        raise ValueError(f"{text.strip()[:_LONGEST]} is in the past.")
    return moment


def time_of_day(text: str) -> time | None:
    """None where the text is anything but such a time, with no day."""
    with suppress(ValueError):
        if (match := _TIME_OF_DAY.fullmatch(text.strip().lower())) and not match[1]:
            return _clock(match)
    return None


def _clock(match: re.Match[str]) -> time:
    hour, minute, second = (int(match[group] or 0) for group in (2, 3, 4))
    if match[5]:
        if not 1 <= hour <= 12:
            raise ValueError(match[0])
        hour = hour % 12 + 12 * (match[5] == "pm")
    return time(hour, minute, second)


def _next_time_of_day(match: re.Match[str], now: datetime) -> datetime:
    def on(day: date) -> datetime:  # the offset is that day's, so a change of the clocks overnight is minded
        return datetime.combine(day, _clock(match)).astimezone()

    today = now.astimezone().date()
    return on(today) if on(today) > now and not match[1] else on(today + timedelta(days=1))
