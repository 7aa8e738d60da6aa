"""`gpuyard shell` and `gpuyard exec`."""

import asyncio
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub
from gpuyard.client.attachment import Attachment
from gpuyard.client.tunnels import run_to_end
from gpuyard.errors import GpuyardError
from gpuyard.protocol.exec import TERM_PATTERN, Size
from gpuyard.protocol.tunnel import CHUNK_BYTES

_KILLED = 128  # plus the signal, as shells have it
_SIGPIPE = 13


@examples("gpuyard shell train")
@click.command()
@click.argument("name", metavar="CONTAINER")
def shell(name: str) -> None:
    """Open a shell in a running container.

    Leaving ends the shell and its jobs. Work under nohup or tmux goes on.
    """
    _attach(name, (), with_terminal=os.isatty(0))


@examples(
    "gpuyard exec train -- nvidia-smi", "tar c data | gpuyard exec train -- tar x", "gpuyard exec -t train -- top"
)
@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--tty", "-t", is_flag=True, help="Give it a terminal, for a program such as top.")
@click.argument("name", metavar="CONTAINER")
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
def exec(tty: bool, name: str, command: tuple[str, ...]) -> None:
    """Run a command in a running container, and exit with its code."""
    command = command[1:] if command[:1] == ("--",) else command
    if not command:
        raise click.UsageError("Give a command after --, or use `gpuyard shell`.")
    if command[0].startswith("-"):
        raise click.UsageError(f"Put {command[0]} before the container's name.")
    if tty and not os.isatty(0):
        raise click.UsageError("--tty needs a terminal on standard input; leave it out in a pipe.")
    _attach(name, command, with_terminal=tty)


def _attach(name: str, command: Sequence[str], with_terminal: bool) -> None:
    if with_terminal and sys.platform == "win32":
        raise GpuyardError("On Windows, open a terminal with `ssh`; `gpuyard ssh-config` sets that up.")
    term = os.environ.get("TERM", "")
    attachment = hub().terminals.attach(
        name, command, size=_size() if with_terminal else None, term=term if re.fullmatch(TERM_PATTERN, term) else None
    )
    try:
        run_to_end(_converse(attachment, with_terminal))
    except BrokenPipeError:
        sys.exit(_KILLED + _SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(_KILLED + signal.SIGINT)
    except asyncio.CancelledError:
        sys.exit(_KILLED + signal.SIGTERM)
    sys.exit(attachment.exit_code)


async def _converse(attachment: Attachment, with_terminal: bool) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    async with attachment:
        with ExitStack() as stack:
            if with_terminal:
                stack.enter_context(_raw_mode())
                loop.add_signal_handler(signal.SIGTERM, task.cancel)  # or the terminal would stay raw
                loop.add_signal_handler(signal.SIGWINCH, lambda: loop.create_task(attachment.resize(*_size())))
            threading.Thread(target=_send_input, args=(attachment, loop), daemon=True).start()
            async for stream, data in attachment.output():
                await asyncio.to_thread(_write, stream, data)  # input must flow while a slow reader holds up output


def _send_input(attachment: Attachment, loop: asyncio.AbstractEventLoop) -> None:
    """On a thread: the event loop cannot watch a file, and would leave a shared terminal non-blocking."""
    with suppress(RuntimeError, CancelledError):  # the program has ended first
        with suppress(OSError):
            while (data := os.read(0, CHUNK_BYTES)) and loop.is_running():
                asyncio.run_coroutine_threadsafe(attachment.write(data), loop).result()
        loop.call_soon_threadsafe(lambda: loop.create_task(attachment.end_input()))


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def _size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(0)
    size = Size.nearest(rows, columns)
    return size.rows, size.columns


@contextmanager
def _raw_mode() -> Iterator[None]:
    import termios  # Windows has neither
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)  # keeps what was typed ahead
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)
