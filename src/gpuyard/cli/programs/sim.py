"""`gpuyard sim`."""

import contextlib
import logging
import tempfile
from functools import partial
from pathlib import Path

import click

from gpuyard.agent.settings import Settings
from gpuyard.cli.flags import examples
from gpuyard.cli.programs.hub_flag import hub_flag
from gpuyard.protocol.link import MAX_GPUS
from gpuyard.sim.blueprint import idle_fleet, lively_fleet
from gpuyard.sim.fleet import Fleet, with_disks
from gpuyard.sim.process import SayOnce, allow_open_files, run_until_signalled

MAX_SERVERS = 10_000


@examples("gpuyard servers add --uses 20", "gpuyard sim --hub http://127.0.0.1:8470 --token JOIN --servers 20")
@click.command()
@hub_flag(required=True)
@click.option("--token", envvar="GPUYARD_JOIN_TOKEN", show_envvar=True, metavar="JOIN", help="A join token for N uses.")
@click.option("--servers", type=click.IntRange(1, MAX_SERVERS), default=1, metavar="N", help="How many servers.")
@click.option(
    "--gpus", type=click.IntRange(0, MAX_GPUS), default=8, show_default=True, metavar="N", help="GPUs in each."
)
@click.option("--idle", is_flag=True, help="Identical healthy servers, with no outside work and every image present.")
@click.option("--seed", type=int, default=0, help="Another seed gives another mix of boards and outside work.")
@click.option("--data", type=click.Path(path_type=Path), metavar="DIR", help="Keep the servers here, to restart them.")
@click.option("--plain-http", is_flag=True, help="Allow an http:// hub on another machine.")
@click.option("--shared-homes", is_flag=True, help="The servers share one disk for homes, so no home ties work to one.")
@click.option("--demo", is_flag=True, hidden=True)
def sim(
    hub: str,
    token: str | None,
    servers: int,
    gpus: int,
    idle: bool,
    seed: int,
    data: Path | None,
    plain_http: bool,
    shared_homes: bool,
    demo: bool,
) -> None:
    """Join simulated servers to a hub, until Ctrl+C. They need no GPU, Docker or root."""
    # The demo shares its terminal with its hub, whose end is no news there.
    logging.basicConfig(level=logging.ERROR if demo else logging.WARNING, format="%(message)s")
    logging.getLogger("gpuyard.agent").addFilter(SayOnce())
    with contextlib.ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuyard-sim-")))
        settings = Settings(data=data, hub=hub, token=token, plain_http=plain_http)
        settings = with_disks(settings, shared_homes)
        if demo:
            from gpuyard.client import Client
            from gpuyard.sim.demo.life import bring_to_life
            from gpuyard.sim.demo.servers import BLUEPRINTS, OFF_S

            admin = stack.enter_context(Client(hub, plain_http=plain_http))
            run_until_signalled(Fleet(BLUEPRINTS, settings, OFF_S), partial(bring_to_life, admin=admin))
        else:
            allow_open_files(servers)
            blueprints = idle_fleet(servers, gpus) if idle else lively_fleet(servers, gpus, seed)
            run_until_signalled(Fleet(blueprints, settings), _announce)


async def _announce(fleet: Fleet) -> None:
    count = len(fleet.server_ids)
    click.echo(
        f"{count} simulated {'server is' if count == 1 else 'servers are'} connected. Ctrl+C stops the simulator."
    )
