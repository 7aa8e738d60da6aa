"""`gpuyard images`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.fleet import builds
from gpuyard.cli.fleet.image_use import use_cells
from gpuyard.cli.fleet.pulls import amount, follow
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, age, counted, image_size, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import FleetImage, ImageCopy
from gpuyard.errors import GpuyardError

_servers_option = click.option(
    "--server", "-s", "servers", multiple=True, metavar="SERVER", help="Only this server; repeat it. All by default."
)


class ImageKept(GpuyardError):
    pass


@examples(
    "gpuyard images",
    "gpuyard images catalogue",
    "gpuyard images pull pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime",
    "gpuyard images delete ubuntu:22.04 --server gpu-01",
)
@click.group(cls=ListingGroup)
def images() -> None:
    """List, pull, pin and delete images across the fleet."""


@examples("gpuyard images list --all")
@images.command("list")
@click.option("--all", "-a", "untagged", is_flag=True, help="Also those with no tag.")
@json_option
def list_images(untagged: bool, as_json: bool) -> None:
    """List the images that servers hold. This is the default."""
    found = hub().images.list(untagged=untagged)
    if as_json:
        print_json(found)
        return
    print_table(
        ["IMAGE", ">SERVERS", ">CUDA", ">SIZE", "LAST USED", "USED BY", "NOTES"],
        [[image.name, image.server_count, image.cuda, *_use(image), _notes(image)] for image in found],
        empty="No server holds an image; see `gpuyard images catalogue`.",
    )


@examples("gpuyard images show pytorch/pytorch:latest")
@images.command()
@click.argument("image")
@json_option
def show(image: str, as_json: bool) -> None:
    """List the servers that hold an image."""
    copies = hub().images.copies(image)
    if as_json:
        print_json(copies)
        return
    print_table(
        ["SERVER", "ID", ">SIZE", "LAST USED", "USED BY", "NOTES"],
        [[copy.server_name, copy.image_id.removeprefix("sha256:")[:12], *_use(copy), _notes(copy)] for copy in copies],
        empty=f"No server holds {image}.",
    )


@examples("gpuyard images catalogue")
@images.command()
@json_option
def catalogue(as_json: bool) -> None:
    """List well-known images to start from."""
    found = hub().images.catalogue()
    if as_json:
        print_json(found)
        return
    print_table(
        ["IMAGE", ">CUDA", ">SERVERS", "FOR"],
        [[image.name, image.cuda, image.server_count, image.purpose] for image in found if image.allowed],
        empty="None of the catalogue's images is allowed here.",
    )


@examples("gpuyard images pull pytorch/pytorch", "gpuyard images pull pytorch/pytorch --server gpu-01 --server gpu-02")
@images.command()
@click.argument("image")
@_servers_option
@click.option("--at-once", type=click.IntRange(1, 100), metavar="N", help="How many servers pull at a time; 4.")
@click.option("--detach", "-d", is_flag=True, help="Print the pull's id, and do not wait.")
def pull(image: str, servers: tuple[str, ...], at_once: int | None, detach: bool) -> None:
    """Pull an image ahead of time."""
    client = hub()
    started = client.pulls.start(image, servers or None, at_once=at_once)
    if detach:
        say(started.id)
    else:
        follow(client, started)


@examples("gpuyard images pulls", "gpuyard images pulls cancel pytorch/pytorch")
@images.group(cls=ListingGroup)
def pulls() -> None:
    """List and cancel pulls. PULL is an id, or an image's name for its latest pull."""


@examples("gpuyard images pulls list --json")
@pulls.command("list")
@json_option
def list_pulls(as_json: bool) -> None:
    """List the recent pulls, newest first. This is the default."""
    found = hub().pulls.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["ID", "IMAGE", "STATE", ">SERVERS", "STARTED", "REASON"],
        [
            [p.id, p.image, p.state, f"{p.succeeded_count} of {p.server_count}", age(p.created_at), p.reason]
            for p in found
        ],
        empty="There are no recent pulls.",
    )


@examples("gpuyard images pulls show pytorch/pytorch")
@pulls.command("show")
@click.argument("pull")
@json_option
def show_pull(pull: str, as_json: bool) -> None:
    """Show how far each server is."""
    found = hub().pulls.get(pull)
    if as_json:
        print_json(found)
        return
    rows = [[part.server_name, part.state, amount(part) or part.reason] for part in found.servers]
    print_table(["SERVER", "STATE", "DETAIL"], rows, empty="It has no servers.")


@examples("gpuyard images pulls cancel pytorch/pytorch")
@pulls.command("cancel")
@click.argument("pull")
def cancel_pull(pull: str) -> None:
    """Cancel a pull. The servers that have the image keep it."""
    say(f"Cancelled the pull of {hub().pulls.cancel(pull).image}.")


@examples("gpuyard images pin pytorch/pytorch:latest")
@images.command()
@click.argument("image")
def pin(image: str) -> None:
    """Keep an image from being deleted, on every server."""
    hub().images.pin(image)
    say(f"Pinned {image}.")


@examples("gpuyard images unpin pytorch/pytorch:latest")
@images.command()
@click.argument("image")
def unpin(image: str) -> None:
    """Let an image be deleted again."""
    hub().images.pin(image, pinned=False)
    say(f"Unpinned {image}.")


@examples("gpuyard images delete ubuntu:22.04", "gpuyard images delete ubuntu:22.04 --server gpu-01")
@images.command()
@click.argument("image")
@_servers_option
@yes_option
def delete(image: str, servers: tuple[str, ...], yes: bool) -> None:
    """Delete an image from servers, wherever nothing needs it."""
    client = hub()
    if not yes:
        confirm(f"Delete {image} from {', '.join(servers) or 'every server'}?")
    with waiting(f"Deleting {image}"):
        results = client.images.delete(image, servers or None)
    for each in results:
        freed = f"Deleted, which freed about {image_size(each.reclaimed_bytes)}."
        say(f"{each.server_name}: {freed if each.deleted else each.reason}")
    if kept := sum(not each.deleted for each in results):
        raise ImageKept(f"{image} stays on {counted(kept, 'server')}.")


def _use(image: FleetImage | ImageCopy) -> list[Cell]:
    return [image_size(image.size_bytes), *use_cells(image)]


def _notes(image: FleetImage | ImageCopy) -> str:
    if isinstance(image, ImageCopy):
        notes = {"offline": not image.online, "driver too old": image.driver_too_old}
    else:
        versions = f"{image.version_count} versions"
        notes = {"pinned": image.pinned, versions: image.version_count > 1, "not allowed": not image.allowed}
    return ", ".join(note for note, applies in notes.items() if applies)


for command in builds.COMMANDS:
    images.add_command(command)
