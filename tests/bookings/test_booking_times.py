from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from gpuyard.hub.bookings.times import Times, moment
from gpuyard.hub.errors import Invalid

PARIS = ZoneInfo("Europe/Paris")  # in 2030 its clocks go forward on 31 March, and back on 27 October


def weekly(start, end, last_day):
    times = Times(*(moment(datetime.fromisoformat(each), PARIS) for each in (start, end)), PARIS, last_day).checked()
    spans = times.spans()
    return [f"{span.starts_at:%d %H:%M}-{span.ends_at:%H:%M}" for span in spans], times.clock_changes(spans)


def test_a_weekly_booking_keeps_its_time_on_the_clock_when_the_clocks_change():
    assert weekly("2030-03-25 09:00", "2030-03-25 11:00", date(2030, 4, 1)) == (
        ["25 08:00-10:00", "01 07:00-09:00"],
        [],
    )


def test_a_week_whose_time_the_clocks_skip_moves_on_with_them_and_says_so():
    in_utc, notes = weekly("2030-03-24 02:00", "2030-03-24 03:00", date(2030, 4, 7))
    assert in_utc == ["24 01:00-02:00", "31 01:00-02:00", "07 00:00-01:00"]
    assert notes == ["The clocks change during Sun 2030-03-31 03:00 to 04:00 (Europe/Paris), which lasts 1 h."]


def test_a_week_whose_time_the_clocks_repeat_starts_at_the_first_and_says_so():
    in_utc, notes = weekly("2030-10-20 02:30", "2030-10-20 04:00", date(2030, 10, 27))
    assert in_utc == ["20 00:30-02:00", "27 00:30-03:00"]
    assert "lasts 2.5 h" in notes[0]


def test_a_typed_time_that_is_skipped_or_repeated_is_refused_with_the_way_out():
    with pytest.raises(Invalid, match="skip 02:30 on 2030-03-31"):
        moment(datetime.fromisoformat("2030-03-31 02:30"), PARIS)
    with pytest.raises(Invalid, match=r"give 2030-10-27T02:30\+02:00 or 2030-10-27T02:30\+01:00"):
        moment(datetime.fromisoformat("2030-10-27 02:30"), PARIS)
    assert moment(datetime.fromisoformat("2030-10-27T02:30+01:00"), PARIS) == datetime(2030, 10, 27, 1, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("end", "last_day", "cause"),
    [
        ("2030-03-04 08:00", None, "after it starts"),
        ("2030-05-04 09:00", None, "31 days"),
        ("2030-03-11 09:00", date(2030, 4, 1), "six days"),
        ("2030-03-04 10:00", date(2030, 3, 3), "before its first"),
        ("2030-03-04 10:00", date(2032, 1, 1), "53 weeks"),
    ],
)
def test_impossible_times_are_refused(end, last_day, cause):
    with pytest.raises(Invalid, match=cause):
        weekly("2030-03-04 09:00", end, last_day)
