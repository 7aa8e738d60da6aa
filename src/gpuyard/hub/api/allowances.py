"""How much of the hub one user can take at a time. It goes by account, so a class behind one address is forty users."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakValueDictionary

from starlette.types import Scope

from gpuyard.hub.api.connections import guest_of
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.auth.throttle import Throttle
from gpuyard.hub.errors import TooFast, TooOften
from gpuyard.hub.state import Hub

MAX_REQUESTS, WINDOW_S = 2000, 10
MAX_UNDER_WAY = 512
MAX_STREAMS = 100
LARGE_BODIES_AT_ONCE = 2


class Allowances:
    def __init__(self, _hub: Hub) -> None:
        self.requests = Throttle(MAX_REQUESTS, WINDOW_S)
        self.under_way: Counter[str] = Counter()
        self.streams: Counter[str] = Counter()
        self.turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


class Stay(ExitStack):
    """What one request or live stream takes of its user's allowance. As a context, it gives that back."""

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self._allowances: Allowances = scope["hub"].service(Allowances)
        self._guest = guest_of(scope)
        self.user_id: str | None = None

    def begin_request(self, actor: Actor) -> None:
        if self.user_id:
            return
        user_id = self._belong_to(actor)
        # An admin's script may have a whole fleet to set up, and can do worse than be quick.
        if not actor.may(Action.OVERSEE) and self._allowances.requests.count(user_id) > MAX_REQUESTS:
            raise TooFast(f"You can make {MAX_REQUESTS:,} requests in {WINDOW_S} s; wait a little.", WINDOW_S)
        if self._allowances.under_way[user_id] >= MAX_UNDER_WAY:
            raise TooFast(f"You have {MAX_UNDER_WAY} requests under way; let some finish.", 1)
        self.enter_context(_counted(self._allowances.under_way, user_id))

    def begin_stream(self, actor: Actor) -> None:
        user_id = self._belong_to(actor)
        if self._allowances.streams[user_id] >= MAX_STREAMS:
            raise TooOften("too-many-streams", f"You have {MAX_STREAMS} live streams open; close some tabs.")
        self.enter_context(_counted(self._allowances.streams, user_id))
        self._guest.stop_expecting()

    async def take_turn(self) -> None:
        """For a large body, which takes many times its size once it is parsed."""
        assert self.user_id
        turns = self._allowances.turns.setdefault(self.user_id, asyncio.Semaphore(LARGE_BODIES_AT_ONCE))
        await turns.acquire()
        self.callback(turns.release)

    def _belong_to(self, actor: Actor) -> str:
        assert actor.user_id
        self.user_id = actor.user_id
        self._guest.belong_to(actor.user_id)
        return actor.user_id


@contextmanager
def _counted(counts: Counter[str], key: str) -> Iterator[None]:
    counts[key] += 1
    try:
        yield
    finally:
        counts[key] -= 1
