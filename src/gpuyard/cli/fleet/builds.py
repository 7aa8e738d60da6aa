"""The commands of `gpuyard images` that are about own images."""

import re
from contextlib import suppress
from pathlib import Path

import click
from rich.progress import TextColumn, TimeElapsedColumn

from gpuyard.cli import dashes
from gpuyard.cli.containers.starting import print_log
from gpuyard.cli.flags import examples
from gpuyard.cli.fleet.image_use import use_cells
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import age, image_size, note, print_json, print_table, say, styled
from gpuyard.cli.terminal import bars, transfer_bar, write
from gpuyard.cli.text import printable
from gpuyard.client import Client, HubError, OwnImage

_image = click.argument("image", metavar="OWN_IMAGE")
_detach = click.option("--detach", "-d", is_flag=True, help="Return once it has begun.")
_STEP = re.compile(r"^Step (\d{1,6})/(\d{1,6}) : ", re.MULTILINE)
_STYLES = {"ready": "green", "working": "yellow", "failed": "red"}


@examples("gpuyard images save train thesis:v2")
@click.command()
@click.argument("container")
@click.argument("name")
@_detach
def save(container: str, name: str, detach: bool) -> None:
    """Save a container, running or stopped, as an own image.

    Its variables, its command, your home and shared folders are left out. Every other file that you wrote is in it.
    """
    client = hub()
    _see_through(client, client.own_images.save(container, name), detach)


@examples("gpuyard images build . -t thesis", "gpuyard images build . -t thesis:v2 --build-arg CUDA=12.8")
@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", "-t", required=True, help="Such as thesis or thesis:v2.")
@click.option(
    "--file",
    "-f",
    type=click.Path(dir_okay=False, path_type=Path),
    help="In place of FOLDER/Dockerfile; - is standard input.",
)
@click.option("--build-arg", "args", multiple=True, metavar="NAME=VALUE", help="A value for ARG; never a secret.")
@click.option("--no-cache", is_flag=True, help="Run every step again.")
@click.option("--server", metavar="SERVER", help="Build on this server.")
@_detach
def build(
    folder: Path, name: str, file: Path | None, args: tuple[str, ...], no_cache: bool, server: str | None, detach: bool
) -> None:
    """Build an own image from a Dockerfile.

    FOLDER is sent along, up to 2 GB, without what its .dockerignore names.
    """
    if bare := next((arg for arg in args if "=" not in arg), None):
        raise click.UsageError(f"Write --build-arg {bare}=VALUE.")
    client = hub()
    values = dict(arg.split("=", 1) for arg in args)
    with dashes.to_read(file or folder / "Dockerfile") as recipe, transfer_bar(f"Sending {folder}") as draw:
        image = client.own_images.build(
            folder, name, dockerfile=recipe, args=values, use_cache=not no_cache, server=server, on_progress=draw
        )
    _see_through(client, image, detach)


@examples("gpuyard images own")
@click.command()
@json_option
def own(as_json: bool) -> None:
    """List your own images, and those that are shared with you."""
    found = hub().own_images.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "STATE", "SHARED WITH", ">SIZE", "HELD BY", "CREATED", "LAST USED", "USED BY"],
        [
            [
                image.name,
                styled(image.state, _STYLES.get(image.state, "")),
                image.project_name or ("everyone" if image.visibility == "everyone" else None),
                image_size(image.size_bytes) if image.usable else None,
                ", ".join([server.name for server in image.servers] + ["the registry"] * image.in_registry) or None,
                age(image.made_at),
                *use_cells(image),
            ]
            for image in found
        ],
        empty="There are no own images; make one with `gpuyard images save` or `gpuyard images build`.",
    )


@examples("gpuyard images logs thesis --follow")
@click.command()
@_image
@click.option("--follow", "-f", is_flag=True, help="Go on until it ends.")
def logs(image: str, follow: bool) -> None:
    """Print the log of an own image's latest save or build."""
    for text in hub().own_images.logs(image, follow):
        _print_log(text, to_stderr=False)


@examples("gpuyard images source thesis > Dockerfile")
@click.command()
@_image
def source(image: str) -> None:
    """Print the Dockerfile that an own image was built from, or name the container that it was saved from."""
    found = hub().own_images.source(image)
    if found.dockerfile is None:
        note(f"It has no Dockerfile: it was saved from {found.container_name or 'a container'}.")
    else:
        print_log([found.dockerfile])


@examples("gpuyard images cancel thesis")
@click.command()
@_image
def cancel(image: str) -> None:
    """Cancel a save or a build."""
    say(f"Cancelled the making of {hub().own_images.cancel(image).name}.")


@examples("gpuyard images share thesis --project vision", "gpuyard images share thesis --everyone")
@click.command()
@_image
@click.option("--project", metavar="PROJECT", help="Share it with this project's members.")
@click.option("--everyone", is_flag=True, help="Share it with every user.")
def share(image: str, project: str | None, everyone: bool) -> None:
    """Let others see and run an own image."""
    if everyone == (project is not None):
        raise click.UsageError("Give either --project NAME or --everyone.")
    shared = hub().own_images.share(image, project)
    say(f"{shared.name} is shared with {shared.project_name or 'everyone'}.")


@examples("gpuyard images unshare thesis")
@click.command()
@_image
def unshare(image: str) -> None:
    """Make an own image private again."""
    say(f"{hub().own_images.unshare(image).name} is private. Containers that already use it keep it.")


@examples("gpuyard images delete-own thesis:v2")
@click.command("delete-own")
@_image
@yes_option
def delete(image: str, yes: bool) -> None:
    """Delete an own image from every server."""
    client = hub()
    found = client.own_images.get(image)
    if not yes:
        confirm(f"Delete {found.name} from every server? Containers that use it keep their files.")
    client.own_images.delete(found)
    say(f"Deleted {found.name}.")


COMMANDS = (save, build, own, logs, source, cancel, share, unshare, delete)


def _see_through(client: Client, image: OwnImage, detach: bool) -> None:
    if not detach:
        try:
            with bars(TextColumn("{task.fields[step]}"), TimeElapsedColumn()) as progress:
                line = progress.add_task(printable(f"Making {image.name}"), total=None, step="")
                for text in client.own_images.logs(image, follow=True):
                    for step, steps in _STEP.findall(text):
                        progress.update(line, completed=int(step) - 1, total=int(steps), step=f"step {step} of {steps}")
                    _print_log(text, to_stderr=True)
        except KeyboardInterrupt:
            with suppress(HubError):
                client.own_images.cancel(image)
            raise
        client.own_images.wait(image)
    say(image.name)


def _print_log(text: str, *, to_stderr: bool) -> None:
    plain = text.replace("\r\n", "\n").replace("\r", "\n").expandtabs()
    write("\n".join(map(printable, plain.split("\n"))), stderr=to_stderr)
