"""`gpuyard containers`."""

import shlex
from typing import Any

import click

from gpuyard.cli.containers.load import print_load
from gpuyard.cli.containers.sizes import given, gpus_asked, part_asked, size_flags
from gpuyard.cli.containers.starting import await_start, outcome, print_log
from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import age, image_size, moment, note, print_fields, print_json, print_table, say, size, state
from gpuyard.cli.terminal import counting
from gpuyard.client import Client, Container, ContainerFailed
from gpuyard.client.containers import MAX_LOG_LINES
from gpuyard.shared.quantities import span_text

_names = click.argument("names", nargs=-1, required=True, metavar="CONTAINER...")
_name = click.argument("name", metavar="CONTAINER")


@examples("gpuyard containers", "gpuyard containers logs -f train", "gpuyard containers stop train student-01/thesis")
@click.group(cls=ListingGroup)
def containers() -> None:
    """List, stop, start and delete containers, and read their logs.

    CONTAINER is a name, OWNER/NAME or an id.
    """


@examples("gpuyard containers list --json")
@containers.command("list")
@json_option
def list_containers(as_json: bool) -> None:
    """List your containers; an admin sees everyone's. This is the default."""
    found = hub().containers.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "OWNER", "STATE", ">GPUS", "SERVER", "IMAGE", "CREATED"],
        [
            [c.name, c.owner, state(_state(c)), part_asked(c) or c.gpus, c.server_name, c.image, age(c.created_at)]
            for c in found
        ],
        empty="There are no containers; start one with `gpuyard run IMAGE`.",
    )
    if simulated := sum(container.simulated for container in found):
        note(f"Simulated: {simulated} of {len(found)}.")


@examples("gpuyard containers show train")
@containers.command()
@_name
@json_option
def show(name: str, as_json: bool) -> None:
    """Show all about one container."""
    container = hub().containers.get(name)
    if as_json:
        print_json(container)
        return
    pull = container.pull
    print_fields(
        {
            "Name": container.name + " (simulated)" * container.simulated,
            "Id": container.id,
            "Owner": container.owner,
            "Project": container.project_name,
            "State": state(_state(container)),
            "Reason": container.reason,
            "Pulled": f"{image_size(pull.done_bytes)} of {image_size(pull.total_bytes)}" if pull else None,
            "Stops as idle": moment(container.idle_stop_at),
            "Exit code": container.exit_code,
            "Image": container.image,
            "Command": shlex.join(container.command) if container.command else None,
            "Variables": ", ".join(container.env or ()) or None,  # their values can be secrets
            "Pool": container.pool_name if container.in_cluster else None,
            "Server": container.server_name,
            "GPUs": ", ".join(container.gpu_uuids) or container.gpus,
            "Share": gpus_asked(container) if container.gpu_share or container.gpu_memory_mib else None,
            "MIG profile": container.mig_profile,
            "MIG UUID": container.mig_uuid,
            "CPUs": None if container.cpus is None else f"{container.cpus:g}",
            "Memory": container.memory_mib and size(container.memory_mib * 2**20),
            "Time limit": container.time_limit_s and span_text(container.time_limit_s),
            "Mounts": ", ".join(m.path + " (read-only)" * m.read_only for m in container.mounts) or None,
            "Runs as": "root" if container.root else None,
            "Container id" if container.in_cluster else "Docker id": container.docker_id,
            "Created": moment(container.created_at),
            "Started": moment(container.started_at),
            "Ended": moment(container.ended_at),
        }
    )


@examples("gpuyard containers logs train -n 100", "gpuyard containers logs train --follow")
@containers.command()
@_name
@click.option("--follow", "-f", is_flag=True, help="Go on until the container ends.")
@click.option(
    "--tail",
    "-n",
    type=click.IntRange(1, MAX_LOG_LINES),
    default=MAX_LOG_LINES,
    metavar="N",
    help="Only the last N lines.",
)
def logs(name: str, follow: bool, tail: int) -> None:
    """Print a container's log: its newest 1 MiB at most."""
    api = hub().containers
    try:
        print_log(api.follow_logs(name, tail=tail) if follow else [api.logs(name, tail=tail)])
    except KeyboardInterrupt:
        raise click.exceptions.Exit(130) from None


@examples("gpuyard containers stop train student-01/thesis")
@containers.command()
@_names
@yes_option
def stop(names: tuple[str, ...], yes: bool) -> None:
    """Stop containers. Their GPUs are freed and their files stay; in a Kubernetes pool, only the home stays."""
    client = hub()
    found = _all(client, names)
    if not yes and (losing := [each.name for each in found if each.in_cluster and each.state == "running"]):
        confirm(f"In a Kubernetes pool, all files outside the home are lost. Stop {', '.join(losing)}?")
    with counting("Stopping", len(found)) as one_done:
        for container in [client.containers.stop(container) for container in found]:
            states = client.containers.watch(container)
            settled = next(seen for seen in states if seen.state != "stopping" or seen.reason)
            if settled.state == "unknown":
                say(f"{settled.name} will stop when {settled.server_name} is back online.")
            elif settled.state == "stopping":
                say(f"{settled.name} is still stopping. {settled.reason}")
            else:
                say(f"{settled.name} is {settled.state}.")
            one_done()


@examples("gpuyard containers start train", "gpuyard containers start train --gpus 2 --wait")
@containers.command()
@_names
@size_flags
@click.option("--wait", is_flag=True, help="Queue where no GPU is free now, in place of failing.")
@click.option("--home/--no-home", default=None, help="With your lasting home, or without.  [default: as before]")
@click.option("--root/--no-root", default=None, help="As root, where an admin allows it.  [default: as before]")
def start(names: tuple[str, ...], wait: bool, home: bool | None, root: bool | None, **asked: Any) -> None:
    """Start stopped containers again, with their files: as they were, or with other GPUs or none."""
    client = hub()
    for container in _all(client, names):
        started = await_start(
            client, client.containers.start(container, wait=wait, home=home, root=root, **given(asked))
        )
        if started.state == "failed":
            raise ContainerFailed(started.reason or outcome(started))
        say(outcome(started))


@examples("gpuyard containers keep train")
@containers.command()
@_name
def keep(name: str) -> None:
    """Spare a container from idle reclaim for a while."""
    container = hub().containers.keep(name)
    say(f"{container.name} will not be stopped as idle before {moment(container.kept_until)}.")


@examples("gpuyard containers load train")
@containers.command()
@_name
@json_option
def load(name: str, as_json: bool) -> None:
    """Show what a container uses, against what it was given."""
    found = hub().containers.load(name)
    if as_json:
        print_json(found)
    else:
        print_load(found, empty="There are no figures yet.")


@examples("gpuyard containers delete train", "gpuyard containers delete train student-01/thesis --yes")
@containers.command()
@_names
@yes_option
def delete(names: tuple[str, ...], yes: bool) -> None:
    """Delete containers, with their logs and installed packages. Homes and shared folders stay."""
    client = hub()
    found = _all(client, names)
    if not yes:
        listed = ", ".join(f"{container.owner}/{container.name} ({container.state})" for container in found)
        confirm(f"Delete {listed}? Logs, and files outside the home and shared folders, are lost.")
    for container in found:
        done = client.containers.delete(container)
        say(f"{container.name} is deleted." if done else f"{container.name} goes once its server confirms it.")


def _all(client: Client, names: tuple[str, ...]) -> list[Container]:
    """Every name is looked up before anything is done, so that a mistyped one changes nothing."""
    return list({container.id: container for container in map(client.containers.get, names)}.values())


def _state(container: Container) -> str:
    return "deleting" if container.deleting else container.state
