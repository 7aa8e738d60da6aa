"""Gathers what a pass is given. What has not changed since the last pass is not made again."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Calendar
from gpuyard.hub.homes.placing import RESTORED, Placing
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.waiting import Profile, Waiter
from gpuyard.hub.power.sleepers import Sleeper, sleepers_among
from gpuyard.hub.queue.booked import bookings_of
from gpuyard.hub.queue.experience import Experience
from gpuyard.hub.queue.requests import Needs, read_needs, request_of, running_of, with_gangs_joined
from gpuyard.hub.quotas.policy import read_policy
from gpuyard.hub.quotas.use import recent_use
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic
from gpuyard.scheduler.model import Context, Policy, Request, Running, Server, Wait

T = TypeVar("T")
_SURROUNDINGS = (ROOM, Topic("homes"), Topic("images"))


@dataclass(frozen=True)
class Situation:
    waiters: dict[str, Waiter]
    needs: dict[Profile, Needs]
    placing: Placing
    servers: list[Server]
    queue: list[Request]
    held: dict[str, Wait]  # the waiters that are not in `queue`
    context: Context
    sleepers: Sequence[Sleeper] = ()

    def starts_the_same_as(self, other: "Situation") -> bool:
        """The times of running work are left out: they move estimates, and those can wait a moment."""

        def gist(of: Situation) -> tuple[object, ...]:
            stopping = [(work.id, work.stopping) for work in of.context.running]
            return of.servers, of.sleepers, of.queue, of.held, of.context.policy, of.context.bookings, stopping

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
        self.calendar = hub.service(Calendar)
        self._lock = threading.Lock()
        self._requests: _Memo[Request] = _Memo()
        self._running: _Memo[Running] = _Memo()
        self._stale = False
        self._policy: Policy | None = None
        self._placed: tuple[Placing, dict[Profile, Needs]] | None = None
        hub.store.observe(self._follow, first=True)

    def now(self, newcomer: Waiter | None = None) -> Situation:
        with self._lock:
            return self._hub.store.read_here(lambda db: self._gather(db, newcomer))

    def running(self) -> tuple[list[tuple[Server, tuple[Holding, ...]]], Context]:
        """The same without the queue."""
        with self._lock:
            fleet = [server.with_holdings() for server in self._hub.fleet.servers()]
            return fleet, self._hub.store.read_here(lambda db: self._context(db, fleet))

    def surroundings(self, db: Session, profile: Profile) -> tuple[Policy, Placing, Needs]:
        """For the writer's thread, so it takes no lock: it uses what the last pass read, and keeps nothing."""
        stale, policy, placed = self._stale, self._policy, self._placed
        if not stale and policy and placed and profile in placed[1] and (placing := placed[0].for_another_pass()):
            return policy, placing, placed[1][profile]._replace(held=placing.held(profile))
        placing = Placing(db, self._hub.fleet, [profile])
        return read_policy(db), placing, read_needs(db, placing, [profile])[profile]

    def _gather(self, db: Session, newcomer: Waiter | None) -> Situation:
        # In this order, work that is placed meanwhile is counted twice rather than not at all.
        waiters = self._hub.queue.waiters | ({newcomer.id: newcomer} if newcomer else {})
        fleet = [server.with_holdings() for server in self._hub.fleet.servers()]
        context, profiles = self._context(db, fleet), {waiter.profile for waiter in waiters.values()}
        placing, needs = self._needs(db, profiles)
        durations_s = self._experience.durations_s
        held = {id_: wait for id_, waiter in waiters.items() if (wait := needs[waiter.profile].held)}
        if restored_at := placing.restored_at:
            held |= {id_: RESTORED for id_, waiter in waiters.items() if waiter.queued_at < restored_at}
        queue = self._requests.round(
            request_of,
            ((id_, (w, needs[w.profile], durations_s.get(w.kin))) for id_, w in waiters.items() if id_ not in held),
        )
        paths = frozenset(path for each in needs.values() for path in each.ties.folders)
        servers = [placing.server(server, paths) for server, _ in fleet]
        sleepers = sleepers_among(self._hub.fleet.servers(), servers)
        return Situation(waiters, needs, placing, servers, queue, held, context, sleepers)

    def _needs(self, db: Session, profiles: set[Profile]) -> tuple[Placing, dict[Profile, Needs]]:
        if self._placed and self._placed[1].keys() >= profiles and (placing := self._placed[0].for_another_pass()):
            return placing, {each: self._placed[1][each]._replace(held=placing.held(each)) for each in profiles}
        placing = Placing(db, self._hub.fleet, profiles)
        self._placed = placing, read_needs(db, placing, profiles)
        return self._placed

    def _follow(self, topics: set[Topic]) -> None:
        if not topics.isdisjoint(_SURROUNDINGS):
            self._stale = True

    def _context(self, db: Session, fleet: list[tuple[Server, tuple[Holding, ...]]]) -> Context:
        if self._stale:  # before the transaction's first query, so that no change falls between
            self._policy, self._placed, self._stale = None, None, False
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
        now = time.time()
        policy = self._policy = self._policy or read_policy(db)
        usage = recent_use(db, members, now, policy.half_life_s)
        bookings = bookings_of(self.calendar.ahead, self._hub.queue, now)
        return Context(now, with_gangs_joined(members), policy, usage, self._experience.mix, bookings)
