"""What a listener spends on connections that it has no reason to trust.

Past a total, whoever takes the most loses a connection. Refusing newcomers instead would let one caller shut out all.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any

PATIENCE_S = 75  # for a request to begin and its head to arrive
MAX_CONNECTIONS = 8192
MAX_HELD_BYTES = 64 * 2**20
_MOST_COUNTED_BYTES = MAX_HELD_BYTES // 4  # so that one large answer alone cuts nobody
CROWDED = "The hub has too many connections or unread answers, and yours take the most; use fewer at once."
_LAST_WORDS_S = 0.01  # an abort at once would drop them, and a close would wait for a caller who may never read


class Guests:
    def __init__(self, patience_s: float = PATIENCE_S, most: int = MAX_CONNECTIONS) -> None:
        self.patience_s = patience_s
        self._most = most
        self._of: dict[str, dict[Guest, int]] = {}  # by holder, oldest first, each with its bytes
        self._bytes_of: Counter[str] = Counter()
        self._count = self._bytes = 0

    def enter(self, guest: "Guest", held_bytes: int) -> None:
        held_bytes = min(held_bytes, _MOST_COUNTED_BYTES)
        own = self._of.setdefault(guest.holder, {})
        self._count += guest not in own
        self._add(guest.holder, held_bytes - own.get(guest, 0))
        own[guest] = held_bytes
        while self._bytes > MAX_HELD_BYTES:
            heaviest = self._of[self._bytes_of.most_common(1)[0][0]]
            max(heaviest, key=heaviest.__getitem__).crowd_out()
        if self._count > self._most:
            busiest = max(self._of.values(), key=len)
            next(iter(busiest)).crowd_out()

    def remove(self, guest: "Guest") -> int:
        """Answers what it held."""
        own = self._of[guest.holder]
        self._count -= 1
        self._add(guest.holder, -(held_bytes := own.pop(guest)))
        if not own:
            del self._of[guest.holder], self._bytes_of[guest.holder]
        return held_bytes

    def _add(self, holder: str, size_bytes: int) -> None:
        self._bytes += size_bytes
        self._bytes_of[holder] += size_bytes


class Guest:
    """One connection. Its holder is its address, until it shows whose it is."""

    def __init__(self, guests: Guests, transport: asyncio.Transport, tell_why: Callable[[], object]) -> None:
        """`tell_why` writes CROWDED, where its protocol has a place for that just now."""
        self.tell_why = tell_why
        self.holder: str = (transport.get_extra_info("peername") or ["unknown"])[0]
        self._guests, self._transport = guests, transport
        self._deadline: asyncio.TimerHandle | None = None
        self._has_left = False
        guests.enter(self, 0)

    def hold(self, size_bytes: int) -> None:
        """So much memory is now kept for it."""
        if not self._has_left:
            self._guests.enter(self, size_bytes)

    def belong_to(self, holder: str) -> None:
        if not self._has_left and holder != self.holder:
            held_bytes, self.holder = self._guests.remove(self), holder
            self._guests.enter(self, held_bytes)

    def expect(self, within_s: float, otherwise: Callable[[], object]) -> None:
        self.stop_expecting()
        if not self._has_left:
            self._deadline = asyncio.get_running_loop().call_later(within_s, otherwise)

    def stop_expecting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def crowd_out(self) -> None:
        tell_why = self.tell_why
        self.leave()
        if not self._transport.is_closing():
            tell_why()
        asyncio.get_running_loop().call_later(_LAST_WORDS_S, self._transport.abort)

    def cut(self) -> None:
        self.leave()
        self._transport.abort()

    def leave(self) -> None:
        self.stop_expecting()
        if not self._has_left:
            self._has_left, self.tell_why = True, _nothing  # or its owner and it would wait for a collection
            self._guests.remove(self)


def _nothing() -> None:
    pass


class InFront(asyncio.Protocol):
    """Passes everything on to a library's own protocol."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def data_received(self, data: bytes) -> None:
        self.inner.data_received(data)

    def eof_received(self) -> None:
        self.inner.eof_received()

    def pause_writing(self) -> None:
        self.inner.pause_writing()

    def resume_writing(self) -> None:
        self.inner.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.inner.connection_lost(exc)
