"""Each agent's link has several of these."""

import asyncio


class Flag(asyncio.Event):
    """An Event keeps its waiters in a deque, which takes 760 bytes while it is empty."""

    def __init__(self) -> None:
        super().__init__()
        self._waiters = []  # type: ignore[assignment]
