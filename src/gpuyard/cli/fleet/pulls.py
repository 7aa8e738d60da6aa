"""Showing a pull to several servers."""

import click
from rich.progress import TaskID, TextColumn

from gpuyard.cli import terminal
from gpuyard.cli.output import counted, image_size, note, say
from gpuyard.cli.text import printable
from gpuyard.client import Client, ImagePull, ServerPull
from gpuyard.errors import GpuyardError


class PullFailed(GpuyardError):
    pass


def amount(part: ServerPull) -> str | None:
    return None if part.done_bytes is None else f"{image_size(part.done_bytes)} of {image_size(part.total_bytes)}"


def follow(client: Client, pull: ImagePull) -> None:
    """A line for each server that ends, and on a terminal a bar for each that is at work."""
    bars: dict[str, TaskID] = {}
    told: set[str] = set()

    def show(part: ServerPull) -> None:
        if part.state == "pulling":
            if part.server_id not in bars:
                bars[part.server_id] = progress.add_task(printable(part.server_name), total=None, amount="")
            done, total = part.done_bytes, part.total_bytes
            progress.update(bars[part.server_id], completed=done, total=total, amount=amount(part) or "")
            return
        if part.server_id in bars:
            progress.remove_task(bars.pop(part.server_id))
        line = f"{part.server_name}: {part.reason or part.state}"
        if line not in told and (part.reason or part.state != "waiting"):
            told.add(line)
            note(line)

    try:
        with terminal.bars(TextColumn("{task.fields[amount]}")) as progress:
            for pull in client.pulls.watch(pull):  # noqa: B020
                for part in pull.servers:
                    show(part)
    except KeyboardInterrupt:
        note(f"The pull goes on; `gpuyard images pulls cancel {pull.id}` ends it.")
        raise click.exceptions.Exit(130) from None
    if pull.state != "succeeded":
        raise PullFailed(
            f"{pull.image} was pulled to {pull.succeeded_count} of {counted(pull.server_count, 'server')}."
        )
    say(f"Pulled {pull.image} to {counted(pull.server_count, 'server')}.")
