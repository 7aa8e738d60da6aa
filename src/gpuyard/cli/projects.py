"""`gpuyard projects`."""

import click

from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, print_json, print_table, say
from gpuyard.client import NotFound


@click.group(cls=ListingGroup)
def projects() -> None:
    """List, add and change projects.

    \b
    Examples:
      gpuyard projects add vision student-01 student-02
      gpuyard projects change vision --add student-03 --remove student-01
    """


@projects.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List your projects; an admin sees all. This is the default."""
    found = hub().projects.list()
    if as_json:
        print_json(found)
        return
    rows = [[project.name, ", ".join(project.members) or None] for project in found]
    print_table(["NAME", "MEMBERS"], rows, empty="You are in no project.")


@projects.command()
@click.argument("name")
@click.argument("members", nargs=-1, metavar="[USERNAME...]")
def add(name: str, members: tuple[str, ...]) -> None:
    """Add a project, with its members."""
    project = hub().projects.create(name, members)
    say(f"Added {project.name}, with {counted(len(project.members), 'member')}.")


@projects.command()
@click.argument("project")
@click.option("--name", help="A new name.")
@click.option("--add", "added", multiple=True, metavar="USERNAME", help="Repeat it for more.")
@click.option("--remove", "removed", multiple=True, metavar="USERNAME", help="Repeat it for more.")
def change(project: str, name: str | None, added: tuple[str, ...], removed: tuple[str, ...]) -> None:
    """Rename a project, or add and remove members."""
    api = hub().projects
    found, leaving = api.get(project), {username.lower() for username in removed}
    if strangers := leaving.difference(found.members):
        raise NotFound(404, "member-not-found", f"{min(strangers)} is not in {found.name}.")
    found = api.change(found, name=name, members=sorted({*found.members, *added} - leaving))
    say(f"Changed {found.name}, which has {counted(len(found.members), 'member')}.")


@projects.command()
@click.argument("project")
@yes_option
def delete(project: str, yes: bool) -> None:
    """Delete a project. Its members lose its shared folders and images, and no file is deleted."""
    api = hub().projects
    found = api.get(project)
    if not yes:
        confirm(f"Delete {found.name}, which has {counted(len(found.members), 'member')}?")
    api.delete(found)
    say(f"{found.name} is deleted.")
