"""What the hub's commands print. Every cell passes through `printable`, and none is ever read as markup."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import click
from rich.table import Column, Table
from rich.text import Text

from gpuyard.cli.terminal import console, write
from gpuyard.cli.text import printable
from gpuyard.client.connection import Record

Cell = str | int | Text | None

_STATE_STYLES = {
    "green": ("online", "running", "ok", "free", "active", "succeeded"),
    "yellow": ("queued", "starting", "stopping", "cancelling", "deleting", "refused", "outside", "cordoned", "warning"),
    "red": ("offline", "failed", "unknown", "lost", "unresponsive", "faulty", "fault", "unavailable", "disabled"),
}


def say(sentence: str) -> None:
    write(f"{printable(sentence)}\n")


def note(sentence: str) -> None:
    """On standard error, so that a pipe gets only the result."""
    write(f"{printable(sentence)}\n", stderr=True)


def print_json(result: Record | Iterable[Record | dict[str, object]]) -> None:
    raw = result.raw if isinstance(result, Record) else [it.raw if isinstance(it, Record) else it for it in result]
    # The default ensure_ascii also escapes the control characters above ASCII that terminals obey.
    click.echo(json.dumps(raw, indent=2))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[Cell]], empty: str) -> None:
    """A header that starts with `>` is a column of figures."""
    if not rows:
        note(empty)
        return
    columns = [Column(h.lstrip(">"), justify="right" if h[0] == ">" else "left", overflow="fold") for h in headers]
    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    for row in rows:
        table.add_row(*map(_text, row))
    _print_trimmed(table)


def print_fields(fields: Mapping[str, Cell]) -> None:
    """Those that are None are left out."""
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in fields.items():
        if value is not None:
            table.add_row(label, _text(value))
    _print_trimmed(table)


def _print_trimmed(table: Table) -> None:
    terminal = console()
    with terminal.capture() as captured:
        terminal.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()), color=True)


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else Text("-" if cell is None else printable(str(cell)))


def styled(text: str, style: str) -> Text:
    return Text.assemble((printable(text), style))


def state(word: str) -> Text:
    return styled(word, next((style for style, words in _STATE_STYLES.items() if word in words), ""))


def meter(level: float | None, text: str) -> Text:
    """`text` has one `{}` for the level, which is coloured as on the page."""
    if level is None:
        return state("unknown")
    return styled(text.format(level), "red" if level >= 80 else "dark_orange" if level >= 70 else "green")


def size(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "unknown"
    if size_bytes < 2**20:
        return f"{math.ceil(size_bytes / 2**10)} KiB"
    return f"{size_bytes / 2**30:.1f} GiB" if size_bytes >= 2**30 else f"{size_bytes / 2**20:.0f} MiB"


def image_size(size_bytes: int | None) -> str:
    """In powers of ten, as Docker and the page give it."""
    if size_bytes is None:
        return "unknown"
    if 0 < size_bytes < 1e5:
        return f"{size_bytes / 1e3:.1f} kB"
    return f"{size_bytes / 1e9:.2f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"


def moment(at: datetime | None) -> str | None:
    return at.astimezone().strftime("%Y-%m-%d %H:%M:%S") if at else None


def age(at: datetime | None) -> str | None:
    if at is None:
        return None
    seconds = max(0, int((datetime.now(UTC) - at).total_seconds()))
    for unit, unit_s in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= unit_s:
            return f"{seconds // unit_s} {unit} ago"
    return f"{seconds} s ago"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
