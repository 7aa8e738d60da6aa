"""What one server may cost the hub. It outlasts a link, or an agent would get a new one by dialling again."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Literal
from weakref import WeakKeyDictionary

from gpuyard.hub.errors import TooOften
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.state import Hub

MESSAGES_PER_S = 200
BYTES_PER_S = 4 * 2**20
LINKS_PER_S = 4
BURST_S = 10
WINDOW_S = 3600

# Each of these leaves something behind: a row, an alert, a line in the history, an entry in the log.
Kind = Literal["GPUs", "checks", "adopted runs", "notices"]
PER_HOUR: dict[Kind, int] = {"GPUs": 256, "checks": 100, "adopted runs": 5000, "notices": 1000}


class Allowance:
    def __init__(self) -> None:
        self._paid_until_s = float("-inf")
        self._since_s = time.monotonic()
        self._seen: dict[Kind, set[int]] = {}
        self._spent: Counter[Kind] = Counter()

    async def pace(self, size_bytes: int, *, is_new_link: bool = False) -> None:
        """Slowed, not dropped: the socket fills, and the agent waits."""
        if (wait_s := self.pay(size_bytes, asyncio.get_running_loop().time(), is_new_link=is_new_link)) > 0:
            await asyncio.sleep(wait_s)

    def pay(self, size_bytes: int, now_s: float, *, is_new_link: bool = False) -> float:
        """Answers how long the message must wait."""
        cost_s = 1 / (LINKS_PER_S if is_new_link else MESSAGES_PER_S) + size_bytes / BYTES_PER_S
        self._paid_until_s = max(self._paid_until_s, now_s) + cost_s
        return self._paid_until_s - now_s - BURST_S

    def is_spent(self, now_s: float) -> bool:
        return self._paid_until_s - now_s > BURST_S

    def admits(self, kind: Kind, count: int) -> bool:
        self._turn_the_hour()
        if self._spent[kind] + count > PER_HOUR[kind]:
            return False
        self._spent[kind] += count
        return True

    def require(self, kind: Kind, count: int) -> None:
        if not self.admits(kind, count):
            raise TooOften(
                "faulty-agent",
                f"This agent has reported over {PER_HOUR[kind]:,} different {kind} within an hour, which no server "
                "has; restart or reinstall it. The hub takes new ones again within the hour.",
            )

    def require_each(self, kind: Kind, names: Iterable[Hashable]) -> None:
        """Only those count that are new in this hour."""
        self._turn_the_hour()
        seen = self._seen.setdefault(kind, set())
        new = set(map(hash, names)) - seen
        self.require(kind, len(new))
        seen |= new

    def _turn_the_hour(self) -> None:
        if time.monotonic() - self._since_s > WINDOW_S:
            self._since_s, self._seen, self._spent = time.monotonic(), {}, Counter()


def _allowances(_hub: Hub) -> WeakKeyDictionary[LiveServer, Allowance]:
    return WeakKeyDictionary()


def allowance_of(hub: Hub, server: LiveServer) -> Allowance:
    return hub.service(_allowances).setdefault(server, Allowance())
