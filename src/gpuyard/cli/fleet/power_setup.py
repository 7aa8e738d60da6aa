"""`gpuyard power bmc` and `gpuyard power wake-on-lan`."""

from typing import Any

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option, password_stdin_option, plain_http_option, read_password
from gpuyard.cli.output import note, print_fields, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import Client, Server
from gpuyard.errors import GpuyardError

_server = click.argument("server")
_PORT = click.IntRange(1, 65535)


class NotWorking(GpuyardError):
    """A BMC is not set up, or failed its test."""


@examples("gpuyard power bmc show gpu-01", "gpuyard power bmc test gpu-01")
@click.group()
def bmc() -> None:
    """Set up, show, test and remove a server's BMC."""


@examples("gpuyard power bmc set gpu-01 --protocol redfish --host 192.0.2.21 --username operator")
@bmc.command("set")
@_server
@click.option("--protocol", type=click.Choice(["redfish", "ipmi"], case_sensitive=False), required=True)
@click.option("--host", required=True, help="The BMC's name or IP address.")
@click.option("--port", type=_PORT, metavar="PORT", help="By default 443 for Redfish and 623 for IPMI.")
@click.option("--username", required=True)
@click.option("--system", help="Which of a Redfish BMC's Systems is this server, where it has several.")
@click.option(
    "--certificate",
    "certificate_sha256",
    metavar="SHA256",
    help="Trust this certificate. By default, the first that it shows.",
)
@password_stdin_option
@click.option("--keep-password", is_flag=True, help="Keep the stored password. The address must stay the same.")
@click.option("--dry-run", is_flag=True, help="Only test them.")
@plain_http_option
def set_bmc(
    server: str, password_stdin: bool, keep_password: bool, dry_run: bool, plain_http: bool, **login: Any
) -> None:
    """Save a BMC's address and login, and test them. It asks for the password."""
    client = hub(plain_http)
    details = client.servers.get(server)
    login["password"] = None if keep_password else read_password(password_stdin)
    if dry_run:
        _test(client, details, **login)
        return
    client.power.set_bmc(details, **login)
    say(f"The BMC of {details.name} is saved.")
    _test(client, details)


@examples("gpuyard power bmc show gpu-01")
@bmc.command("show")
@_server
@json_option
def show_bmc(server: str, as_json: bool) -> None:
    """Show a BMC's address and user. The password is never shown."""
    stored = hub().power.setup(server).bmc
    if stored is None:
        raise NotWorking(f"{server} has no BMC set up.")
    if as_json:
        print_json(stored)
        return
    address = {"Protocol": stored.protocol, "Host": stored.host, "Port": str(stored.port), "Username": stored.username}
    print_fields({**address, "System": stored.system, "Certificate SHA-256": stored.certificate_sha256})


@examples("gpuyard power bmc test gpu-01")
@bmc.command("test")
@_server
def test_bmc(server: str) -> None:
    """Log in to a BMC and read the power state."""
    _test(hub(), server)


@examples("gpuyard power bmc remove gpu-01")
@bmc.command("remove")
@_server
def remove_bmc(server: str) -> None:
    """Forget a BMC and its password."""
    hub().power.remove_bmc(server)
    say(f"{server} has no BMC set up now.")


def _test(client: Client, server: Server | str, **login: Any) -> None:
    with waiting("Asking the BMC"):
        result = client.power.test_bmc(server, **login)
    if not result.ok:
        raise NotWorking(result.detail)
    say(result.detail)


@examples("gpuyard power wake-on-lan show gpu-01")
@click.group("wake-on-lan")
def wake_on_lan() -> None:
    """Set up, show and remove a server's Wake-on-LAN."""


@examples("gpuyard power wake-on-lan set gpu-01 --mac 02:00:5e:00:53:01 --address 192.0.2.255")
@wake_on_lan.command("set")
@_server
@click.option("--mac", required=True, help="The MAC address of the server's network card.")
@click.option("--address", required=True, help="The broadcast address of the server's network.")
@click.option("--port", type=_PORT, default=9, metavar="PORT", show_default=True)
def set_wake(server: str, mac: str, address: str, port: int) -> None:
    """Say where the magic packet goes. `show` suggests the values."""
    stored = hub().power.set_wake_on_lan(server, mac, address, port)
    say(f"To wake {server}, a packet for {stored.mac_address} goes to {stored.address}, port {stored.port}.")


@examples("gpuyard power wake-on-lan show gpu-01")
@wake_on_lan.command("show")
@_server
@json_option
def show_wake(server: str, as_json: bool) -> None:
    """Show the setting, and the server's network cards."""
    setup = hub().power.setup(server)
    if as_json:
        print_json(setup)
        return
    if stored := setup.wake_on_lan:
        say(f"A packet for {stored.mac_address} goes to {stored.address}, port {stored.port}.")
    else:
        note(f"{server} has no Wake-on-LAN set up.")
    rows = [[each.interface, each.mac_address, each.address] for each in setup.wake_suggestions]
    print_table(["NETWORK CARD", "MAC ADDRESS", "BROADCAST ADDRESS"], rows, "Its agent has reported no network card.")


@examples("gpuyard power wake-on-lan remove gpu-01")
@wake_on_lan.command("remove")
@_server
def remove_wake(server: str) -> None:
    """Stop waking a server by Wake-on-LAN."""
    hub().power.remove_wake_on_lan(server)
    say(f"{server} has no Wake-on-LAN set up now.")
