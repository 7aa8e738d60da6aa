"""Showing a container's start, and then its log."""

import re
import sys
from collections.abc import Iterable

import click
from rich.progress import TextColumn

from gpuyard.cli.containers.sizes import gpus_asked
from gpuyard.cli.output import image_size, note
from gpuyard.cli.terminal import bars
from gpuyard.cli.text import printable
from gpuyard.client import Client, Container

_LAYOUT = re.compile(r"([\n\t])")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def await_start(client: Client, container: Container) -> Container:
    """On a terminal, one line that changes. Elsewhere, a line for each step."""
    told: set[str] = set()

    def show(seen: Container) -> None:
        if (step := _step(seen)) is None:
            return
        if progress.disable and step not in told:
            told.add(step)
            note(step)
        progress.update(line, description=printable(step), amount="")
        if pull := seen.pull:
            amount = f"{image_size(pull.done_bytes)} of {image_size(pull.total_bytes)}"
            progress.update(line, completed=pull.done_bytes, total=pull.total_bytes, amount=amount)

    try:
        with bars(TextColumn("{task.fields[amount]}")) as progress:
            line = progress.add_task("", total=None, amount="")
            return client.containers.wait_until_started(container, on_change=show)
    except KeyboardInterrupt:
        note(f"{container.name} goes on starting; `gpuyard containers delete {container.id}` ends that.")
        raise click.exceptions.Exit(130) from None


def _step(container: Container) -> str | None:
    if container.state == "running" or container.ended:
        return None
    if container.pull:
        return f"Pulling {container.image} on {container.server_name}"
    if container.state == "starting":
        return f"Starting on {container.server_name}"
    return f"{container.state.capitalize()}: {container.reason}" if container.reason else container.state.capitalize()


def outcome(container: Container) -> str:
    if container.ended:
        code = "" if container.exit_code is None else f" with exit code {container.exit_code}"
        return f"{container.name} has ended{code}."
    return f"{container.name} is running on {container.server_name} with {gpus_asked(container)}."


def print_log(pieces: Iterable[str]) -> None:
    """A file or a pipe gets the text as it is. A terminal gets none of its control characters."""
    on_terminal = sys.stdout.isatty()
    for piece in pieces:
        sys.stdout.write(harmless(piece) if on_terminal else piece)
        sys.stdout.flush()


def harmless(log: str) -> str:
    """Colours are dropped, and each redraw of a progress bar gets a line, so that no line can hide another."""
    parts = _LAYOUT.split(re.sub(r"\r+\n?", "\n", _COLOURS.sub("", log)))
    return "".join(part if place % 2 else printable(part) for place, part in enumerate(parts))
