"""Counts events for each key, in memory, and forgets them when their window ends."""

import time
from collections.abc import Hashable

from cachetools import TTLCache

MAX_KEYS = 50_000


class Throttle:
    def __init__(self, limit: int, window_s: float) -> None:
        self.limit = limit
        self._counts: TTLCache[Hashable, list[int]] = TTLCache(MAX_KEYS, window_s, time.monotonic)

    def count(self, key: Hashable) -> int:
        """Count one more, and answer the total in this window."""
        cell = self._counts.setdefault(key, [0])  # changed in place, since storing it again would extend the window
        cell[0] += 1
        return cell[0]

    def is_full(self, key: Hashable) -> bool:
        return self._counts.get(key, [0])[0] >= self.limit

    def take_back(self, key: Hashable) -> None:
        if cell := self._counts.get(key):
            cell[0] -= 1

    def forget(self, key: Hashable) -> None:
        self._counts.pop(key, None)
