"""`gpuyard schedules`."""

import shlex

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import moment, note, print_json, print_table, say
from gpuyard.client import Schedule

_name = click.argument("name", metavar="SCHEDULE")


def describe(schedule: Schedule) -> str:
    turn = f"The next turn is at {moment(schedule.next_at)}." if schedule.next_at else "It has no next turn."
    return f"{schedule.name} is scheduled: {schedule.explanation}, {schedule.time_zone} time. {turn}"


def _runs(schedule: Schedule) -> str | None:
    return shlex.join(schedule.command) if schedule.command else schedule.image


@examples("gpuyard schedules", "gpuyard schedules pause nightly")
@click.group(cls=ListingGroup)
def schedules() -> None:
    """List, pause, resume and delete schedules. `gpuyard submit --cron` makes one.

    SCHEDULE is a name, OWNER/NAME or an id.
    """


@examples("gpuyard schedules list --json")
@schedules.command("list")
@json_option
def list_schedules(as_json: bool) -> None:
    """List your schedules; an admin sees everyone's. This is the default."""
    found = hub().schedules.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "ID", "OWNER", "WHEN", "TIME ZONE", "NEXT", "COMMAND"],
        [[s.name, s.id, s.owner, s.explanation, s.time_zone, moment(s.next_at) or "paused", _runs(s)] for s in found],
        empty="There are no schedules; make one with `gpuyard submit --cron '30 2 * * *' -- COMMAND`.",
    )
    for schedule in found:
        if schedule.problem:
            note(f"{schedule.name}: {schedule.problem}")


@examples("gpuyard schedules pause nightly")
@schedules.command()
@_name
def pause(name: str) -> None:
    """Submit no more tasks, until it is resumed."""
    say(f"{hub().schedules.pause(name).name} is paused.")


@examples("gpuyard schedules resume nightly")
@schedules.command()
@_name
def resume(name: str) -> None:
    """Go on with its next turn. Those that were missed are not made up for."""
    say(describe(hub().schedules.resume(name)))


@examples("gpuyard schedules delete nightly")
@schedules.command()
@_name
@yes_option
def delete(name: str, yes: bool) -> None:
    """Delete a schedule. The tasks that it has submitted go on."""
    client = hub()
    schedule = client.schedules.get(name)
    if not yes:
        confirm(f"Delete the schedule {schedule.owner}/{schedule.name}?")
    client.schedules.delete(schedule)
    say(f"{schedule.name} is deleted.")
