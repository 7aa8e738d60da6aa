"""Running a program in a container. The tunnel's data is its standard input and output."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument
MAX_CELLS = 10_000
TERM_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}"
DEFAULT_TERM = "xterm-256color"

Cells = Annotated[int, Meta(ge=1, le=MAX_CELLS)]


class Size(Struct, frozen=True, tag="size"):
    """Also a note to the server, when the window changes."""

    rows: Cells
    columns: Cells

    @classmethod
    def nearest(cls, rows: int, columns: int) -> "Size":
        """A terminal that does not know its size says 0."""
        return cls(min(rows or 24, MAX_CELLS), min(columns or 80, MAX_CELLS))


class Exec(Struct, frozen=True, kw_only=True, tag="exec"):
    """With neither `command` nor `script`, a shell.

    It has no user and no variables of its own, so it can see no more than the container's first process does.
    Closing the tunnel hangs it up.
    """

    workload_id: str
    command: tuple[str, ...] | None = None
    script: str | None = None  # for the shell, as SSH sends it
    terminal: Size | None = None  # None: pipes
    term: str = DEFAULT_TERM


class Flow(Struct, frozen=True, tag="flow"):
    """From a browser, whose WebSocket cannot stop reading."""

    paused: bool


class Stderr(Struct, frozen=True, tag="stderr"):
    data: bytes


class Exited(Struct, frozen=True, tag="exited"):
    """The server's last note. It then waits for the close."""

    code: int
