"""`gpuyard projects`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, print_json, print_table, say
from gpuyard.client import NotFound

_NONE = "none"


def _quota(ctx: click.Context, param: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, _NONE) else click.FloatRange(min=0)(text, param, ctx)


@examples(
    "gpuyard projects add vision student-01 student-02",
    "gpuyard projects change vision --add student-03 --remove student-01",
    "gpuyard projects change vision --quota-gpus 8",
    "gpuyard projects change vision --add-manager teacher1",
)
@click.group(cls=ListingGroup)
def projects() -> None:
    """List, add and change projects."""


@examples("gpuyard projects list --json")
@projects.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List your projects; an admin sees all. This is the default."""
    found = hub().projects.list()
    if as_json:
        print_json(found)
        return
    rows = [
        [
            each.name,
            None if each.quota_gpus is None else f"{each.quota_gpus:g}",
            ", ".join(each.managers) or None,
            ", ".join(each.members) or None,
        ]
        for each in found
    ]
    print_table(["NAME", ">GPU QUOTA", "MANAGERS", "MEMBERS"], rows, empty="You are in no project.")


@examples("gpuyard projects add vision student-01 student-02 --quota-gpus 8")
@projects.command()
@click.argument("name")
@click.argument("members", nargs=-1, metavar="[USER]...")
@click.option("--quota-gpus", type=float, metavar="N", help="The most GPUs that its work holds at once.")
@click.option("--manager", "managers", multiple=True, metavar="USER", help="Repeat it for more.")
def add(name: str, members: tuple[str, ...], quota_gpus: float | None, managers: tuple[str, ...]) -> None:
    """Add a project, with its members. A manager who adds one manages it."""
    project = hub().projects.create(name, members, managers=managers, quota_gpus=quota_gpus)
    say(f"Added {project.name}, with {counted(len(project.members), 'member')}.")


@examples(
    "gpuyard projects change vision --add student-03 --remove student-01",
    "gpuyard projects change vision --quota-gpus none",
)
@projects.command()
@click.argument("project")
@click.option("--name", help="A new name.")
@click.option("--add", "added", multiple=True, metavar="USER", help="Repeat it for more.")
@click.option("--remove", "removed", multiple=True, metavar="USER", help="Repeat it for more.")
@click.option("--add-manager", "promoted", multiple=True, metavar="USER", help="Repeat it for more.")
@click.option("--remove-manager", "demoted", multiple=True, metavar="USER", help="They stay a member.")
@click.option("--quota-gpus", "quota", callback=_quota, metavar="N", help=f"The most GPUs at once, or `{_NONE}`.")
def change(
    project: str,
    name: str | None,
    added: tuple[str, ...],
    removed: tuple[str, ...],
    promoted: tuple[str, ...],
    demoted: tuple[str, ...],
    quota: float | str | None,
) -> None:
    """Rename a project, set its quota, or add and remove members and managers."""
    api = hub().projects
    found, leaving = api.get(project), {username.lower() for username in removed}
    if strangers := leaving.difference(found.members):
        raise NotFound(404, "member-not-found", f"{min(strangers)} is not in {found.name}.")
    resigning = {username.lower() for username in demoted}
    if strangers := resigning.difference(found.managers):
        raise NotFound(404, "manager-not-found", f"{min(strangers)} does not manage {found.name}.")
    managers = sorted({*found.managers, *promoted} - leaving - resigning)
    if quota is not None:  # first, since a manager is refused it, and nothing should be half done
        api.set_quota(found, None if isinstance(quota, str) else quota)
    found = api.change(found, name=name, members=sorted({*found.members, *added} - leaving), managers=managers)
    say(f"Changed {found.name}, which has {counted(len(found.members), 'member')}.")


@examples("gpuyard projects delete vision")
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
