"""`gpuyard up`: a hub, with this machine's agent or a simulated fleet as its child."""

import asyncio
import ctypes
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from gpuyard.cli.browser import open_in_browser
from gpuyard.cli.flags import examples
from gpuyard.cli.programs.hub import announced, run_hub
from gpuyard.cli.programs.hub_options import hub_flags, hub_options
from gpuyard.cli.programs.storage_flags import pop_as_variables, storage_flags
from gpuyard.hub.local_access import admin_token, join_token
from gpuyard.hub.state import Hub
from gpuyard.protocol.link import REFUSED_EXIT_STATUS

DEMO_SERVERS_AT_MOST = 100
CHILD_STOP_S = 5
CHILD_RESTART_S = 5
_PR_SET_PDEATHSIG = 1


@examples("gpuyard up --demo", "gpuyard up --host 0.0.0.0")
@click.command()
@click.option("--demo", is_flag=True, help="A simulated fleet, in a data folder of its own. Needs no GPU or Docker.")
@hub_flags
@storage_flags
def up(demo: bool, data: Path | None, **flags: Any) -> None:
    """Start a hub and this machine's agent, or a demo."""
    with_agent = partial(_with_agent, pop_as_variables(flags))
    with ExitStack() as stack:
        if demo:
            data = data / "demo" if data else Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuyard-")))
        run_hub(hub_options(data, **flags), _with_demo if demo else with_agent)


@asynccontextmanager
async def _with_agent(env: dict[str, str], hub: Hub) -> AsyncIterator[None]:
    async with announced(hub), _child(hub, "agent", [], servers=1, env=env):
        yield


@asynccontextmanager
async def _with_demo(hub: Hub) -> AsyncIterator[None]:
    from gpuyard.sim.demo.past import with_a_past

    async with announced(hub), with_a_past(hub):
        env = {"GPUYARD_TOKEN": await admin_token(hub)}  # not the link's, which ends when the visitor signs out
        env |= {"GPUYARD_CA_FILE": str(hub.authority.ca_file)} if hub.authority else {}
        link = f"{hub.address.for_others()}/#token={await admin_token(hub)}"
        click.echo(f"Every server in this demo is simulated. This link signs you in:\n  {link}")
        async with _child(hub, "sim", ["--demo"], servers=DEMO_SERVERS_AT_MOST, env=env):
            if sys.stdout.isatty():
                asyncio.get_running_loop().run_in_executor(None, open_in_browser, link)
            yield


@asynccontextmanager
async def _child(hub: Hub, command: str, flags: list[str], servers: int, env: dict[str, str]) -> AsyncIterator[None]:
    options = hub.address.options
    # The admin's certificate names the public address, not loopback.
    url = hub.address.for_others() if options.tls_cert else hub.address.local_url
    flags = [*flags, "--hub", url, "--data", str(options.data / command), *["--plain-http"] * options.plain_http]
    inherited = {name: value for name, value in os.environ.items() if name != "GPUYARD_ADMIN_PASSWORD"}
    environment = inherited | env | {"GPUYARD_JOIN_TOKEN": await join_token(hub, servers)}
    supervisor = asyncio.create_task(
        _keep_running([sys.executable, "-P", "-m", "gpuyard", command, *flags], environment)
    )
    try:
        yield
    finally:
        supervisor.cancel()
        await asyncio.gather(supervisor, return_exceptions=True)


async def _keep_running(argv: list[str], environment: dict[str, str]) -> None:
    die_with_us = (
        partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM) if sys.platform == "linux" else None
    )
    while True:
        child = await asyncio.create_subprocess_exec(*argv, env=environment, preexec_fn=die_with_us)
        try:
            if await child.wait() == REFUSED_EXIT_STATUS:
                return
        finally:
            with suppress(ProcessLookupError, TimeoutError):
                child.terminate()
                async with asyncio.timeout(CHILD_STOP_S):
                    await child.wait()
        await asyncio.sleep(CHILD_RESTART_S)
