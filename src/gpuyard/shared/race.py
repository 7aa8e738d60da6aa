"""Running loops side by side."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def race(*loops: Coroutine[Any, Any, object]) -> None:
    """Run until one ends, cancel the rest, and raise that one's own error, which a TaskGroup would wrap."""
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def wait_at_most(event: asyncio.Event, seconds: float) -> bool:
    """Whether it was set in that time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await event.wait()
    return False
