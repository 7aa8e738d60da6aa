"""`gpuyard hub`."""

import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import click
import uvloop

from gpuyard.cli.flags import examples
from gpuyard.cli.main import importing
from gpuyard.cli.programs.database_flag import database_flag
from gpuyard.cli.programs.hub_options import hub_flags, hub_options
from gpuyard.hub.address import Address
from gpuyard.hub.memory import sweep_memory
from gpuyard.hub.options import Options
from gpuyard.hub.state import AnotherLeads, Hub, open_hub
from gpuyard.hub.users.first_admin import ensure_first_admin
from gpuyard.shared.race import race

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@examples("gpuyard hub", "gpuyard hub --host 0.0.0.0 --data /var/lib/gpuyard")
@click.command()
@hub_flags
@database_flag
@click.option("--files", type=_FOLDER, metavar="DIR", help="For users' files, where a standby must see them too.")
@click.option("--init-only", is_flag=True, help="Make the data folder and the first admin, then exit.")
def hub(init_only: bool, **flags: Any) -> None:
    """Start the hub alone.

    The first user is `admin`. GPUYARD_ADMIN_PASSWORD sets the password; without it, one is made and shown once.
    """
    options = hub_options(**flags)
    if init_only:
        uvloop.run(_initialise(options))
    else:
        run_hub(options, announced)


def run_hub(options: Options, alongside: Callable[[Hub], AbstractAsyncContextManager[object]]) -> None:
    with importing():  # the routes take longer than all the rest, and `--init-only` needs none
        from gpuyard.hub.serve import serve

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(race(serve(options, alongside, click.echo), sweep_memory()))
    gc.freeze()  # or the interpreter searches a whole fleet for cycles on its way out


@asynccontextmanager
async def announced(hub: Hub) -> AsyncIterator[None]:
    password = await ensure_first_admin(hub.store, hub.address.options.admin_password)
    click.echo(f"gpuyard is running at {click.style(hub.address.for_others(), bold=True)}")
    _show_secrets(hub, password)
    yield


async def _initialise(options: Options) -> None:
    try:
        with open_hub(Address(options, options.port)) as hub:
            _show_secrets(hub, await ensure_first_admin(hub.store, options.admin_password))
    except AnotherLeads:
        click.echo("Another hub is active on that database, so this one will be its standby.")


def _show_secrets(hub: Hub, password: str | None) -> None:
    if password:
        click.echo(f"Sign in as admin with the password {click.style(password, bold=True)} (shown only this once).")
    if hub.authority:
        click.echo(f"Browsers warn of its certificate until they trust {hub.authority.ca_file}.")
        click.echo(f"That CA's SHA-256 fingerprint: {hub.authority.fingerprint}")
