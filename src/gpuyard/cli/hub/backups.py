"""`gpuyard backups`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import image_size, moment, print_fields, print_json, print_table, say
from gpuyard.cli.terminal import waiting


@examples(
    "gpuyard settings set backups.every_hours 24",
    "gpuyard backups now",
    "gpuyard backups status",
    "gpuyard settings set backups.every_hours null",
)
@click.group(cls=ListingGroup)
def backups() -> None:
    """List and make the hub's own backups, and go on after a restore."""


@examples("gpuyard backups list --json")
@backups.command("list")
@json_option
def list_backups(as_json: bool) -> None:
    """List the backups in the hub's folder. This is the default."""
    found = hub().backups.list()
    if as_json:
        print_json(found)
        return
    rows = [[each.name, moment(each.made_at), image_size(each.size_bytes)] for each in found]
    print_table(["FILE", "CREATED", ">SIZE"], rows, empty="The hub has no backups of its own.")


@examples("gpuyard backups status")
@backups.command()
@json_option
def status(as_json: bool) -> None:
    """Show how the last backup went, and when the next is due."""
    found = hub().backups.status()
    if as_json:
        print_json(found)
        return
    last = found.last_at and f"{moment(found.last_at)}: {found.last_problem or 'it succeeded.'}"
    coming = "being made now" if found.running else moment(found.next_at) or "none is scheduled"
    print_fields({"Folder": found.folder, "Last": last or "none yet", "Next": coming})


@examples("gpuyard backups now")
@backups.command()
def now() -> None:
    """Have the hub back itself up, and wait for that. One that is under way ends first."""
    with waiting("Backing up"):
        made = hub().backups.make()
    say(f"Backed up to {made.folder}/{made.last_file or ''}, on the hub's machine.")


@examples("gpuyard backups held")
@backups.command()
@json_option
def held(as_json: bool) -> None:
    """After a restore: show which servers the hub still waits for."""
    found = hub().backups.restore_status()
    if as_json:
        print_json(found)
    elif found.holding:
        made = moment(found.backup_made_at)
        say(f"The work that waited in the backup of {made} is held back, and so is new work that needs a first home.")
        if servers := found.awaited_servers:
            which = "it on, or delete it if it is" if len(servers) == 1 else "them on, or delete those that are"
            say(f"Waiting for {', '.join(servers)}. Power {which} gone for good.")
        if found.unknown_agents:
            say(f"Add again what calls from {', '.join(found.unknown_agents)}, since the backup lacks it.")
        say("Failing that, `gpuyard backups release` stops waiting; tasks may then run a second time.")
    else:
        say("No work is held back after a restore.")


@examples("gpuyard backups release")
@backups.command()
@yes_option
def release(yes: bool) -> None:
    """After a restore: wait no longer for the servers, and let the held work start."""
    api = hub().backups
    if not yes and (found := api.restore_status()).holding:
        names = ", ".join([*found.awaited_servers, *found.unknown_agents]) or "a server"
        confirm(f"Tasks that {names} ran after the backup may run a second time. Go on?")
    api.release()
    say("The held work can start.")
