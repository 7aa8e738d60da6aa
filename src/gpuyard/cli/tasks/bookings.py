"""`gpuyard bookings`."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import click

from gpuyard.cli.durations import duration_min
from gpuyard.cli.flags import DAY, examples, together
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, moment, note, print_json, print_table, say
from gpuyard.client import Booking, BookingPreview, Occurrence
from gpuyard.client.bookings import BookedServer
from gpuyard.errors import GpuyardError
from gpuyard.shared.quantities import clock_time, time_of_day

_name = click.argument("name", metavar="BOOKING")


def _time(text: str) -> datetime:
    """With no offset, the hub reads it on the booking's clocks."""
    now = datetime.now(UTC).astimezone()
    try:
        return now.replace(second=0, microsecond=0) if text.strip().lower() == "now" else clock_time(text, now)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _when(*, required: bool) -> Callable[[Any], Any]:
    return together(
        click.option("--start", type=_time, required=required, metavar="TIME", help="Now, 9:00 or '2027-01-05 09:00'."),
        click.option("--end", required=required, metavar="TIME", help="The same, or 11:00 for the next such time."),
        click.option("--gpus", type=int, help="How many whole GPUs; 1 at first."),
        click.option("--weekly-until", type=DAY, metavar="DAY", help="Repeat it each week, up to this day."),
        click.option("--time-zone", metavar="ZONE", help="Whose clocks it follows; at first this machine's."),
        click.option("--gpu-model", "gpu_models", multiple=True, metavar="MODEL", help="Only this model. Repeatable."),
        click.option("--server", "servers", multiple=True, metavar="SERVER", help="Only this server. Repeatable."),
        click.option("--mig/--no-mig", default=None, help="GPUs in MIG mode, instead of the others."),
        click.option(
            "--lead",
            "lead_minutes",
            callback=duration_min,
            metavar="TIME",
            help="Hold the GPUs so long before, as in 10m.",
        ),
        json_option,
    )


def _end(text: str, start: datetime) -> datetime:
    if (clock := time_of_day(text)) is None:
        return _time(text)
    end = datetime.combine(start.date(), clock, start.tzinfo)
    return end if end > start else end + timedelta(days=1)


def _options(weekly_until: datetime | None, **given: Any) -> dict[str, Any]:
    chosen = {name: None if value == () else value for name, value in given.items()}
    return chosen | {"weekly_until": weekly_until.date() if weekly_until else None}


def _span(start: datetime, end: datetime, zone: str | None = None) -> str:
    start, end = (at.astimezone(ZoneInfo(zone) if zone else None) for at in (start, end))
    return f"{start:%a %Y-%m-%d %H:%M} to " + (f"{end:%H:%M}" if start.date() == end.date() else f"{end:%a %d %H:%M}")


def _where(servers: Sequence[BookedServer]) -> str:
    return ", ".join(each.server_name or "a deleted server" for each in servers)


def _next(booking: Booking) -> Occurrence | None:
    now = datetime.now(UTC)
    return next((each for each in booking.occurrences if each.state == "booked" and each.ends_at > now), None)


def _report(booking: Booking, as_json: bool) -> None:
    if as_json:
        print_json(booking)
    elif coming := _next(booking):
        when = f"{_span(coming.starts_at, coming.ends_at, booking.time_zone)} ({booking.time_zone})"
        weekly = f", and weekly until {booking.weekly_until}" if booking.weekly_until else ""
        say(f"{booking.name} has {counted(coming.gpus, 'GPU')} of {_where(coming.servers)} on {when}{weekly}.")
    else:
        say(f"{booking.name} has nothing more to come.")
    for each in booking.notes:
        note(each)


@examples(
    "gpuyard bookings add demo-day --start 'tomorrow 9:00' --end 12:00 --gpus 2",
    "gpuyard bookings add lab --project vision --start '2027-01-19 14:00' --end 16:00 --weekly-until 2027-03-30",
    "gpuyard bookings skip lab 2027-02-16",
)
@click.group(cls=ListingGroup)
def bookings() -> None:
    """Book GPUs, once or weekly, and see the calendar.

    BOOKING is a name, HOLDER/NAME or an id.
    """


@examples("gpuyard bookings list --json")
@bookings.command("list")
@json_option
def list_bookings(as_json: bool) -> None:
    """List yours and your projects'; an admin sees everyone's. This is the default."""
    found = hub().bookings.list()
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = []
    for each in found:
        coming = _next(each)
        when = _span(coming.starts_at, coming.ends_at, each.time_zone) if coming else None
        until = str(each.weekly_until) if each.weekly_until else None
        rows.append([each.name, each.id, each.holder, each.gpus, when, each.time_zone, until])
    headers = ["NAME", "ID", "FOR", ">GPUS", "NEXT", "TIME ZONE", "WEEKLY UNTIL"]
    print_table(headers, rows, empty="There are no bookings; make one with `gpuyard bookings add`.")


