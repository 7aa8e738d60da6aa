"""`gpuyard service`: the hub or the agent under systemd."""

import contextlib
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.programs.gateway_flags import gateway_flags, hub_address, trusted_proxy_flag
from gpuyard.cli.programs.hub_flag import hub_flag
from gpuyard.cli.programs.storage_flags import pop_as_variables, storage_flags
from gpuyard.cli.text import printable
from gpuyard.service import ServiceError
from gpuyard.service.agent import AgentService
from gpuyard.service.hub import HubService
from gpuyard.service.unit import Unit
from gpuyard.shared.ports import GATEWAY_PORTS


class AbsolutePath(click.Path):
    """Links are kept, since a renewed certificate is a new file behind the same link."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(str(super().convert(value, param, ctx))).absolute()


FOLDER = AbsolutePath(file_okay=False, readable=False)
FILE = AbsolutePath(exists=True, dir_okay=False)
unit_dir_option = click.option(
    "--unit-dir", type=FOLDER, default="/etc/systemd/system", show_default=True, help="Where the unit is kept."
)
no_start_option = click.option("--no-start", is_flag=True, help="Write the unit, and do not call systemctl.")


@contextlib.contextmanager
def unit_of(program: str, folder: Path, use_systemctl: bool) -> Iterator[Unit]:
    try:
        yield Unit(f"gpuyard-{program}.service", folder, use_systemctl)
    except OSError as error:
        raise ServiceError(f"Cannot change {error.filename}: {error.strerror}.") from error


@examples("sudo gpuyard service install hub --host 0.0.0.0", "sudo gpuyard service uninstall agent")
@click.group()
def service() -> None:
    """Run the hub or the agent under systemd."""


@examples(
    "sudo gpuyard service install hub", "sudo gpuyard service install agent --hub https://hub.example:8470 --token JOIN"
)
@service.group()
def install() -> None:
    """Write a unit, start it, and have it start at boot. Run it again after an upgrade."""


@examples("sudo gpuyard service install hub --host 0.0.0.0 --url https://hub.example:8470")
@install.command()
@click.option("--data", type=FOLDER, default="/var/lib/gpuyard", show_default=True, help="The hub's data folder.")
@click.option("--files", type=FOLDER, help="For users' files, where a standby must see them too.")
@click.option("--user", default="gpuyard", show_default=True, help="The account to run as, created if missing.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 for all.")
@click.option("--port", type=click.IntRange(1, 65535), default=8470, show_default=True)
@click.option("--url", callback=hub_address, help="The address at which browsers and servers reach the hub.")
@click.option("--tls-cert", type=FILE, help="Your own certificate, in place of the hub's own authority.")
@click.option("--tls-key", type=FILE, help="That certificate's key.")
@click.option("--plain-http", is_flag=True, help="Serve without TLS, even off loopback.")
@click.option("--database", metavar="URL", envvar="GPUYARD_DATABASE", show_envvar=True, help="postgresql://…")
@trusted_proxy_flag
@gateway_flags
@unit_dir_option
@no_start_option
def hub(unit_dir: Path, no_start: bool, **options: Any) -> None:
    """Install the hub. The first time, this shows the admin's password."""
    if options["gateway_ports"] == GATEWAY_PORTS:
        del options["gateway_ports"]
    with unit_of("hub", unit_dir, not no_start) as unit:
        click.echo(printable(HubService(**options).install(unit)))


@examples(
    "sudo gpuyard service install agent --hub https://hub.example:8470 --token JOIN",
    "sudo gpuyard service install agent --allow-power",
)
@install.command()
@hub_flag("Not needed once joined.")
@click.option("--token", envvar="GPUYARD_JOIN_TOKEN", show_envvar=True, help="A join token. Not needed once joined.")
@click.option("--data", type=FOLDER, default="/var/lib/gpuyard-agent", show_default=True, help="The agent's folder.")
@click.option("--name", help="The name to join under.  [default: the host's name]")
@click.option("--plain-http", is_flag=True, help="Allow a hub that has no TLS, even off loopback.")
@click.option(
    "--allow-network",
    metavar="CIDR",
    type=IPv4Network,
    multiple=True,
    help="A private network that containers may reach. Repeat it for more.  [default: as installed before]",
)
@click.option(
    "--task-address",
    metavar="IPV4",
    type=IPv4Address,
    help="This server's address for tasks on several servers.  [default: as installed before]",
)
@click.option(
    "--allow-power/--no-allow-power",
    default=None,
    help="Let the hub shut this server down and reboot it.  [default: as installed before, else no]",
)
@storage_flags
@unit_dir_option
@no_start_option
def agent(unit_dir: Path, no_start: bool, **options: Any) -> None:
    """Join this server to a hub, and install its agent. DOCKER_HOST and proxy variables carry over.

    The flags for homes and paths stay as installed before, unless they are given.
    """
    storage = pop_as_variables(options)
    with unit_of("agent", unit_dir, not no_start) as unit:
        click.echo(printable(AgentService(storage=storage, **options).install(unit)))


@examples("sudo gpuyard service uninstall agent")
@service.command()
@click.argument("program", type=click.Choice(["hub", "agent"]))
@unit_dir_option
@click.option("--no-stop", is_flag=True, help="Delete the unit, and do not call systemctl.")
def uninstall(program: str, unit_dir: Path, no_stop: bool) -> None:
    """Stop a service and delete its unit. Its data and all containers stay."""
    with unit_of(program, unit_dir, not no_stop) as unit:
        click.echo(printable(unit.uninstall()))
