"""`gpuyard projects`."""

import click

from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, print_json, print_table, say
from gpuyard.client import NotFound

_NONE = "none"


def _quota(ctx: click.Context, param: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, _NONE) else click.FloatRange(min=0)(text, param, ctx)


@click.group(cls=ListingGroup)
def projects() -> None:
    """List, add and change projects.

    \b
    Examples:
      gpuyard projects add vision student-01 student-02
      gpuyard projects change vision --add student-03 --remove student-01
      gpuyard projects change vision --quota-gpus 8
    """


@projects.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List your projects; an admin sees all. This is the default."""
    found = hub().projects.list()
    if as_json:
        print_json(found)
        return
    rows = [
        [each.name, None if each.quota_gpus is None else f"{each.quota_gpus:g}", ", ".join(each.members) or None]
        for each in found
    ]
    print_table(["NAME", ">GPU QUOTA", "MEMBERS"], rows, empty="You are in no project.")


@projects.command()
@click.argument("name")
@click.argument("members", nargs=-1, metavar="[USERNAME...]")
@click.option("--quota-gpus", type=float, metavar="N", help="The most GPUs that its work holds at once.")
def add(name: str, members: tuple[str, ...], quota_gpus: float | None) -> None:
    """Add a project, with its members."""
    project = hub().projects.create(name, members, quota_gpus=quota_gpus)
    say(f"Added {project.name}, with {counted(len(project.members), 'member')}.")


@projects.command()
@click.argument("project")
@click.option("--name", help="A new name.")
@click.option("--add", "added", multiple=True, metavar="USERNAME", help="Repeat it for more.")
@click.option("--remove", "removed", multiple=True, metavar="USERNAME", help="Repeat it for more.")
@click.option("--quota-gpus", "quota", callback=_quota, metavar="N", help=f"The most GPUs at once, or `{_NONE}`.")
def change(
    project: str, name: str | None, added: tuple[str, ...], removed: tuple[str, ...], quota: float | str | None
) -> None:
    """Rename a project, set its quota, or add and remove members."""
    api = hub().projects
    found, leaving = api.get(project), {username.lower() for username in removed}
    if strangers := leaving.difference(found.members):
        raise NotFound(404, "member-not-found", f"{min(strangers)} is not in {found.name}.")
    found = api.change(found, name=name, members=sorted({*found.members, *added} - leaving))
    if quota is not None:
        api.set_quota(found, None if isinstance(quota, str) else quota)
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
