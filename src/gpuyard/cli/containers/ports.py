"""`gpuyard open` and `gpuyard ports`."""

import click

from gpuyard.cli.browser import open_in_browser
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, note, print_json, print_table, say, state
from gpuyard.client import Port

_PORT = click.IntRange(1, 65535)
_port_argument = click.argument("port", type=_PORT, required=False)
_user_option = click.option("--user", "-u", "users", multiple=True, metavar="USER", help="Repeat it for several.")
_project_option = click.option("--project", "projects", multiple=True, metavar="PROJECT", help="All of its members.")


@examples("gpuyard open notebook", "gpuyard open train 6006")
@click.command("open")
@click.argument("container")
@_port_argument
@click.option("--ticket", is_flag=True, help="Print an address that needs no sign-in, and works once within a minute.")
@click.option("--path", default="", metavar="PATH", help="A page of the app, such as lab/tree/train.ipynb.")
def open(container: str, port: int | None, ticket: bool, path: str) -> None:
    """Open a container's app, or another of its ports, in your browser. With no browser here, print its link."""
    api = hub().ports
    url = api.ticket(container, port, path=path)
    if ticket:
        say(url)
    elif not open_in_browser(url):
        note("There is no browser here; follow this link in yours.")
        say(api.link(container, port) + path)


@examples("gpuyard ports list train", "gpuyard ports share train 6006 --user student-02")
@click.group()
def ports() -> None:
    """List, set up and share the ports of containers. With no PORT, it is that of the template's app."""


@examples("gpuyard ports list train")
@ports.command("list")
@click.argument("container")
@json_option
def list_ports(container: str, as_json: bool) -> None:
    """List a container's app, and the ports that were set up or shared."""
    found = hub().ports.list(container)
    if as_json:
        return print_json(found)
    rows: list[list[Cell]] = [
        [port.port, port.name, "kept" if port.keep_prefix else "stripped", _whom(port), port.link] for port in found
    ]
    empty = "No port is set up. `gpuyard open NAME PORT` opens any."
    return print_table([">PORT", "APP", "PREFIX", "SHARED WITH", "LINK"], rows, empty=empty)


@examples("gpuyard ports shared")
@ports.command()
@json_option
def shared(as_json: bool) -> None:
    """List what others share with you."""
    found = hub().ports.shared_with_me()
    if as_json:
        return print_json(found)
    rows: list[list[Cell]] = [
        [f"{p.owner}/{p.container_name}", p.port, p.name, state("running" if p.running else "not running"), p.link]
        for p in found
    ]
    return print_table(["CONTAINER", ">PORT", "APP", "STATE", "LINK"], rows, empty="Nothing is shared with you.")


@examples("gpuyard ports share notebook --user student-02", "gpuyard ports share train 6006 --project vision")
@ports.command()
@click.argument("container")
@_port_argument
@_user_option
@_project_option
@yes_option
def share(container: str, port: int | None, users: tuple[str, ...], projects: tuple[str, ...], yes: bool) -> None:
    """Let other people open one port."""
    if not (users or projects):
        raise click.UsageError("Say with whom: --user or --project.")
    if not yes:
        confirm("In a notebook or an editor they can run code as its owner, and change the owner's files. Share it?")
    done = hub().ports.share(container, port, users=users, projects=projects)
    say(f"Port {done.port} is shared with {_whom(done)}, at {done.link}")


@examples("gpuyard ports unshare notebook", "gpuyard ports unshare train 6006 --project vision")
@ports.command()
@click.argument("container")
@_port_argument
@_user_option
@_project_option
def unshare(container: str, port: int | None, users: tuple[str, ...], projects: tuple[str, ...]) -> None:
    """Withdraw a port from these people or, where none is named, from everyone."""
    done = hub().ports.unshare(container, port, users=users, projects=projects)
    say(f"Port {done.port} is shared with {_whom(done) or 'nobody'}.")


@examples("gpuyard ports set train 8888 --keep-prefix")
@ports.command("set")
@click.argument("container")
@click.argument("port", type=_PORT)
@click.option("--keep-prefix", is_flag=True, help="The app answers under its base path, as Jupyter does.")
def set_up(container: str, port: int, keep_prefix: bool) -> None:
    """Add a port to the container's list, and choose whether its app sees the base path."""
    done = hub().ports.set_up(container, port, keep_prefix=keep_prefix)
    say(f"The app on port {port} must answer under {done.base_path if keep_prefix else '/'}")


@examples("gpuyard ports remove train 6006")
@ports.command()
@click.argument("container")
@click.argument("port", type=_PORT)
def remove(container: str, port: int) -> None:
    """Withdraw a port's shares, and forget how it was set up."""
    hub().ports.remove(container, port)
    say(f"Removed port {port}.")


def _whom(port: Port) -> str | None:
    return ", ".join([*port.users, *(f"project {project.name}" for project in port.projects)]) or None
