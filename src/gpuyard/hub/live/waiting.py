"""The waiting workloads, in memory, with what the scheduler last said of each."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import select

from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import among
from gpuyard.hub.store.store import Store
from gpuyard.hub.workloads.tables import Attempt, Wish, Workload
from gpuyard.scheduler.model import AGENTS, Estimate, Slot, Wait

JUST_QUEUED = Wait("just-queued", "It has just joined the queue.")
NOT_YET_KNOWN = Estimate(None, "Its start is being worked out.")

Kin = str | tuple[str, str]


def kin_of(owner_id: str, name: str, wish: Wish) -> Kin:
    """Tasks of one kin are taken to last equally long: those of a sweep, or else an owner's of one name."""
    return wish.sweep_id or (owner_id, name)


class Profile(NamedTuple):
    """All that decides which pool, home, folders and driver a workload needs. A whole sweep has one."""

    owner_id: str
    project_id: str | None
    image: str
    home: bool
    root: bool
    of_class: bool
    pool_id: str | None
    shares: bool
    spans: bool


@dataclass(frozen=True, slots=True, eq=False)
class Waiter:
    id: str
    task_id: str | None
    name: str
    profile: Profile
    kin: Kin | None
    wish: Wish
    assigned_server_id: str | None
    previous_gpu_uuids: tuple[str, ...] | None  # None: it was never placed
    queued_at: datetime

    @classmethod
    def of(cls, row: Any, previous_gpu_uuids: tuple[str, ...] | None) -> "Waiter":
        """`row` is a Workload, or its columns."""
        wish = row.wish
        profile = Profile(
            row.owner_id,
            row.project_id,
            wish.image,
            wish.home,
            wish.root,
            of_class=wish.class_folder is not None,
            pool_id=row.pool_id or wish.pool_id or (AGENTS if row.assigned_server_id or wish.server_id else None),
            shares=bool(wish.gpu_share or wish.gpu_memory_mib),
            spans=wish.servers > 1,
        )
        server_id = None if row.pool_id else row.assigned_server_id  # a node keeps none of its files
        kin = kin_of(row.owner_id, row.name, wish) if row.task_id else None
        return cls(row.id, row.task_id, row.name, profile, kin, wish, server_id, previous_gpu_uuids, row.queued_at)


@dataclass(frozen=True, slots=True)
class Outlook:
    waits: Mapping[str, Wait] = field(default_factory=dict)
    estimates: Mapping[str, Estimate] = field(default_factory=dict)  # in the order of turns
    forecast: Sequence[Slot] = ()
    kept: Collection[tuple[str, str]] = ()  # as in a Plan
    pulls: Mapping[tuple[str, str], str] = field(default_factory=dict)
    stuck: Mapping[str, str] = field(default_factory=dict)  # why these cannot start as they are, and what could

    def fields_of(self, workload_id: str) -> dict[str, Any]:
        wait = self.waits.get(workload_id, JUST_QUEUED)
        fields = outlook_fields(wait, self.estimates.get(workload_id, NOT_YET_KNOWN))
        return fields | {"reason": self.stuck.get(workload_id, wait.reason)} if wait.never else fields


def outlook_fields(wait: Wait | None, estimate: Estimate) -> dict[str, Any]:
    return {
        "reason": wait and wait.reason,
        "reason_code": wait and wait.code,
        "estimated_start": estimate.at and datetime.fromtimestamp(round(max(estimate.at, time.time())), UTC),
        "no_estimate_reason": estimate.unknown,
    }


class WaitingList:
    """Other threads read this without a lock, so each attribute is replaced whole and never changed in place."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.waiters = store.read_here(lambda db: _waiters(db.execute(_ALL)))  # by id, in the order of arrival
        self.outlook = Outlook()
        store.observe(self._follow)

    def in_turn(self) -> list[Waiter]:
        waiters = self.waiters
        return [waiters[each] for each in {**self.outlook.estimates, **waiters} if each in waiters]

    def _follow(self, topics: set[Topic]) -> None:
        old = self.waiters
        ids = {id_ for name, id_ in topics if id_ and (name == "queued" or (name == "workload" and id_ in old))}
        if not ids:
            return
        new, loaded = old.copy(), _waiters(self._store.just_written().execute(_SOME, {"ids": list(ids)}))
        for id_ in ids:
            new.pop(id_, None)
        in_order = (
            not (new and loaded) or next(reversed(new.values())).queued_at <= next(iter(loaded.values())).queued_at
        )
        new |= loaded
        self.waiters = new if in_order else dict(sorted(new.items(), key=lambda item: item[1].queued_at))


_COLUMNS = ("id", "task_id", "name", "owner_id", "project_id", "wish", "assigned_server_id", "pool_id", "queued_at")
_WAITING = (
    select(*(getattr(Workload, name) for name in _COLUMNS), Attempt.spec)
    .outerjoin(Attempt, Attempt.id == Workload.attempt_id)
    .order_by(Workload.queued_at, Workload.number)
)
_ALL = _WAITING.where(Workload.state == "queued")
# As an expression, the state keeps SQLite from going through all that waits by that index.
_SOME = _WAITING.where(among(Workload.id, "ids"), (Workload.state == "queued").is_(True))


def _waiters(rows: Iterable[Any]) -> dict[str, Waiter]:
    return {row.id: Waiter.of(row, row.spec.gpu_uuids if row.spec else None) for row in rows}
