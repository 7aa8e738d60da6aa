"""`gpuyard notices`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, hub, json_option
from gpuyard.cli.output import Cell, age, counted, print_json, print_table, say


@examples("gpuyard notices", "gpuyard notices dismiss --all")
@click.group(cls=ListingGroup)
def notices() -> None:
    """List and dismiss what the hub has told you about your work."""


@examples("gpuyard notices list --json")
@notices.command("list")
@json_option
def list_notices(as_json: bool) -> None:
    """List your notices, newest first. This is the default."""
    found = hub().notices.list()
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [[each.id, age(each.at), each.title, each.detail] for each in found]
    print_table([">ID", "WHEN", "ABOUT", "DETAIL"], rows, empty="You have no notices.")


@examples("gpuyard notices dismiss 12 13", "gpuyard notices dismiss --all")
@notices.command()
@click.argument("ids", nargs=-1, type=click.IntRange(0), metavar="[ID]...")
@click.option("--all", "-a", "every", is_flag=True, help="All of them.")
def dismiss(ids: tuple[int, ...], every: bool) -> None:
    """Dismiss notices."""
    if bool(ids) == every:
        raise click.UsageError("Give either the ids of notices or --all.")
    api = hub().notices
    chosen = {*ids} or {each.id for each in api.list()}
    for each in chosen:
        api.dismiss(each)
    say(f"Dismissed {counted(len(chosen), 'notice')}.")
