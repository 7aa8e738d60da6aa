"""`gpuyard hubs`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import age, note, print_json, print_table, state


@examples("gpuyard hubs")
@click.command()
@json_option
def hubs(as_json: bool) -> None:
    """List the active hub and its standbys, and say which database they use."""
    found = hub().hubs()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "ROLE", "ADDRESS", "VERSION", "STARTED", "LAST SEEN"],
        [[h.name, state(h.role), h.url, h.version, age(h.started_at), age(h.last_seen_at)] for h in found.items],
        empty="",
    )
    for each in found.items:
        if each.problem:
            note(f"{each.name}: {each.problem}")
    is_alone = not any(each.role == "standby" for each in found.items)
    note(f"The database is {found.database_address}." + " No standby waits." * is_alone)
