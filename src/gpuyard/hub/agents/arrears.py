"""What an agent has said and the store could not take. Its link stays, since the server is not at fault."""

import time
from collections.abc import Awaitable, Callable

from gpuyard.hub.errors import StoreTrouble

RETRY_S = 2.0


class Arrears:
    def __init__(self) -> None:
        self._steps: dict[type, Callable[[], Awaitable[None]]] = {}
        self._due_s = 0.0

    def __bool__(self) -> bool:
        return bool(self._steps)

    async def attempt(self, kind: type, step: Callable[[], Awaitable[None]]) -> None:
        """Messages are whole, so it replaces an earlier step of its kind."""
        try:
            await step()
            self._steps.pop(kind, None)
        except StoreTrouble:
            self._steps[kind], self._due_s = step, time.monotonic() + RETRY_S

    async def catch_up(self) -> None:
        if self._steps and time.monotonic() >= self._due_s:
            for kind, step in list(self._steps.items()):
                await self.attempt(kind, step)
