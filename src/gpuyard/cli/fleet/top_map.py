"""The GPU map of `gpuyard top`. Each state has a character of its own, so that it reads without colour."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil

from rich.text import Text

from gpuyard.cli.output import styled
from gpuyard.client.overview import MapServer

# Where one character stands for several GPUs, it shows the first of these that is among them.
MARKS = {
    "broken": ("!", "bold red reverse"),
    "offline": ("_", "red"),
    "free": (".", "bold green"),
    "asleep": ("z", "green"),
    "held": ("h", "green"),
    "idle": ("i", "yellow"),
    "cordoned": ("x", ""),
    "unavailable": ("-", ""),
    "shared": ("%", "blue"),
    "mig": ("=", "magenta"),
    "outside": ("o", "cyan"),
    "allocated": ("#", "blue"),
}
_UNKNOWN = ("?", "")
_LONGEST_NAME = 16


def _marks(states: Iterable[str]) -> Text:
    return Text.assemble(*(MARKS.get(state, _UNKNOWN) for state in states))


def _flow(pieces: Iterable[Text], gap: str, width: int) -> list[Text]:
    lines: list[list[Text]] = []
    used = width
    for piece in pieces:
        used += len(gap) + piece.cell_len
        if used > width:
            lines.append([])
            used = piece.cell_len
        lines[-1].append(piece)
    return [Text(gap).join(line) for line in lines]


def legend(counts: Mapping[str, int], width: int) -> list[Text]:
    return _flow((Text.assemble(_marks([s]), f" {s} {n:,}") for s, n in counts.items() if n), "  ", width)


def _named(servers: Sequence[MapServer], width: int, cut: bool) -> list[Text]:
    names = [styled(server.name, "dim") for server in servers]
    longest = max(name.cell_len for name in names)
    name_width = min(longest, _LONGEST_NAME) if cut else longest
    most_gpus = max(len(server.states) for server in servers)
    for name, server in zip(names, servers, strict=True):
        name.truncate(name_width, overflow="ellipsis", pad=True)
        name.append(" ").append(_marks(server.states)).pad_right(most_gpus - len(server.states))
    return _flow(names, "  ", width)


def gpu_map(servers: Sequence[MapServer], width: int, height: int | None, cut: bool) -> tuple[list[Text], int]:
    """The most telling picture that fits, and how many GPUs one of its characters stands for."""
    servers = [server for server in servers if server.states]
    if not servers:
        return [], 1
    if height is None:
        return _named(servers, width, cut), 1
    states = [state for server in servers for state in server.states]
    if len(states) <= width * height:
        for lines in (_named(servers, width, cut), _flow((_marks(server.states) for server in servers), " ", width)):
            if len(lines) <= height and all(line.cell_len <= width for line in lines):
                return lines, 1
    each = ceil(len(states) / (width * height))
    runs = [set(states[first : first + each]) for first in range(0, len(states), each)]
    shown = [next((state for state in MARKS if state in run), "") for run in runs]
    return [_marks(shown[first : first + width]) for first in range(0, len(shown), width)], each
