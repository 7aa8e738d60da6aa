"""`--watch` for the commands that look at this machine's GPUs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

import click
from rich.console import Console, RenderableType
from rich.live import Live

from gpuyard.cli.machine.gpu_tables import plain, show
from gpuyard.gpu.errors import GpuError
from gpuyard.gpu.sampler import SamplerProcess

Result = TypeVar("Result")


def watch_gpus(
    read: Callable[[SamplerProcess], Awaitable[Result]], view: Callable[[Result], RenderableType], *, as_lines: bool
) -> None:
    """A failure of the first read ends the command. A later one is shown, and watching goes on."""

    async def run(screen: ExitStack) -> None:
        sampler, console = SamplerProcess(), Console()
        try:
            frame: RenderableType | GpuError = view(await read(sampler))
            live = None
            if console.is_terminal and not as_lines:
                live = screen.enter_context(Live(console=console, auto_refresh=False))
            while True:
                if live:
                    live.update(plain(str(frame), "red") if isinstance(frame, GpuError) else frame, refresh=True)
                elif isinstance(frame, GpuError):
                    click.echo(plain(str(frame)).plain, err=True)
                else:
                    (click.echo if as_lines else show)(frame)
                await asyncio.sleep(1 - time.monotonic() % 1)
                try:
                    frame = view(await read(sampler))
                except GpuError as error:
                    frame = error
        finally:
            await sampler.close()

    with suppress(KeyboardInterrupt), ExitStack() as screen:
        asyncio.run(run(screen))
