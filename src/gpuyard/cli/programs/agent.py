"""`gpuyard agent`."""

import asyncio
import logging
import os
import signal
from collections.abc import Coroutine
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

import click

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.edges import Edges
from gpuyard.agent.files.workers import Workers
from gpuyard.agent.gangs.vxlan import Vxlan
from gpuyard.agent.gpus.xids import RememberingSampler
from gpuyard.agent.host.local import LocalHost, PowerCommands
from gpuyard.agent.link.dialler import AgentRefused
from gpuyard.agent.link.membership import hub_addresses
from gpuyard.agent.pool_watcher import watch
from gpuyard.agent.run import join, run_agent
from gpuyard.agent.settings import Settings
from gpuyard.cli.flags import examples
from gpuyard.cli.programs.hub_flag import hub_flag
from gpuyard.cli.programs.storage_flags import storage_flags
from gpuyard.cli.text import printable
from gpuyard.gpu.sampler import SamplerProcess
from gpuyard.protocol.link import REFUSED_EXIT_STATUS
from gpuyard.shared.tuning import allow_many_files, reuse_large_buffers

_SYSTEM_POWER = PowerCommands(off=("shutdown", "-h", "now"), reboot=("shutdown", "-r", "now"))


class _PrintableFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(record.message)


def _default_data() -> Path:
    from platformdirs import user_data_path

    return user_data_path("gpuyard") / "agent"


@examples(
    "gpuyard agent --hub https://hub.example:8470 --token JOIN",
    "gpuyard agent --data /var/lib/gpuyard-agent --allow-power",
)
@click.command()
@hub_flag("Needed to join, or when they have changed.")
@click.option("--token", metavar="JOIN", envvar="GPUYARD_JOIN_TOKEN", show_envvar=True, help="Needed only to join.")
@click.option("--data", metavar="DIR", type=click.Path(path_type=Path), default=_default_data, help="The data folder.")
@click.option("--name", help="The name to join with.  [default: the host's]")
@click.option("--plain-http", is_flag=True, help="Allow an http:// hub that is not on this machine.")
@click.option(
    "--allow-network",
    metavar="CIDR",
    type=IPv4Network,
    multiple=True,
    envvar="GPUYARD_ALLOW_NETWORK",
    show_envvar=True,
    help="A private network that containers may reach. Repeat it for more.",
)
@click.option(
    "--task-address",
    metavar="IPV4",
    type=IPv4Address,
    envvar="GPUYARD_TASK_ADDRESS",
    show_envvar=True,
    help="This server's address for tasks on several servers.  [default: that of its link to the hub]",
)
@storage_flags
@click.option("--allow-power", is_flag=True, help="Let the hub shut this server down and reboot it.")
@click.option("--join-only", is_flag=True, help="Join, then exit.")
@click.option("--watch-pool", metavar="ID", help="Only report the GPUs, as a node of this Kubernetes pool.")
@click.option("--token-file", metavar="PATH", type=click.Path(path_type=Path), help="The token of a watcher's pod.")
def agent(
    hub: str | None,
    token: str | None,
    data: Path,
    name: str | None,
    plain_http: bool,
    allow_network: tuple[IPv4Network, ...],
    task_address: IPv4Address | None,
    allow_power: bool,
    join_only: bool,
    watch_pool: str | None,
    token_file: Path | None,
    **storage: Any,
) -> None:
    """Join this server to a hub, report to it, and run its containers.

    Docker is found through DOCKER_HOST. Stopping the agent disturbs no container.
    """
    os.environ.pop("GPUYARD_JOIN_TOKEN", None)  # no child process needs it
    if (watch_pool or token_file) and (not (watch_pool and token_file and hub) or token or allow_power or join_only):
        raise click.UsageError("A watcher takes --watch-pool, --token-file and --hub, and none to join or for power.")
    settings = Settings(data=data, hub=hub, token=token, name=name, plain_http=plain_http, **storage)
    host = LocalHost(allow_network, _SYSTEM_POWER if allow_power else None)
    if join_only:
        membership = asyncio.run(join(settings, host))
        click.echo(printable(f"Joined the hub at {','.join(membership.hubs)}."))
        return
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    allow_many_files()
    reuse_large_buffers()
    try:
        if hub and watch_pool and token_file:
            hubs, ca_pem = hub_addresses(hub, plain_http=plain_http), os.environ.get("GPUYARD_HUB_CA") or None
            asyncio.run(_until_signalled(watch(hubs, ca_pem, watch_pool, token_file, SamplerProcess(), host)))
        else:
            asyncio.run(_until_signalled(_serve(settings, host, Vxlan(host, task_address))))
    except AgentRefused as error:
        click.echo(printable(str(error)), err=True)
        raise SystemExit(REFUSED_EXIT_STATUS) from error


async def _serve(settings: Settings, host: LocalHost, overlay: Vxlan) -> None:
    gpus = RememberingSampler(settings.data, host.boot_id())
    engine = DockerEngine()
    edges = Edges(gpus=gpus, engine=engine, host=host, files=Workers(engine.pid), overlay=overlay)
    await run_agent(settings, edges)


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    running = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
