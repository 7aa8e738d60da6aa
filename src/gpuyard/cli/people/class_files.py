"""`gpuyard classes`: hand-outs and collections."""

from datetime import UTC, datetime
from pathlib import Path

import click
from rich.filesize import decimal

from gpuyard.cli import dashes
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, moment, note, print_json, print_table, say
from gpuyard.cli.terminal import transfer_bar
from gpuyard.client import Client, Collection
from gpuyard.shared.quantities import start_time

_class_argument = click.argument("class_", metavar="CLASS")
_ZIP = click.Path(dir_okay=False, path_type=Path)


def _deadline(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    try:
        return start_time(text, datetime.now(UTC)) if text else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@examples('gpuyard classes hand-out "Deep learning" lab1/ notes.pdf')
@click.command("hand-out")
@_class_argument
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--name", help="For the list of hand-outs.")
def hand_out(class_: str, paths: tuple[str, ...], name: str | None) -> None:
    """Copy files and folders into everyone's class folder. No student's edits are overwritten."""
    with transfer_bar("Sending") as draw:
        sent = hub().classes.hand_out(class_, paths, name=name, on_progress=draw)
    what = f"{counted(sent.file_count, 'file')}, {decimal(sent.size_bytes)}"
    say(f"{sent.name} ({what}) is on its way to {counted(sent.student_count, 'student')}.")


@examples('gpuyard classes handouts "Deep learning"')
@click.command()
@_class_argument
@json_option
def handouts(class_: str, as_json: bool) -> None:
    """List the hand-outs, and whom they have yet to reach."""
    found = hub().classes.handouts(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [
        [h.name, h.id, moment(h.created_at), h.file_count, decimal(h.size_bytes), ", ".join(h.waiting) or None]
        for h in found
    ]
    print_table(["NAME", "ID", "SENT", ">FILES", ">SIZE", "YET TO REACH"], rows, empty="Nothing was handed out.")


@examples('gpuyard classes withdraw "Deep learning" lab1')
@click.command()
@_class_argument
@click.argument("handout")
def withdraw(class_: str, handout: str) -> None:
    """Send a hand-out to nobody else. Those who have it keep it."""
    hub().classes.withdraw(class_, handout)
    say(f"{handout} is withdrawn.")


@examples(
    'gpuyard classes collect "Deep learning" "Lab 1" -o lab1.zip',
    'gpuyard classes collect "Deep learning" "Lab 2" --due 23:59',
)
@click.command()
@_class_argument
@click.argument("name")
@click.option("--due", callback=_deadline, metavar="TIME", help="Such as 2027-01-18 23:59; by default now.")
@click.option("--output", "-o", type=_ZIP, help="Wait, and save the zip here.")
def collect(class_: str, name: str, due: datetime | None, output: Path | None) -> None:
    """Collect everyone's class folder, now or at a deadline."""
    if due and output:
        raise click.UsageError("With --due there is no zip yet; get it afterwards with `gpuyard classes download`.")
    api = hub()
    collection = api.classes.collect(class_, name, due)
    if output:
        _download(api, class_, collection, output)
    else:
        say(f"{name} is collected {f'at {moment(due)}' if due else 'now'}; get it with `gpuyard classes download`.")


@examples('gpuyard classes collections "Deep learning"')
@click.command()
@_class_argument
@json_option
def collections(class_: str, as_json: bool) -> None:
    """List the collections and the deadlines."""
    found = hub().classes.collections(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [
        [c.name, c.id, moment(c.due_at), c.state, _count(c), decimal(c.size_bytes)] for c in found
    ]
    print_table(["NAME", "ID", "DUE", "STATE", ">FOLDERS", ">SIZE"], rows, empty="Nothing was collected.")


@examples('gpuyard classes download "Deep learning" "Lab 2" lab2.zip')
@click.command()
@_class_argument
@click.argument("collection")
@click.argument("output", type=_ZIP)
def download(class_: str, collection: str, output: Path) -> None:
    """Save a collection as a zip; - is standard output."""
    _download(hub(), class_, collection, output)


@examples('gpuyard classes delete-collection "Deep learning" "Lab 1"')
@click.command("delete-collection")
@_class_argument
@click.argument("collection")
@yes_option
def delete_collection(class_: str, collection: str, yes: bool) -> None:
    """Delete a collection from the hub, or call off its deadline."""
    api = hub().classes
    found = api.collection(class_, collection)
    if not (yes or found.state == "scheduled"):
        confirm(f"Delete {found.name}? The folders cannot be had again as they were at its deadline.")
    api.delete_collection(class_, found)
    say(f"{found.name} is deleted.")


def _download(api: Client, class_: str, collection: Collection | str, output: Path) -> None:
    collection = api.classes.collection(class_, collection)
    with dashes.to_write(output) as target, transfer_bar(collection.name, collection.size_bytes) as draw:
        got = api.classes.download(class_, collection, target, on_progress=draw)
    for part in got.submissions:
        if part.outcome != "collected":
            note(f"{part.username} is missing. {part.problem}")
        elif part.left_out_count:
            note(f"Of {part.username}, the zip lacks {counted(part.left_out_count, 'file')}; left-out.csv says why.")
    if output != dashes.DASH:
        say(f"Saved {_count(got)} folders in {output}.")


def _count(collection: Collection) -> str:
    return f"{sum(part.outcome == 'collected' for part in collection.submissions)} of {len(collection.submissions)}"


COMMANDS = (hand_out, handouts, withdraw, collect, collections, download, delete_collection)
