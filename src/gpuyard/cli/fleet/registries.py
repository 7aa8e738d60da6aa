"""`gpuyard registries`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import (
    ListingGroup,
    confirm,
    hub,
    json_option,
    password_stdin_option,
    plain_http_option,
    read_password,
    yes_option,
)
from gpuyard.cli.output import print_json, print_table, say, styled
from gpuyard.cli.terminal import waiting


@examples(
    "gpuyard registries add registry.example.org:5000 --username puller",
    "gpuyard registries add ghcr.io/vision-lab --username bot --project vision",
    "gpuyard registries test ghcr.io/vision-lab",
)
@click.group(cls=ListingGroup)
def registries() -> None:
    """Store the passwords of private image registries."""


@examples("gpuyard registries list --json")
@registries.command("list")
@json_option
def list_registries(as_json: bool) -> None:
    """List the registries. This is the default."""
    found = hub().registries.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["ADDRESS", "USERNAME", "PASSWORD", "PROJECT"],
        [
            [r.address, r.username, "stored" if r.has_password else styled("missing", "red"), r.project_name]
            for r in found
        ],
        empty="There are no registries; add one with `gpuyard registries add ADDRESS --username NAME`.",
    )


@examples(
    "gpuyard registries add registry.example.org:5000 -u puller",
    "gpuyard registries add ghcr.io/vision-lab -u bot --project vision --password-stdin < token.txt",
)
@registries.command()
@click.argument("address")
@click.option("--username", "-u", required=True, metavar="NAME")
@click.option("--project", metavar="PROJECT", help="Only its members may use images from this address.")
@password_stdin_option
@plain_http_option
def add(address: str, username: str, project: str | None, password_stdin: bool, plain_http: bool) -> None:
    """Add a registry. Its password or token is asked for."""
    added = hub(plain_http).registries.create(address, username, read_password(password_stdin), project=project)
    say(f"Added {added.address}. Try it with `gpuyard registries test {added.address}`.")


@examples("gpuyard registries change ghcr.io/vision-lab --password")
@registries.command()
@click.argument("registry")
@click.option("--address", metavar="ADDRESS", help="This forgets the password.")
@click.option("--username", "-u", metavar="NAME")
@click.option("--project", metavar="PROJECT", help='With "", it is open to everyone.')
@click.option("--password", "asks", is_flag=True, help="Ask for a new password.")
@password_stdin_option
@plain_http_option
def change(registry: str, asks: bool, password_stdin: bool, plain_http: bool, **fields: str | None) -> None:
    """Change a registry's address, username, password or project."""
    if not (asks or password_stdin) and set(fields.values()) == {None}:
        raise click.UsageError("Say what to change: --address, --username, --password or --project.")
    api = hub(plain_http).registries
    found = api.get(registry)
    changed = api.change(found, password=read_password(password_stdin) if asks or password_stdin else None, **fields)
    say(f"Changed {changed.address}." + ("" if changed.has_password else " It has no password; add --password."))


@examples("gpuyard registries test ghcr.io/vision-lab --server gpu-01")
@registries.command()
@click.argument("registry")
@click.option("--server", "-s", metavar="SERVER", help="Any that is online, by default.")
def test(registry: str, server: str | None) -> None:
    """Sign in through a server, as a pull does."""
    with waiting("Signing in"):
        server = hub().registries.test(registry, server)
    say(f"{server} signed in to {registry}.")


@examples("gpuyard registries delete ghcr.io/vision-lab")
@registries.command()
@click.argument("registry")
@yes_option
def delete(registry: str, yes: bool) -> None:
    """Delete a registry, and forget its password."""
    api = hub().registries
    found = api.get(registry)
    if not yes:
        confirm(f"Delete {found.address}? Its password is forgotten, and anyone may use the images that servers hold.")
    api.delete(found)
    say(f"Deleted {found.address}.")