@examples("gpuyard bookings show lab")
@bookings.command()
@_name
@json_option
def show(name: str, as_json: bool) -> None:
    """Show each time of a booking, in this machine's time, with its state and its servers."""
    booking = hub().bookings.get(name)
    if as_json:
        print_json(booking)
    else:
        _print_times(booking.occurrences, empty="It has no times.")


@examples("gpuyard bookings calendar", "gpuyard bookings calendar --since 2027-03-01 --days 31")
@bookings.command()
@click.option("--since", type=DAY, metavar="DAY", help="By default, now.")
@click.option("--days", type=click.IntRange(1, 366), default=7, show_default=True)
@json_option
def calendar(since: datetime | None, days: int, as_json: bool) -> None:
    """Show everyone's bookings, in this machine's time."""
    first = since or datetime.now(UTC)
    found = hub().bookings.calendar(first, first + timedelta(days=days))
    if as_json:
        print_json(found)
        return
    _print_times(found, empty="Nothing is booked in those days.")


def _print_times(found: Sequence[Occurrence], empty: str) -> None:
    print_table(
        ["WHEN", "NAME", "FOR", ">GPUS", "SERVERS", "STATE"],
        [[_span(o.starts_at, o.ends_at), o.name, o.holder, o.gpus, _where(o.servers), o.state] for o in found],
        empty=empty,
    )
    for each in found:
        if each.problem:
            note(f"{each.name}, {each.day}: {each.problem}")


@examples(
    "gpuyard bookings add demo-day --start 'tomorrow 9:00' --end 12:00 --gpus 2",
    "gpuyard bookings add lab --start '2027-01-19 14:00' --end 16:00 --weekly-until 2027-03-30",
)
@bookings.command()
@click.argument("name")
@_when(required=True)
@click.option("--project", metavar="PROJECT", help="For this project's work, instead of your own.")
@click.option("--user", metavar="USER", help="For another user. It takes an admin.")
@click.option("--dry-run", is_flag=True, help="Only say whether it would be accepted.")
def add(start: datetime, end: str, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Book GPUs. A clash is refused with the nearest free slot."""
    api = hub().bookings
    if dry_run:
        _foretell(api.preview(start, _end(end, start), **_options(**given)), as_json)
    else:
        _report(api.create(start, _end(end, start), **_options(**given)), as_json)


def _foretell(preview: BookingPreview, as_json: bool) -> None:
    if as_json:
        print_json(preview)
    if preview.refusal:
        raise GpuyardError(preview.refusal)
    if not as_json:
        say(f"It would be booked {counted(preview.occurrences, 'time')}, at first on {_where(preview.servers)}.")
    for each in preview.notes:
        note(each)


@examples("gpuyard bookings change demo-day --gpus 4", "gpuyard bookings change demo-day --start 'tomorrow 10:00'")
@bookings.command()
@click.argument("booking")
@_when(required=False)
@click.option("--name", help="A new name.")
@click.option("--once", is_flag=True, help="End the weekly repeats.")
def change(booking: str, start: datetime | None, end: str | None, once: bool, as_json: bool, **given: Any) -> None:
    """Change what is to come of a booking. With --start alone, it keeps its length."""
    client = hub()
    found = client.bookings.get(booking)
    new_end = start and start + (found.end - found.start)
    if end:
        new_end = _end(end, start or found.start.astimezone(ZoneInfo(found.time_zone)).replace(tzinfo=None))
    _report(client.bookings.change(found, start, new_end, once=once, **_options(**given)), as_json)


@examples("gpuyard bookings skip lab 2027-02-16", "gpuyard bookings skip lab 2027-02-16 --undo")
@bookings.command()
@_name
@click.argument("day", type=DAY)
@click.option("--undo", is_flag=True, help="Book that day again.")
def skip(name: str, day: datetime, undo: bool) -> None:
    """Give up one week, or the rest of it. DAY is that of its start, such as 2027-02-16."""
    booking = hub().bookings.skip(name, day.date(), skipped=not undo)
    say(f"{booking.name} {'is booked again for' if undo else 'skips'} {day.date()}.")


@examples("gpuyard bookings cancel demo-day")
@bookings.command()
@_name
@yes_option
def cancel(name: str, yes: bool) -> None:
    """Give up all that is to come of a booking."""
    client = hub()
    booking = client.bookings.get(name)
    if not yes:
        confirm(f"Cancel the booking {booking.holder}/{booking.name}?")
    client.bookings.cancel(booking)
    say(f"{booking.name} is cancelled.")


@examples("gpuyard bookings feed", "gpuyard bookings feed --end")
@bookings.command()
@click.option("--end", is_flag=True, help="End the feed, and make no new one.")
@click.option("--status", is_flag=True, help="Only say whether you have one.")
def feed(end: bool, status: bool) -> None:
    """Print a new address for your iCalendar feed. The old one stops working."""
    if status:
        made = moment(hub().bookings.feed_status().created_at)
        say(f"Your feed was made at {made}." if made else "You have no feed.")
    elif end:
        hub().bookings.end_feed()
        say("Your feed has ended.")
    else:
        say(hub().bookings.renew_feed())
        note("Subscribe to it in your calendar. Whoever has this address can read your bookings.")
