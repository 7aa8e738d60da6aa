"""The commands of `gpuyard servers` for checks, maintenance and drills."""

from typing import get_args

import click

from gpuyard.cli.durations import duration_s
from gpuyard.cli.flags import examples
from gpuyard.cli.fleet.health_text import maintenance_line, part_label, print_checkup
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import counted, note, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import Server
from gpuyard.protocol.drills import CUT_NETWORK_S, GpuDrill, ServerDrill

_server = click.argument("server")
_gpu = click.option("--gpu", metavar="GPU", help="Only this GPU: its number, from 1, or its UUID.")
_note = click.option("--note", "text", metavar="TEXT", help="Why, for everyone to see.")


@examples("gpuyard servers checks gpu-01 --again")
@click.command()
@_server
@click.option("--again", is_flag=True, help="Run the checks now, in place of showing the last findings.")
@json_option
def checks(server: str, again: bool, as_json: bool) -> None:
    """Show the doctor's findings and the disks. Exits with 1 at a fault."""
    client = hub()
    details = client.servers.get(server)
    with waiting(f"Checking {details.name}"):
        checkup = client.upkeep.checkup(details, again=again)
    (print_json if as_json else print_checkup)(checkup)
    if details.status != "online":
        note(f"{details.name} is offline; these are its last findings.")
    if faults := sum(finding.verdict == "fault" for finding in checkup.findings):
        note(f"{details.name} has {counted(faults, 'fault')}.")
        raise click.exceptions.Exit(1)


@examples("gpuyard servers cordon gpu-01", 'gpuyard servers cordon gpu-01 --gpu 3 --note "Its fan rattles"')
@click.command()
@_server
@_gpu
@_note
def cordon(server: str, gpu: str | None, text: str | None) -> None:
    """Keep new work off a server or a GPU. What runs goes on."""
    _tell(hub().upkeep.cordon(server, gpu=gpu, note=text), gpu)


@examples('gpuyard servers drain gpu-01 --stop-after 4h --note "New fans on Friday"')
@click.command()
@_server
@_gpu
@_note
@click.option(
    "--stop-after", "grace_s", callback=duration_s, metavar="TIME", help="Stop what still runs then: 0, 30m, 12h."
)
@yes_option
def drain(server: str, gpu: str | None, text: str | None, grace_s: int | None, yes: bool) -> None:
    """Cordon it, and ask the owners of its containers and tasks to leave."""
    client = hub()
    details = client.servers.get(server)
    names = [f"{each.owner}/{each.name}" for each in client.upkeep.work(details, gpu=gpu)]
    if names and grace_s is not None and not yes:
        note(f"This stops {', '.join(names)}; a container keeps its files.")
        confirm(f"Drain {_label(details, gpu)}, and stop that work?")
    _tell(client.upkeep.drain(details, gpu=gpu, note=text, grace_s=grace_s), gpu)
    if names and grace_s is None:
        note(f"The drain waits for {', '.join(names)}.")


@examples("gpuyard servers open gpu-01", "gpuyard servers open gpu-01 --gpu 3")
@click.command("open")
@_server
@_gpu
def reopen(server: str, gpu: str | None) -> None:
    """End a cordon or a drain, and remove its note."""
    details = hub().upkeep.open(server, gpu=gpu)
    _tell(details, gpu)
    if details.closed:
        note(f"{details.closed} It still takes no new work.")


@examples('gpuyard servers note gpu-01 "In rack 4"')
@click.command("note")
@_server
@click.argument("text")
@_gpu
def set_note(server: str, text: str, gpu: str | None) -> None:
    """Set the note that everyone sees. An empty TEXT removes it."""
    _tell(hub().upkeep.set_note(server, text, gpu=gpu), gpu)


@examples("gpuyard servers forget-gpu gpu-01 8")
@click.command("forget-gpu")
@_server
@click.argument("gpu")
@yes_option
def forget_gpu(server: str, gpu: str, yes: bool) -> None:
    """Remove the row of a GPU that was taken out."""
    client = hub()
    details = client.servers.get(server)
    label = _label(details, gpu)
    if not yes:
        confirm(f"Forget {label}?")
    client.upkeep.forget_gpu(details, details.gpu(gpu))
    say(f"{label} is forgotten.")


@examples("gpuyard servers inject sim-001 lost-gpu --gpu 2", "gpuyard servers inject sim-001 --end")
@click.command()
@_server
@click.argument(
    "fault", required=False, metavar="[FAULT]", type=click.Choice([*get_args(GpuDrill), *get_args(ServerDrill)])
)
@click.option("--gpu", metavar="GPU", help="The GPU to strike: its number, from 1, or its UUID.  [default: 1]")
@click.option("--end", is_flag=True, help="End the fault or, with no FAULT, all of them.")
@json_option
def inject(server: str, fault: str | None, gpu: str | None, end: bool, as_json: bool) -> None:
    """Inject a fault into a simulated server, or list those under way.

    \b
    Faults of a GPU:     lost-gpu, hang, xid-79, ecc, program-xid, heat
    Faults of a server:  full-disk, driver-mismatch, cut-network
    """
    if gpu is not None and fault in get_args(ServerDrill):
        raise click.UsageError(f"{fault} strikes the whole server, so it takes no --gpu.")
    if as_json and (fault or end):
        raise click.UsageError("--json is for the list of faults, so it goes with no FAULT and no --end.")
    client = hub()
    details = client.servers.get(server)
    if fault and not end:
        gpu = (gpu or "1") if fault in get_args(GpuDrill) else None
        client.upkeep.inject(details, fault, gpu=gpu)
        ending = f" It ends by itself after {CUT_NETWORK_S} s." * (fault == "cut-network")
        say(f"Began {fault} on {_label(details, gpu)}.{ending}")
        return
    uuid = gpu and details.gpu(gpu).uuid
    drills = [
        drill
        for drill in client.upkeep.checkup(details).drills or ()
        if fault in (None, drill.fault) and uuid in (None, drill.gpu_uuid)
    ]
    if as_json:
        print_json(drills)
        return
    if not (end and drills):
        rows = [[drill.fault, _label(details, drill.gpu_uuid)] for drill in drills]
        print_table(
            ["FAULT", "ON"], rows, empty=f"No {'such ' * bool(fault or gpu)}fault is injected into {details.name}."
        )
        return
    for drill in drills:
        client.upkeep.inject(details, drill.fault, gpu=drill.gpu_uuid, active=False)
        say(f"Ended {drill.fault} on {_label(details, drill.gpu_uuid)}.")


def _label(server: Server, gpu: str | None) -> str:
    return part_label(server, None if gpu is None else server.gpu(gpu))


def _tell(server: Server, gpu: str | None) -> None:
    say(maintenance_line(_label(server, gpu), (server if gpu is None else server.gpu(gpu)).maintenance))


COMMANDS = (checks, cordon, drain, reopen, set_note, forget_gpu, inject)
