"""A connection whose reader lags keeps some MiB in buffers, so one user may have only so many of those.

Refusing new connections would not do: any number can be opened first, and left unread afterwards.
"""

import asyncio
import gc
from collections import defaultdict
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakKeyDictionary

MAX_STALLED_OF_A_USER = 32
TOO_MANY = f"You have over {MAX_STALLED_OF_A_USER} connections that wait for their readers; use fewer at once."
_COLLECT_AFTER_S = 0.5

# For whom a task works, so that the tunnels that it opens count as theirs.
USER_ID: ContextVar[str | None] = ContextVar("user_id", default=None)


class Stall(Protocol):
    def is_stalled(self) -> bool: ...

    def cut(self) -> None: ...


class Stalls:
    def __init__(self) -> None:
        self._of: defaultdict[str, WeakKeyDictionary[Stall, None]] = defaultdict(WeakKeyDictionary)  # oldest first
        self._collecting: asyncio.TimerHandle | None = None

    def note(self, user_id: str, stall: Stall) -> None:
        """It has just begun to wait. Nothing tells of the end of each kind of wait, so they are asked."""
        own = self._of[user_id]
        own.pop(stall, None)
        for each in [each for each in own if not each.is_stalled()]:
            del own[each]
        if len(own) >= MAX_STALLED_OF_A_USER:
            del own[oldest := next(iter(own))]
            oldest.cut()
            self._collect_soon()
        own[stall] = None

    def _collect_soon(self) -> None:
        """A cut connection's buffers hang in cycles, and the collector goes by the count of objects, not their size."""
        loop = asyncio.get_running_loop()
        if self._collecting is None or self._collecting.when() < loop.time():
            self._collecting = loop.call_later(_COLLECT_AFTER_S, gc.collect)
