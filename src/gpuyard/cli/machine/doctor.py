"""`gpuyard doctor`."""

import asyncio
import json
import os
from pathlib import Path

import click
import msgspec
from platformdirs import user_data_path

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.doctor.disks import size_text
from gpuyard.agent.doctor.once import examine
from gpuyard.agent.edges import Edges
from gpuyard.agent.gpus.xids import RememberingSampler
from gpuyard.agent.host.local import LocalHost
from gpuyard.cli.flags import examples
from gpuyard.cli.terminal import waiting
from gpuyard.cli.text import printable
from gpuyard.protocol.link import Checkup

_SERVICE_DATA = Path("/var/lib/gpuyard-agent")
_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}
_INDENT = " " * 23
_USERS_SHOWN = 10


def _default_data() -> Path:
    return _SERVICE_DATA if _SERVICE_DATA.exists() else user_data_path("gpuyard") / "agent"


@examples("sudo gpuyard doctor")
@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings and the disks as JSON.")
@click.option(
    "--data",
    metavar="DIR",
    type=click.Path(path_type=Path, readable=False),
    default=_default_data,
    help="The agent's data folder.  [default: the service's, else your own]",
)
def doctor(as_json: bool, data: Path) -> None:
    """Check that this server can run GPU containers, and say how to mend it.

    It changes nothing and needs no hub. The exit status is 1 where it finds a fault.
    """
    host = LocalHost(in_shell=True)
    gpus = RememberingSampler(data, host.boot_id(), read_only=True)
    with waiting("Checking"):
        checkup = asyncio.run(examine(Edges(gpus=gpus, engine=DockerEngine(), host=host), data))
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins({"findings": checkup.findings, "disks": checkup.disks}), indent=2))
    else:
        _show(checkup)
    if any(finding.verdict == "fault" for finding in checkup.findings):
        raise SystemExit(1)


def _show(checkup: Checkup) -> None:
    for finding in checkup.findings:
        verdict = click.style(f"{finding.verdict:<8}", fg=_COLOURS[finding.verdict])
        click.echo(f"{verdict} {finding.check:<13} {printable(finding.detail)}")
        if finding.cure and finding.command:
            click.echo(f"{_INDENT}{printable(finding.cure)}")
            click.echo(f"{_INDENT}$ {click.style(printable(finding.command), bold=True)}")
    for disk in checkup.disks:
        if disk.users:
            click.echo(f"\nWhat fills {printable(disk.path)}:")
        for user in disk.users[:_USERS_SHOWN]:
            click.echo(
                printable(f"{size_text(user.size_bytes):>13}  {user.kind:<12} {user.owner or '-':<16} {user.name}")
            )
    if os.geteuid() != 0:
        click.echo("\nThis ran without root. To see what the agent's service sees, run it with sudo.", err=True)
