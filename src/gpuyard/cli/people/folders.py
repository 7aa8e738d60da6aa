"""`gpuyard folders`."""

from typing import Any

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, hub, json_option
from gpuyard.cli.output import note, print_json, print_table, say
from gpuyard.client import Folder


@examples(
    "gpuyard folders add imagenet /data/imagenet",
    "gpuyard folders add results /data/vision --project vision --writable",
)
@click.group(cls=ListingGroup)
def folders() -> None:
    """List, add and delete shared folders and data sets. Work gets a change at its next start."""


@examples("gpuyard folders list --json")
@folders.command("list")
@json_option
def list_folders(as_json: bool) -> None:
    """List those that your work can get; an admin sees all. This is the default."""
    found = hub().folders.list()
    if as_json:
        print_json(found)
        return
    rows = [[f.name, f.mounted_at, _access(f), f.project_name or "everyone", f.server_count, f.path] for f in found]
    print_table(["NAME", "IN CONTAINERS", "ACCESS", "FOR", ">SERVERS", "PATH"], rows, "There are no shared folders.")
    for folder in found:
        _note_lacks(folder)


@examples(
    "gpuyard folders add imagenet /data/imagenet",
    "gpuyard folders add results /data/vision --project vision --writable",
)
@folders.command()
@click.argument("name")
@click.argument("path")
@click.option("--project", metavar="PROJECT", help="Only for this project's work.  [default: everyone's]")
@click.option("--writable", is_flag=True, help="By default it is read-only.")
def add(name: str, path: str, project: str | None, writable: bool) -> None:
    """Share the servers' folder PATH. Work that gets it runs only on servers that have it."""
    _say_saved(hub().folders.create(name, path, read_only=not writable, project=project))


@examples("gpuyard folders change vision/results --read-only")
@folders.command()
@click.argument("folder")
@click.option("--name")
@click.option("--path")
@click.option("--read-only/--writable", default=None)
@click.option("--project", metavar="PROJECT", help='With "", it is for everyone.')
def change(folder: str, **changes: Any) -> None:
    """Change a shared folder. FOLDER is a name, PROJECT/NAME or an id."""
    _say_saved(hub().folders.change(folder, **changes))


@examples("gpuyard folders delete imagenet")
@folders.command()
@click.argument("folder")
def delete(folder: str) -> None:
    """Stop sharing a folder. No file is deleted."""
    api = hub().folders
    api.delete(found := api.get(folder))
    say(f"{found.name} is no longer shared. Running containers keep it until they stop.")


def _access(folder: Folder) -> str:
    return "read-only" if folder.read_only else "writable"


def _say_saved(folder: Folder) -> None:
    say(f"{folder.path} is at {folder.mounted_at}, {_access(folder)}, for {folder.project_name or 'everyone'}.")
    _note_lacks(folder)


def _note_lacks(folder: Folder) -> None:
    for lack in folder.lacking:
        note(f"{lack.server_name} does not have {folder.name}. {lack.reason}")
