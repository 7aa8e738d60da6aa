"""What is drawn on a terminal, and left out of a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import click
from rich.console import Console
from rich.file_proxy import FileProxy
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)

from gpuyard.cli.text import printable

_PIPE_WIDTH = 100_000  # so that a row stays on one line for grep


def console(stderr: bool = False) -> Console:
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if on_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def write(text: str, *, stderr: bool = False) -> None:
    """Above any bar. Click would find the stream behind Rich's stand-in, and write on the bar's own line."""
    if isinstance(stream := sys.stderr if stderr else sys.stdout, FileProxy):
        stream.write(text)
    else:
        click.echo(text, nl=False, err=stderr)


@contextmanager
def bars(*columns: ProgressColumn) -> Iterator[Progress]:
    """On standard error, and gone at the end. Where that is no terminal, `disable` is set and nothing is drawn."""
    terminal = console(stderr=True)
    terminal.soft_wrap = True  # a long line that is written meanwhile stays one line
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        *columns,
        console=terminal,
        transient=True,
        disable=not (sys.stderr.isatty() and terminal.is_interactive),  # FORCE_COLOR makes even a pipe interactive
        redirect_stdout=sys.stdout.isatty(),  # or Rich would divert a pipe's results to the terminal
    )
    if progress.disable:  # stopping it would print an empty line
        yield progress
    else:
        with progress:
            yield progress


@contextmanager
def waiting(title: str) -> Iterator[None]:
    """For work whose size is not known."""
    with bars(TimeElapsedColumn()) as progress:
        progress.add_task(printable(title), total=None)
        yield


@contextmanager
def counting(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Call what it gives as each of several things is done."""
    with bars(MofNCompleteColumn(), TimeElapsedColumn()) as progress:
        yield partial(progress.advance, progress.add_task(printable(title), total=total))


@contextmanager
def stages(title: str) -> Iterator[Callable[[str, int, int], None]]:
    """Call what it gives with a stage's title, how much of it is done, and its total."""
    with bars(TaskProgressColumn(), TimeElapsedColumn()) as progress:
        line = progress.add_task(title, total=None)

        def draw(stage: str, done: int, total: int) -> None:
            if is_new := stage != progress.tasks[0].description:
                progress.reset(line, description=stage, total=total)
            progress.update(line, completed=done, total=total, refresh=is_new)

        yield draw


def transfer_columns() -> tuple[ProgressColumn, ...]:
    return DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn(compact=True)


@contextmanager
def transfer_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    with bars(*transfer_columns()) as progress:
        line = progress.add_task(printable(title), total=None)
        yield lambda done_bytes, total_bytes: progress.update(line, completed=done_bytes, total=total_bytes or None)
