"""`gpuyard cp` and `gpuyard files`."""

import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import NamedTuple

import click
import msgspec
from rich.filesize import decimal

from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, moment, note, print_table, say
from gpuyard.cli.terminal import bars, transfer_columns, waiting
from gpuyard.client import CopyProgress, File
from gpuyard.client.files.records import shown

_REDRAW_S = 0.1
_KINDS = {"file": "-", "folder": "d", "link": "l"}


class Place(NamedTuple):
    container: str | None  # None: the home
    path: str


def place_of(text: str) -> Place | None:
    """None for a path on this machine. One with a colon in it is written from `.` or `/`, as for scp."""
    name, colon, path = text.partition(":")
    if not colon or text.startswith((".", "/")) or name.count("/") > 1:
        return None
    if path == "~" or path.startswith("~/"):
        path = path[1:].lstrip("/")
    return Place(None if name in ("", "home") else name, path)


def _far(text: str) -> Place:
    if (place := place_of(text)) is None:
        raise click.UsageError(f"Write {text} as CONTAINER:{text}, or as home:{text}.")
    return place


def _patterns(ctx: click.Context, param: click.Parameter, patterns: tuple[str, ...]) -> tuple[str, ...]:
    if any(each.startswith("/") or not PurePosixPath(each).parts for each in patterns):
        raise click.BadParameter("write a name or the end of a path, such as .git, '*.ckpt' or runs/old.")
    return patterns


@examples("gpuyard cp data.tar home:", "gpuyard cp src train:project --exclude .git", "gpuyard cp train:best.ckpt .")
@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.argument("target")
@click.option(
    "--exclude",
    multiple=True,
    callback=_patterns,
    metavar="PATTERN",
    help="Leave out what matches inside a folder, such as '*.ckpt'; repeat for several.",
)
@click.option("-r", "-R", "-a", "_recursive", is_flag=True, hidden=True)
def cp(sources: tuple[str, ...], target: str, exclude: tuple[str, ...], _recursive: bool) -> None:
    """Copy files and folders to or from a running container, or your home.

    The far side is CONTAINER:PATH, or home:PATH or :PATH for your home, which needs no container and no GPU. A
    relative PATH starts at the home. A copy that was cut goes on where it stopped.
    """
    froms, to = [place_of(source) for source in sources], place_of(target)
    fars = [place for place in froms if place]
    if to and fars:
        raise click.UsageError("One side must be on this machine; write a local name that has a colon as ./NAME.")
    if not to and (len(fars) < len(froms) or len({place.container for place in fars}) > 1):
        raise click.UsageError("Write the target, or else every source, as home:PATH or with the same CONTAINER:PATH.")

    def is_excluded(path: str) -> bool:
        return any(map(PurePosixPath(path).match, exclude))

    with _progress_bar() as draw:
        if to:
            done = hub().files.upload(sources, to.path, container=to.container, leave_out=is_excluded, on_progress=draw)
        else:
            paths = [place.path for place in fars]
            done = hub().files.download(
                paths, target, container=fars[0].container, leave_out=is_excluded, on_progress=draw
            )
    for name in done.skipped:
        note(f"Skipped {name}: it is a device, a pipe or a socket.")
    reused = f", of which {decimal(done.reused_bytes)} had already arrived" if done.reused_bytes else ""
    say(f"Copied {counted(done.done_files, 'file')}, {decimal(done.done_bytes)}{reused}.")


@contextmanager
def _progress_bar() -> Iterator[Callable[[CopyProgress], None] | None]:
    with bars(*transfer_columns()) as bar:
        task, drawn_s = bar.add_task("Listing", total=None), 0.0

        def draw(now: CopyProgress) -> None:
            nonlocal drawn_s
            if now.interruption or time.monotonic() > drawn_s + _REDRAW_S:
                drawn_s = time.monotonic()
                text = "Cut off; trying again" if now.interruption else f"{now.done_files:,}/{now.total_files:,} files"
                bar.update(task, description=text, completed=now.done_bytes, total=now.total_bytes)

        yield None if bar.disable else draw


@examples("gpuyard files ls", "gpuyard files ls train:/tmp", "gpuyard files mv home:run-7 home:best")
@click.group()
def files() -> None:
    """List, make, rename and delete files in a running container, or in your home.

    A place is CONTAINER:PATH, or home:PATH or :PATH. To copy, use `gpuyard cp`.
    """


@examples("gpuyard files ls", "gpuyard files ls train:/tmp")
@files.command()
@click.argument("place", default="home:")
@json_option
def ls(place: str, as_json: bool) -> None:
    """List a folder."""
    container, path = _far(place)
    found = hub().files.list(path, container=container)
    if as_json:
        click.echo(json.dumps([msgspec.structs.asdict(file) for file in found], indent=2))
    else:
        print_table(["MODE", ">SIZE", "MODIFIED", "NAME"], list(map(_row, found)), empty="The folder is empty.")


def _row(file: File) -> list[str | None]:
    name = file.name + ("/" if file.kind == "folder" else f" -> {file.link}" if file.link else "")
    modified = None
    with suppress(ValueError, OverflowError, OSError):
        modified = moment(datetime.fromtimestamp(file.modified_ns // 10**9, UTC))
    mode = _KINDS.get(file.kind, "?") + stat.filemode(file.mode)[1:]
    return [mode, decimal(file.size_bytes) if file.kind == "file" else None, modified, shown(os.fsencode(name))]


@examples("gpuyard files mkdir home:data/raw")
@files.command()
@click.argument("place")
def mkdir(place: str) -> None:
    """Make a folder, with its parents."""
    container, path = _far(place)
    hub().files.make_folder(path, container=container)


@examples("gpuyard files mv home:run-7 home:best")
@files.command()
@click.argument("place")
@click.argument("target")
def mv(place: str, target: str) -> None:
    """Rename a file or a folder, or move it into a folder. Nothing is replaced."""
    old, new = _far(place), _far(target)
    if old.container != new.container:
        raise click.UsageError("Both paths must be in the same container, or both in the home.")
    hub().files.move(old.path, new.path, container=old.container)


@examples("gpuyard files rm train:core", "gpuyard files rm -r home:run-7")
@files.command()
@click.argument("places", nargs=-1, required=True, metavar="PLACE...")
@click.option("--recursive", "-r", is_flag=True, help="Delete folders too, with all that is in them.")
@yes_option
def rm(places: tuple[str, ...], recursive: bool, yes: bool) -> None:
    """Delete files for good."""
    doomed, client = list(map(_far, places)), hub()
    if recursive and not yes:
        confirm(f"Delete {', '.join(places)} for good, with all that is inside?")
    for container, path in doomed:
        with waiting(f"Deleting {path}"):
            client.files.delete(path, container=container, recursive=recursive)
