"""What the commands of `gpuyard classes` share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout

import click
from rich.progress import MofNCompleteColumn, TimeElapsedColumn

from gpuyard.cli.options import hub
from gpuyard.cli.output import note
from gpuyard.cli.terminal import bars
from gpuyard.cli.text import printable
from gpuyard.client import Class, Client, NotFound
from gpuyard.shared.listing import first_names

class_argument = click.argument("name", metavar="CLASS")
optional_class_argument = click.argument("name", metavar="[CLASS]", required=False)


def class_named(name: str | None) -> tuple[Client, Class]:
    """Whoever has one class need not name it."""
    api = hub()
    if name is not None:
        return api, api.classes.get(name)
    found = api.classes.list()
    if not found:
        raise NotFound(404, "class-not-found", "You are in no class; a teacher adds one with `gpuyard classes add`.")
    if len(found) > 1:
        raise click.UsageError(f"Name the class: {first_names([each.name for each in found], 5)}.")
    return api, found[0]


def as_remarks(as_json: bool) -> AbstractContextManager[object]:
    """Beside JSON, what is said goes to standard error."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


@contextmanager
def students_bar(afterwards: str) -> Iterator[Callable[[str, int, int], None]]:
    """Yields draw(title, done, total). The work is the hub's, so Ctrl+C ends only the wait, and says `afterwards`."""
    try:
        with bars(MofNCompleteColumn(), TimeElapsedColumn()) as progress:
            line = progress.add_task("", total=None, visible=False)
            yield lambda title, done, total: progress.update(
                line, description=printable(title), completed=done, total=total, visible=True, refresh=True
            )
    except KeyboardInterrupt:
        note(afterwards)
        raise click.exceptions.Exit(130) from None
