"""`gpuyard classes`: hand-outs and collections."""

import re
from datetime import UTC, datetime
from pathlib import Path

import click
from rich.filesize import decimal

from gpuyard.cli import dashes
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, moment, note, print_json, print_table, say
from gpuyard.cli.people.class_common import (
    as_remarks,
    class_argument,
    class_named,
    optional_class_argument,
    students_bar,
)
from gpuyard.cli.terminal import transfer_bar
from gpuyard.client import Class, Client, Collection, Handout
from gpuyard.shared.listing import first_names
from gpuyard.shared.quantities import start_time

_LONGEST_STEM_BYTES = 200
_output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="For the zip; - is standard output. By default it is saved here, named after the class.",
)


def _deadline(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    try:
        return start_time(text, datetime.now(UTC)) if text else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@examples('gpuyard classes hand-out "ML 101" lab1/ notes.pdf')
@click.command("hand-out")
@click.argument("words", metavar="[CLASS] PATHS...", nargs=-1, required=True, type=click.Path())
@click.option("--name", "title", help="For the list of hand-outs.")
@json_option
def hand_out(words: tuple[str, ...], title: str | None, as_json: bool) -> None:
    """Copy files and folders into everyone's notebook. No student's edits are overwritten.

    CLASS can be left out before a single path.
    """
    name, given = (words[0], words[1:]) if words[1:] else (None, words)
    paths = [str(click.Path(exists=True).convert(path, None, None)) for path in given]

    def show(seen: Handout) -> None:
        draw("Handing out", seen.student_count - len(seen.waiting), seen.student_count)

    api, class_ = class_named(name)
    with transfer_bar("Sending") as draw_bytes:
        sent = api.classes.hand_out(class_, paths, name=title, on_progress=draw_bytes)
    with students_bar("It is on its way; `gpuyard classes handouts` shows who has it.") as draw:
        sent = api.classes.wait_until_handed_out(class_, sent, on_change=show)
    if as_json:
        print_json(sent)
    else:
        what = f"{sent.name} ({counted(sent.file_count, 'file')}, {decimal(sent.size_bytes)})"
        say(f"{what} has reached {sent.student_count - len(sent.waiting)} of {counted(sent.student_count, 'student')}.")
    waiting = [each for each in api.classes.students(class_) if each.username in sent.waiting]
    for problem in dict.fromkeys(each.handout_problem for each in waiting):
        whom = first_names([each.username for each in waiting if each.handout_problem == problem], 5)
        note(f"It is tried again for {whom}. {problem}" if problem else f"It reaches {whom} at their first start.")


@examples('gpuyard classes handouts "ML 101"')
@click.command()
@optional_class_argument
@json_option
def handouts(name: str | None, as_json: bool) -> None:
    """List the hand-outs, and whom they have yet to reach."""
    api, class_ = class_named(name)
    found = api.classes.handouts(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [
        [h.name, h.id, moment(h.created_at), h.file_count, decimal(h.size_bytes), ", ".join(h.waiting) or None]
        for h in found
    ]
    print_table(["NAME", "ID", "SENT", ">FILES", ">SIZE", "YET TO REACH"], rows, empty="Nothing was handed out.")


@examples('gpuyard classes withdraw "ML 101" lab1')
@click.command()
@class_argument
@click.argument("handout")
def withdraw(name: str, handout: str) -> None:
    """Send a hand-out to nobody else. Those who have it keep it."""
    hub().classes.withdraw(name, handout)
    say(f"{handout} is withdrawn.")


@examples(
    "gpuyard classes collect",
    'gpuyard classes collect "ML 101" "Lab 1" -o lab1.zip',
    'gpuyard classes collect "ML 101" "Lab 2" --due 23:59',
)
@click.command()
@optional_class_argument
@click.argument("title", metavar="[NAME]", required=False)
@click.option("--due", callback=_deadline, metavar="TIME", help="Such as 2027-01-18 23:59; by default now.")
@_output_option
@json_option
def collect(name: str | None, title: str | None, due: datetime | None, output: Path | None, as_json: bool) -> None:
    """Collect everyone's work into one zip, now or at a deadline."""
    if due and output:
        raise click.UsageError("With --due there is no zip yet; get it afterwards with `gpuyard classes download`.")
    if as_json and output == dashes.DASH:
        raise click.UsageError("The zip and the JSON cannot share standard output; name a file with --output.")
    api, class_ = class_named(name)
    collection = api.classes.collect(class_, title, due)
    with as_remarks(as_json):
        if due:
            say(f"The work is collected at {moment(due)}; after that, `gpuyard classes download` saves the zip.")
        else:
            collection = _download(api, class_, collection, output)
    if as_json:
        print_json(collection)


@examples('gpuyard classes collections "ML 101"')
@click.command()
@optional_class_argument
@json_option
def collections(name: str | None, as_json: bool) -> None:
    """List the collections and the deadlines."""
    api, class_ = class_named(name)
    found = api.classes.collections(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [[c.name, moment(c.due_at), c.state, _count(c), decimal(c.size_bytes)] for c in found]
    print_table(["NAME", "DUE", "STATE", ">STUDENTS", ">SIZE"], rows, empty="Nothing was collected.")


@examples("gpuyard classes download", 'gpuyard classes download "ML 101" "Lab 2" -o lab2.zip')
@click.command()
@optional_class_argument
@click.argument("collection", required=False)
@_output_option
def download(name: str | None, collection: str | None, output: Path | None) -> None:
    """Save a collection as a zip; by default the latest."""
    api, class_ = class_named(name)
    _download(api, class_, api.classes.collection(class_, collection), output)


@examples('gpuyard classes delete-collection "ML 101" "Lab 1"')
@click.command("delete-collection")
@class_argument
@click.argument("collection")
@yes_option
def delete_collection(name: str, collection: str, yes: bool) -> None:
    """Delete a collection from the hub, or call off its deadline."""
    api, class_ = class_named(name)
    found = api.classes.collection(class_, collection)
    if not (yes or found.state == "scheduled"):
        confirm(f"Delete {found.name}? The folders cannot be had again as they were at its deadline.")
    api.classes.delete_collection(class_, found)
    say(f"{found.name} is deleted.")


def _download(api: Client, class_: Class, collection: Collection, output: Path | None) -> Collection:
    def show(seen: Collection) -> None:
        draw("Collecting", sum(part.outcome != "pending" for part in seen.submissions), len(seen.submissions))

    stem = re.sub(r"[^\w.]+", "-", f"{class_.name} {collection.name}").strip("-.")
    output = output or Path(f"{stem.encode()[:_LONGEST_STEM_BYTES].decode(errors='ignore')}.zip")
    with dashes.to_write(output) as target:
        with students_bar("The hub goes on collecting; `gpuyard classes download` saves the zip.") as draw:
            got = api.classes.wait_until_collected(class_, collection, on_change=show)
        with transfer_bar("Saving") as draw_bytes:
            api.classes.download(class_, got, target, on_progress=draw_bytes)
    for part in got.submissions:
        if part.outcome != "collected":
            note(f"{part.username} is missing. {part.problem}")
        elif part.left_out_count:
            note(f"Of {part.username}, the zip lacks {counted(part.left_out_count, 'file')}; left-out.csv says why.")
    if output != dashes.DASH:
        say(f"Saved the work of {_count(got)} students in {output}.")
    return got


def _count(collection: Collection) -> str:
    return f"{sum(part.outcome == 'collected' for part in collection.submissions)} of {len(collection.submissions)}"


COMMANDS = (hand_out, handouts, withdraw, collect, collections, download, delete_collection)
