"""`gpuyard top`."""

import contextlib
import os
import queue
import select
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

import click
from rich.live import Live
from rich.text import Text

from gpuyard.cli.flags import examples
from gpuyard.cli.fleet.top_frame import frame
from gpuyard.cli.fleet.top_sections import Glance
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import print_json
from gpuyard.cli.terminal import console
from gpuyard.client import Client, GpuyardError, HubError, Unreachable

REFRESH_S = 1.0
OLD_AFTER_S = 5.0
_TICK_S = 0.1
_PIPED_MAP_WIDTH = 100


@examples("gpuyard top", "gpuyard top --json | jq .gpu_counts.free")
@click.command()
@click.option("--once", is_flag=True, help="Print everything once, as in a pipe.")
@json_option
def top(once: bool, as_json: bool) -> None:
    """Show what is free, what is broken, who holds what, what is idle and who waits. Press q to quit."""
    client = hub()
    if as_json:
        print_json(client.overview())
        return
    rights = client.me().rights
    look = partial(_look, client, rights)
    glance, terminal = look(), console()
    if sys.stdout.isatty() and not terminal.is_dumb_terminal and not once:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # or `kill` would leave the terminal without echo
        with contextlib.suppress(KeyboardInterrupt):
            _watch(look, glance)
    else:
        for line in frame(glance, min(terminal.width, _PIPED_MAP_WIDTH), height=None):
            line.rstrip()
            terminal.print(line, soft_wrap=True)


def _look(client: Client, rights: Collection[str]) -> Glance:
    personal = "container.create" in rights and "everyone.manage" not in rights
    own = [container for container in client.containers.list() if not container.ended] if personal else None
    return Glance(
        overview=client.overview(), own=own, notices=client.notices.list(), of_admin="server.maintain" in rights
    )


def _keep_looking(look: Callable[[], Glance], news: queue.SimpleQueue[Glance | GpuyardError]) -> None:
    while True:
        time.sleep(REFRESH_S)
        try:
            news.put(look())
        except GpuyardError as error:
            news.put(error)


def _watch(look: Callable[[], Glance], glance: Glance) -> None:
    # The hub is asked on another thread, so that q and a resize work while it is silent.
    news: queue.SimpleQueue[Glance | GpuyardError] = queue.SimpleQueue()
    threading.Thread(target=_keep_looking, args=(look, news), daemon=True).start()
    terminal, heard_s, drawn = console(), time.monotonic(), None
    with _keyboard() as keys, Live(console=terminal, screen=True, auto_refresh=False) as live:
        while True:
            match None if news.empty() else news.get():
                case Glance() as latest:
                    glance, heard_s = latest, time.monotonic()
                case Unreachable() | HubError(status=500 | 503) | None:
                    pass
                case refusal:
                    raise refusal
            silent_s = time.monotonic() - heard_s
            shown = (replace(glance, silent_s=int(silent_s) if silent_s >= OLD_AFTER_S else None), *terminal.size)
            if shown != drawn:
                live.update(Text("\n", no_wrap=True).join(frame(*shown)), refresh=True)
                drawn = shown
            if select.select(keys, [], [], _TICK_S)[0] and _quits(os.read(keys[0], 1024)):
                return


def _quits(typed: bytes) -> bool:
    """Nothing at all is what a terminal that has been closed gives."""
    return not typed or b"q" in typed.lower()


@contextlib.contextmanager
def _keyboard() -> Iterator[list[int]]:
    """The descriptors that give keys as they are pressed: one, or none where input is not a terminal."""
    if not sys.stdin.isatty():
        yield []
        return
    descriptor = sys.stdin.fileno()
    before = termios.tcgetattr(descriptor)
    try:
        tty.setcbreak(descriptor)
        yield [descriptor]
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)
