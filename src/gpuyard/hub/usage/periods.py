"""Figures are kept by period. One ends each hour, and wherever else a day ends in some time zone."""

from bisect import bisect_right
from collections.abc import Iterator

DAY_S = 86_400
# In hours ahead of UTC, with and without summer time: from the Marquesas to the Chatham Islands.
_ODD_OFFSETS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_STARTS_S = sorted({*range(0, DAY_S + 1, 3600), *(int(-hours * 3600) % DAY_S for hours in _ODD_OFFSETS)})


def period_at(at_s: float) -> range:
    day_s = int(at_s // DAY_S * DAY_S)
    next = bisect_right(_STARTS_S, at_s - day_s)
    return range(day_s + _STARTS_S[next - 1], day_s + _STARTS_S[next])


def periods_in(since_s: float, until_s: float) -> Iterator[tuple[int, float]]:
    """The start of each, and the seconds of it that lie in that time."""
    while since_s < until_s:
        period = period_at(since_s)
        yield period.start, min(period.stop, until_s) - since_s
        since_s = period.stop
