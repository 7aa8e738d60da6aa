"""The work that the hub has placed in a pool, in memory, by the Job or Pod that runs it."""

import asyncio
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.store.statements import among
from gpuyard.hub.workloads.states import State
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.seen import Job, Pod
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ContainerSpec, WorkloadStatus


class Run(NamedTuple):
    """A workload, with its latest attempt."""

    id: str
    rank: int
    generation: int
    state: State
    reason_code: str | None
    deleting: bool
    attempt_id: str
    server_id: str
    spec: ContainerSpec
    object_uid: str | None
    verdict: Problem | None
    grace_s: int | None
    docker_id: str | None
    exit_code: int | None
    placed_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def launch(self) -> str:
        """A task's is named for its attempt's number, so the cluster refuses a second one, whoever tries."""
        task = self.spec.task
        return f"gpuyard-{task.task_id}-{task.attempt}" if task else f"gpuyard-{self.attempt_id}"

    @property
    def must_stop(self) -> bool:
        return self.state == "stopping" or self.verdict is not None


_RUNS = (
    select(
        Workload.id,
        func.coalesce(Workload.rank, 0),
        *(getattr(Workload, name) for name in Run._fields[2:7]),
        *(getattr(Attempt, name) for name in Run._fields[7:]),
    )
    .join(Attempt, Attempt.id == Workload.attempt_id)
    .where(Workload.pool_id == bindparam("pool_id"), Workload.deleted_at.is_(None))
)
_SOME = _RUNS.where(among(Workload.id, "ids"))


@dataclass(slots=True, eq=False)
class Unit:
    """One Job, or one container's Pod. None of this is stored: after a restart the cluster is asked again."""

    name: str
    runs: dict[int, Run] = field(default_factory=dict)  # by rank
    endings: dict[tuple[str | None, int], Pod] = field(default_factory=dict)  # by attempt label and rank
    absent: dict[int, Job | None] = field(default_factory=dict)  # the ranks that are known to get no pod
    done: set[Hashable] = field(default_factory=set)  # acts, which the watch may have yet to show
    stored: dict[str, WorkloadStatus] = field(default_factory=dict)
    complaint: Problem | None = None  # why its last act failed
    is_busy: bool = False
    rests_until: datetime | None = None  # after an act that failed
    trusts_until: datetime | None = None  # the watch may lag until then

    @property
    def first(self) -> Run:
        return self.runs[min(self.runs)]

    def is_own(self, seen: Job | Pod) -> bool:
        return any(run.attempt_id == seen.metadata.labels.attempt for run in self.runs.values())

    def pods_in(self, cluster: Cluster) -> list[Pod]:
        return list(filter(self.is_own, cluster.pods.get(self.name, {}).values()))

    def pod_in(self, cluster: Cluster, rank: int) -> Pod | None:
        return next((pod for pod in self.pods_in(cluster) if pod.rank == rank), None)

    def ending(self, rank: int) -> Pod | None:
        return self.endings.get((self.first.attempt_id, rank))


class Book:
    def __init__(self, pool_id: str) -> None:
        self._pool_id = pool_id
        self.runs: dict[str, Run] = {}
        self.units: dict[str, Unit] = {}
        self.changed = asyncio.Event()
        self._outdated: set[str] = set()

    def outdate(self, workload_ids: Iterable[str]) -> None:
        self._outdated.update(workload_ids)
        self.changed.set()

    def take_outdated(self) -> set[str]:
        outdated, self._outdated = self._outdated, set()
        return outdated

    def read(self, db: Session, ids: Collection[str] | None) -> list[Run]:
        given = {"pool_id": self._pool_id} | ({} if ids is None else {"ids": list(ids)})
        return [Run(*row) for row in db.connection().execute(_RUNS if ids is None else _SOME, given)]

    def replace(self, ids: Collection[str], runs: list[Run]) -> list[Run]:
        """Answers the runs that went, and those that came."""
        old = [self.runs.pop(id_) for id_ in ids if id_ in self.runs]
        for run in old:
            self.units[run.launch].runs.pop(run.rank, None)
        for run in runs:
            self.runs[run.id] = self.unit(run.launch).runs[run.rank] = run
        return old + runs

    def unit(self, name: str) -> Unit:
        return self.units.get(name) or self.units.setdefault(name, Unit(name))

    def workload_of(self, pod: Pod | None) -> str | None:
        unit = self.units.get(pod.metadata.labels.launch or "") if pod else None
        return run.id if pod and unit and unit.is_own(pod) and (run := unit.runs.get(pod.rank)) else None
