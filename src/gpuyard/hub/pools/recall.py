"""Tells a hub that was restored from a backup what ran in a pool after it: from the journal, and from what is there."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import Teller, Told, adopt_one
from gpuyard.hub.backups.asking import ADOPTED_AT_ONCE, MARGIN_S
from gpuyard.hub.backups.old_news import telling_no_successes
from gpuyard.hub.backups.signatures import Signatures
from gpuyard.hub.backups.tables import RESTORE, Restore
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gangs.forming import gang_in_a_pool
from gpuyard.hub.homes.places import owner_of
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.pools.launching import Record
from gpuyard.hub.pools.moving import free_slots
from gpuyard.hub.pools.node import slot_id
from gpuyard.hub.pools.pools import LivePool
from gpuyard.hub.pools.tables import Pool
from gpuyard.hub.state import Hub
from gpuyard.hub.store.statements import announce
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.reports import take_statuses
from gpuyard.hub.workloads.states import FINISHED
from gpuyard.hub.workloads.tables import HOLDS, Attempt, Workload
from gpuyard.kube import fate
from gpuyard.kube.api import path_of
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.journal import Entry, Journal
from gpuyard.kube.launch import RECORD_ANNOTATION
from gpuyard.kube.seen import Job, Pod
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ContainerSpec, Order, TaskRun, WorkloadStatus

T = TypeVar("T")

_ENDED = "It ended after the backup from which the hub was restored."
_RAN = Problem(code="ended-before-restore", detail="It ran after the backup from which the hub was restored.")
_UNSURE = Problem(code="ended-before-restore", detail="It was starting at the backup from which the hub was restored.")


class _Notes(Struct):
    annotations: dict[str, str] = {}


class _Noted(Struct):
    metadata: _Notes


class _Found(NamedTuple):
    order: Order
    uid: str
    node: str | None
    is_over: bool
    placed_at: datetime


class Recall:
    def __init__(self, hub: Hub, pool: LivePool, cluster: Cluster, restore: Restore) -> None:
        self._hub, self._pool, self._cluster, self._restore = hub, pool, cluster, restore
        self._left_alone: Counter[str] = Counter()
        self._has_ends = False

    @classmethod
    async def if_due(cls, hub: Hub, pool: LivePool, cluster: Cluster) -> "Recall | None":
        restore = await hub.store.read(lambda db: db.scalar(select(Restore)))
        return cls(hub, pool, cluster, restore) if restore and restore.id != pool.row.told_restore_id else None

    async def take_ended(self) -> None:
        """Before anything is judged, or a Job that the hub itself had removed would count as deleted, or as unmade."""
        if not self._has_ends:
            journal = Journal(self._pool.api, self._pool.id, self._pool.namespace)
            entries = await journal.since(self._restore.knows_until.timestamp() - MARGIN_S)
            await self._hub.store.write(partial(self._withdraw_containers, set(self._cluster.pods)))
            await self._in_batches(self._take_entry, sorted(entries.items(), key=lambda each: each[1].attempt))
            self._has_ends = True

    async def take_present(self) -> None:
        """Once the ends have freed their slots. What is over comes last, or it would take those of what runs."""
        found = sorted(await self._unknown(), key=lambda each: (each.is_over, each.placed_at))
        await self._in_batches(self._take_found, found)
        await self._hub.store.write(self._note_told)

    async def _in_batches(self, take: Callable[[Session, T], None], items: Sequence[T]) -> None:
        def some(at: int, db: Session) -> None:
            with telling_no_successes(db):
                for each in items[at : at + ADOPTED_AT_ONCE]:
                    take(db, each)

        for at in range(0, len(items), ADOPTED_AT_ONCE):
            await self._hub.store.write(partial(some, at))

    def _withdraw_containers(self, launches: set[str], db: Session) -> None:
        """No journal tells whether these ran and were stopped."""
        for each in db.scalars(select(Workload).where(Workload.pool_id == self._pool.id, HOLDS)).all():
            attempt = each.attempt
            is_old = attempt and attempt.placed_at < self._restore.restored_at and attempt.object_uid is None
            if attempt and is_old and not each.task_id and f"gpuyard-{attempt.id}" not in launches:
                attempt.verdict = _UNSURE

    def _take_entry(self, db: Session, item: tuple[str, Entry]) -> None:
        workload_id, entry = item
        task, known = db.scalar(select(Task).where(Task.id == entry.task_id)), db.get(Attempt, entry.attempt_id)
        if task is None or (known and known.ended_at):
            return
        is_plain = entry.reason_code in (None, FINISHED, "exit-code")
        status = WorkloadStatus(
            workload_id=workload_id,
            generation=1,
            attempt_id=entry.attempt_id,
            phase="removed",
            gpu_uuids=tuple(slot_id(None, 1 + each) for each in range(task.wish.gpus)),
            started_at=datetime.fromtimestamp(entry.started_s, UTC) if entry.started_s else None,
            ended_at=datetime.fromtimestamp(entry.ended_s, UTC),
            exit_code=entry.exit_code,
            problem=None if is_plain else Problem(code=entry.reason_code or "", detail=_ENDED),
        )
        if known:
            if entry.was_cancelled and task.state in UNENDED:
                life.cancel(db, [task], Problem(code="stopped-before-restore", detail=_ENDED))
            take_statuses(db, known.server_id, [status], 0)
            return
        spec = ContainerSpec(
            name=task.name,
            owner=owner_of(task.owner),
            image=task.wish.image,
            task=TaskRun(task_id=task.id, attempt=entry.attempt),
            gang=gang_in_a_pool(["its node"] * task.wish.servers, entry.rank),
        )
        order = Order(workload_id=workload_id, generation=1, attempt_id=entry.attempt_id, want="removed", spec=spec)
        placed_at = status.started_at or datetime.fromtimestamp(entry.ended_s, UTC)
        self._adopt(db, next(iter(self._pool.nodes()), None), Told(order, status, entry.was_cancelled, placed_at))

    async def _unknown(self) -> list[_Found]:
        cluster, found = self._cluster, []
        heads: list[Job | Pod] = [*cluster.jobs.values()]
        heads += [pod for name, pods in cluster.pods.items() for pod in pods.values() if pod.name == name]
        for head in heads:
            name, uid = head.metadata.name, head.metadata.uid
            if (
                head.is_released
                and not self._pool.book.unit(name).is_own(head)
                and (record := await self._record(head))
            ):
                pods = {pod.rank: pod for pod in cluster.pods.get(name, {}).values()}
                for rank, (workload_id, attempt_id, generation) in enumerate(record.members):
                    spec = replace(record.spec, gang=record.spec.gang and replace(record.spec.gang, rank=rank))
                    order = Order(
                        workload_id=workload_id,
                        generation=generation,
                        attempt_id=attempt_id,
                        want="running",
                        spec=spec,
                        project_id=record.project_id,
                    )
                    pod = pods.get(rank)
                    node, is_over = (pod.spec.node_name, fate.is_over(pod)) if pod else (None, True)
                    found.append(_Found(order, uid, node, is_over, record.placed_at))
        return found

    async def _record(self, head: Job | Pod) -> Record | None:
        path = path_of("jobs" if isinstance(head, Job) else "pods", self._pool.namespace, head.metadata.name)
        if noted := await self._pool.api.call_unless(404, "GET", path, None, _Noted):
            with suppress(Conflict, msgspec.DecodeError):
                sealed = noted.metadata.annotations.get(RECORD_ANNOTATION, "")
                return msgspec.json.decode(self._hub.vault.unseal(sealed), type=Record)
        return None

    def _take_found(self, db: Session, found: _Found) -> None:
        """It is adopted as starting. The next round sees how it really is, and moves it to its node."""
        order = found.order
        if db.get(Attempt, order.attempt_id):
            return
        known = db.scalar(select(Workload).where(Workload.id == order.workload_id))
        if known and known.pool_id == self._pool.id and not known.task_id and known.attempt and known.attempt.ended_at:
            known.assigned_server_id = None  # it was started again, and perhaps on another node
        nodes = list(filter(None, [self._pool.node_named(found.node), *self._pool.nodes()]))
        room = ((node, slots) for node in nodes if (slots := free_slots(db, node.id, order.spec)) is not None)
        node, slots = next(room, (nodes[0] if nodes else None, () if found.is_over else order.spec.gpu_uuids))
        status = WorkloadStatus(
            workload_id=order.workload_id,
            generation=max(order.generation, known.generation if known else 0),
            attempt_id=order.attempt_id,
            phase="starting",
            gpu_uuids=slots,
            mig=order.spec.mig,
        )
        self._adopt(db, node, Told(order, status, False, found.placed_at))
        if attempt := db.get(Attempt, order.attempt_id):
            attempt.object_uid, attempt.spec = found.uid, replace(attempt.spec, gpu_uuids=slots)

    def _adopt(self, db: Session, node: LiveServer | None, told: Told) -> None:
        if node:
            adopt_one(db, Teller(node, Signatures(self._hub.vault, None), self._restore, self._left_alone), told)
        elif told.order.spec.task and (task := db.scalar(select(Task).filter_by(id=told.order.spec.task.task_id))):
            # Its run needs a server to be recorded on, and the pool has none left.
            life.cancel(db, [task] if task.state in UNENDED else [], _RAN)

    def _note_told(self, db: Session) -> None:
        db.scalars(select(Pool).where(Pool.id == self._pool.id)).one().told_restore_id = self._restore.id
        record_event(db, "restore.told", Target("pool", self._pool.id, self._pool.name))
        announce(db, RESTORE)
