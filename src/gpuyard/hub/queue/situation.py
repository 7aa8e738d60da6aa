"""Gathers what a pass is given. What has not changed since the last pass is not made again."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy.orm import Session

from gpuyard.hub.homes.placing import Placing
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.waiting import Profile, Waiter
from gpuyard.hub.queue.experience import Experience
from gpuyard.hub.queue.requests import Needs, read_needs, request_of, running_of, with_gangs_joined
from gpuyard.hub.quotas.policy import read_policy
from gpuyard.hub.quotas.use import recent_use
from gpuyard.hub.state import Hub
from gpuyard.scheduler.model import Context, Request, Running, Server, Wait

T = TypeVar("T")


@dataclass(frozen=True)
class Situation:
    waiters: dict[str, Waiter]
    needs: dict[Profile, Needs]
    placing: Placing
    servers: list[Server]
    queue: list[Request]
    held: dict[str, Wait]  # the waiters that are not in `queue`
    context: Context

    def starts_the_same_as(self, other: "Situation") -> bool:
        """The times of running work are left out: they move estimates, and those can wait a moment."""

        def gist(of: Situation) -> tuple[object, ...]:
            stopping = [(work.id, work.stopping) for work in of.context.running]
            return of.servers, of.queue, of.held, of.context.policy, stopping

        return gist(self) == gist(other)


class _Memo(Generic[T]):
    """Keeps the answers of one round for the next, and no longer."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[tuple[object, ...], T]] = {}

    def round(self, make: Callable[..., T], calls: Iterable[tuple[Hashable, tuple[object, ...]]]) -> list[T]:
        old, new = self._kept, {}
        for key, arguments in calls:
            kept = old.get(key)
            new[key] = kept if kept and kept[0] == arguments else (arguments, make(*arguments))
        self._kept = new
        return [answer for _, answer in new.values()]


class Situations:
    """For any thread but the event loop's."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._experience = Experience(hub.store)
        self._lock = threading.Lock()
        self._requests: _Memo[Request] = _Memo()
        self._running: _Memo[Running] = _Memo()

    def now(self, newcomer: Waiter | None = None) -> Situation:
        with self._lock:
            return self._hub.store.read_here(lambda db: self._gather(db, newcomer))

    def running(self) -> tuple[list[tuple[Server, tuple[Holding, ...]]], Context]:
        """The same without the queue."""
        with self._lock:
            fleet = [server.with_holdings() for server in self._hub.fleet.servers()]
            return fleet, self._hub.store.read_here(lambda db: self._context(db, fleet))

    def _gather(self, db: Session, newcomer: Waiter | None) -> Situation:
        # In this order, work that is placed meanwhile is counted twice rather than not at all.
        waiters = self._hub.queue.waiters | ({newcomer.id: newcomer} if newcomer else {})
        fleet = [server.with_holdings() for server in self._hub.fleet.servers()]
        context, profiles = self._context(db, fleet), {waiter.profile for waiter in waiters.values()}
        placing = Placing(db, self._hub.fleet, profiles)
        needs, durations_s = read_needs(db, placing, profiles), self._experience.durations_s
        held = {id_: wait for id_, waiter in waiters.items() if (wait := needs[waiter.profile].held)}
        queue = self._requests.round(
            request_of,
            ((id_, (w, needs[w.profile], durations_s.get(w.kin))) for id_, w in waiters.items() if id_ not in held),
        )
        paths = frozenset(path for each in needs.values() for path in each.ties.folders)
        servers = [placing.server(server, paths) for server, _ in fleet]
        return Situation(waiters, needs, placing, servers, queue, held, context)

    def _context(self, db: Session, fleet: list[tuple[Server, tuple[Holding, ...]]]) -> Context:
        self._experience.catch_up(db)
        durations_s = self._experience.durations_s
        members = self._running.round(
            running_of,
            (
                (holding.workload_id, (server.id, holding, durations_s.get(holding.kin)))
                for server, holdings in fleet
                for holding in holdings
            ),
        )
        now, policy = time.time(), read_policy(db)
        usage = recent_use(db, members, now, policy.half_life_s)
        return Context(now, with_gangs_joined(members), policy, usage, self._experience.mix)
