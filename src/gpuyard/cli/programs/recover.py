"""`gpuyard recover-admin`."""

import asyncio
import secrets
from pathlib import Path

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.programs.database_flag import database_flag
from gpuyard.cli.programs.hub_options import hub_options
from gpuyard.hub.auth import recovery


@examples("sudo gpuyard recover-admin --data /var/lib/gpuyard")
@click.command("recover-admin")
@click.argument("username", required=False)
@click.option("--data", type=click.Path(path_type=Path), metavar="DIR", help="[default: ~/.local/share/gpuyard/hub]")
@database_flag
def recover_admin(username: str | None, data: Path | None, database: str | None) -> None:
    """On the hub's machine: give an admin, by default the first, a new password. The hub may be running.

    It also turns off their two-step sign-in, and deletes their tokens and SSH keys.
    """
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    name = asyncio.run(recovery.recover_admin(hub_options(data).data, database, username, password))
    click.echo(f"Sign in as {name} with the password {click.style(password, bold=True)} (shown only this once).")
