"""`gpuyard servers`."""

from collections.abc import Sequence

import click

from gpuyard.cli.durations import duration_s
from gpuyard.cli.flags import examples
from gpuyard.cli.fleet import server_tables, upkeep
from gpuyard.cli.fleet.mig import mig
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, image_size, moment, note, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import ClearedImages, GpuStatistics, Server

_server = click.argument("server")


@examples(
    "gpuyard servers",
    "gpuyard servers gpus",
    "gpuyard servers add --uses 10",
    "gpuyard servers clear-images gpu-01 --dry-run",
    'gpuyard servers drain gpu-01 --stop-after 4h --note "New fans on Friday"',
    "gpuyard servers mig gpu-01 on --gpu 2",
)
@click.group(cls=ListingGroup)
def servers() -> None:
    """List, add and look after servers: health, maintenance, MIG and images.

    SERVER is a name or an id. To reboot one or switch it off, see `gpuyard power`.
    """


for _command in (*upkeep.COMMANDS, mig):
    servers.add_command(_command)


@examples("gpuyard servers list --json")
@servers.command("list")
@json_option
def list_servers(as_json: bool) -> None:
    """List the servers. This is the default."""
    (print_json if as_json else server_tables.print_servers)(hub().servers.list())


@examples("gpuyard servers lagging")
@servers.command()
@json_option
def lagging(as_json: bool) -> None:
    """List the servers whose agent is older than the hub."""
    found = hub().servers.lagging()
    if as_json:
        print_json(found)
        return
    rows = [[each.server_name, each.status, each.agent_version, each.hub_version] for each in found]
    print_table(["SERVER", "STATUS", "AGENT", "HUB"], rows, empty="No agent is older than the hub.")
    if found:
        note("To upgrade one, paste the line from `gpuyard servers add` on it. Its containers keep running.")


@examples("gpuyard servers show gpu-01")
@servers.command()
@_server
@json_option
def show(server: str, as_json: bool) -> None:
    """Show a server's facts, and what ails it."""
    (print_json if as_json else server_tables.print_details)(hub().servers.get(server))


@examples("gpuyard servers gpus", "gpuyard servers gpus gpu-01")
@servers.command()
@click.argument("server", required=False)
@json_option
def gpus(server: str | None, as_json: bool) -> None:
    """Show every GPU and who holds it or, for one SERVER, their processes too."""
    client = hub()
    if server is None:
        fleet = client.servers.list()
        if as_json:
            print_json([gpu for each in fleet for gpu in _gpu_objects(each)])
        else:
            server_tables.print_fleet_gpus(fleet)
        return
    details = client.servers.get(server)
    readings = client.servers.gpus(details)
    if as_json:
        print_json(_gpu_objects(details, readings))
    else:
        server_tables.print_gpus(details, readings)
    if details.status != "online":
        away = "asleep" if details.asleep else "offline"
        note(f"{details.name} is {away}; these figures are from {moment(details.last_online_at)}.")


def _gpu_objects(server: Server, readings: Sequence[GpuStatistics] = ()) -> list[dict[str, object]]:
    """Readings take a request for each server, so a whole fleet's list has none."""
    where = {"server_id": server.id, "server_name": server.name, "server_status": server.status}
    by_uuid = {each.uuid: each.raw for each in readings}
    return [where | gpu | {"reading": by_uuid.get(gpu["uuid"])} for gpu in server.raw["gpus"]]


@examples("gpuyard servers images gpu-01")
@servers.command()
@_server
@json_option
def images(server: str, as_json: bool) -> None:
    """List a server's Docker images, one row a tag."""
    (print_json if as_json else server_tables.print_images)(hub().servers.images(server))


@examples("gpuyard servers add", "gpuyard servers add --uses 10 --expires-in 2h")
@servers.command()
@click.option("--uses", type=click.IntRange(1), default=1, metavar="N", help="How many servers may join with it.")
@click.option("--expires-in", "life_s", callback=duration_s, metavar="TIME", help="For how long, such as 2h or 7d.")
@json_option
def add(uses: int, life_s: int | None, as_json: bool) -> None:
    """Print the line that joins a server when it is pasted there."""
    token = hub().join_tokens.create(uses=uses, expires_in_s=life_s)
    if as_json:
        print_json(token)
        return
    note(f"Paste this on the server. It is good for {counted(uses, 'server')}, until {moment(token.expires_at)}.")
    say(token.install_command)
    note("Where gpuyard is installed already:")
    note(token.agent_command)
    if token.loopback_only:
        cure = "a --url that they can reach" if token.url_given else "--host 0.0.0.0"
        note(f"Other machines cannot reach this hub at {token.hub_url}; restart it with {cure}.")


@examples("gpuyard servers join-tokens")
@servers.group("join-tokens", cls=ListingGroup)
def join_tokens() -> None:
    """List and revoke the tokens that `gpuyard servers add` made."""


@examples("gpuyard servers join-tokens list --json")
@join_tokens.command("list")
@json_option
def list_join_tokens(as_json: bool) -> None:
    """List those that can still be used. This is the default."""
    found = hub().join_tokens.list()
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [[t.id, t.uses_left, moment(t.created_at), moment(t.expires_at)] for t in found]
    print_table(["ID", ">USES LEFT", "CREATED", "EXPIRES"], rows, empty="No join token can be used.")


@examples("gpuyard servers join-tokens revoke 5f0c2a9e7b1d4c38")
@join_tokens.command()
@click.argument("token", metavar="JOIN_TOKEN")
def revoke(token: str) -> None:
    """Revoke one, by its id. Servers that have joined with it stay."""
    hub().join_tokens.revoke(token)
    say("The join token is revoked.")


@examples("gpuyard servers rename gpu-01 rack4-01")
@servers.command()
@_server
@click.argument("name")
def rename(server: str, name: str) -> None:
    """Give a server another name."""
    say(f"{server} is now named {hub().servers.rename(server, name).name}.")


@examples("gpuyard servers delete gpu-01")
@servers.command()
@_server
@yes_option
def delete(server: str, yes: bool) -> None:
    """Delete an offline server, and revoke its agent."""
    client = hub()
    details = client.servers.get(server)
    if not yes:
        confirm(f"Delete {details.name} ({details.status})? Its agent will need a new join token to come back.")
    client.servers.delete(details)
    say(f"{details.name} is deleted.")


@examples("gpuyard servers clear-images gpu-01 --dry-run", "gpuyard servers clear-images gpu-01")
@servers.command("clear-images")
@_server
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@yes_option
@json_option
def clear_images(server: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Delete the images that no container uses, after showing them."""
    client = hub()
    details = client.servers.get(server)
    result = preview = client.servers.clear_images(details)
    if preview.removed and not dry_run:
        if not yes:
            _report(preview, "Would delete", on_stderr=True)
            confirm(f"Delete {counted(len(preview.removed), 'image')} from {details.name}?")
        with waiting(f"Clearing {details.name}"):
            result = client.servers.clear_images(details, dry_run=False, only=preview.removed)
    if as_json:
        print_json(result)
    else:
        _report(result, "Would delete" if dry_run else "Deleted")


def _report(result: ClearedImages, verb: str, on_stderr: bool = False) -> None:
    tell = note if on_stderr else say
    for spared in result.spared:
        tell(f"Kept {spared.name}: {spared.reason}")
    for name in sorted(result.removed):
        tell(f"{verb} {name}")
    tell(f"In all, about {image_size(result.reclaimed_bytes)}." if result.removed else "No image can be cleared.")
