"""Carries out what was judged. Each act can be repeated, and each deletion names its object's UID."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.errors import GpuyardError
from gpuyard.hub.errors import Conflict
from gpuyard.hub.pools import judging
from gpuyard.hub.pools.book import Run, Unit
from gpuyard.hub.pools.launching import launch_of
from gpuyard.hub.pools.pools import LivePool
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.kube import fate, objects
from gpuyard.kube.api import ApiError, path_of, resource_of
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.journal import Entry, Journal
from gpuyard.kube.launch import GATE, LAUNCH_LABEL, POOL_LABEL, RELEASED_ANNOTATION
from gpuyard.kube.mirror import Page
from gpuyard.kube.seen import Job, Pod
from gpuyard.protocol.facts import Problem

WATCH_LAG = timedelta(seconds=2)
_FINAL = (400, 403, 404, 413, 422)  # asking again would get the same answer


class JournalRefused(GpuyardError):
    """The Job stays meanwhile, as the only record of its run."""


class Performer:
    def __init__(self, hub: Hub, pool: LivePool, cluster: Cluster, unit: Unit) -> None:
        self._hub, self._pool, self._cluster, self._unit = hub, pool, cluster, unit
        self._api, self._runs = pool.api, [unit.runs[rank] for rank in sorted(unit.runs)]
        self._is_job = any(run.spec.task for run in self._runs)

    async def carry_out(self, act: judging.Act) -> None:
        """Raises ApiError and JournalRefused."""
        await self._hub.store.leading()
        match act:
            case judging.Make():
                await self._make()
            case judging.Release(uid):
                await self._release(uid)
            case judging.Stop(pod, uid, grace_s):
                await self._delete("pods", pod, uid, gracePeriodSeconds=grace_s)
            case judging.Condemn(attempt_id, why):
                await self._condemn([attempt_id], why)
            case judging.LookForNode(attempt_id, node):
                await self._look_for_node(attempt_id, node)
            case judging.LookForPods():
                await self._look_for_pods()
            case judging.DeleteJob(uid):
                await self._delete("jobs", self._unit.name, uid)
                self._unit.trusts_until = None
            case judging.Remove():
                await self._remove()
            case judging.Sweep():
                await self._sweep()
        if not isinstance(act, judging.LookForNode | judging.LookForPods):
            self._unit.done.add(act)

    def _path(self, resource: str, name: str | None = None) -> str:
        return path_of(resource, self._pool.namespace, name)

    async def _make(self) -> None:
        """If the hub dies before the UID is stored, nothing has run. If after, an absent object was deleted."""
        try:
            uid = await self._create()
        except Conflict as error:
            why = error.problem
        except ApiError as error:
            why = Problem(code=fate.code_of(error.reason), detail=f"The cluster refused it: {error}")
            if error.status not in _FINAL or (self._is_job and why.code == fate.ROOM_TAKEN):
                raise
        else:
            is_wanted = await self._hub.store.write(partial(_note_uid, self._runs, uid))
            self._unit.trusts_until = now() + WATCH_LAG
            if is_wanted:
                await self._release(uid)
            return
        await self._condemn([run.attempt_id for run in self._runs], why)

    async def _create(self) -> str:
        launch, api = await launch_of(self._hub, self._pool, self._runs), self._api
        resource, shape = ("jobs", Job) if self._is_job else ("pods", Pod)
        for body in objects.lasting(launch):
            path = self._path(resource_of(body["kind"]))
            # A full quota of storage refuses a claim before the cluster sees that it exists.
            is_claim = body["kind"] == "PersistentVolumeClaim"
            if not (is_claim and await api.call_unless(404, "GET", f"{path}/{body['metadata']['name']}", None, dict)):
                await api.create(path, body)
        made: Job | Pod | None = await api.create(self._path(resource), objects.main(launch), shape)
        made = made or await api.call("GET", self._path(resource, launch.name), None, shape)
        if made.metadata.labels.pool == launch.pool_id and not (self._unit.is_own(made) or made.is_released):
            await self._delete(resource, launch.name, made.metadata.uid)
            raise ApiError(409, "A Job that never ran, from before a restore, had its name")
        if made.metadata.labels.pool != launch.pool_id or not self._unit.is_own(made):
            raise Conflict("ran-before", f"The cluster has a {launch.name} already, which this hub did not make.")
        for body in objects.owned(launch, made.metadata.uid):
            await api.create(self._path(resource_of(body["kind"])), body)
        return made.metadata.uid

    async def _release(self, uid: str) -> None:
        if self._is_job:
            patch = {"metadata": {"uid": uid, "annotations": {RELEASED_ANNOTATION: "true"}}, "spec": {"suspend": False}}
        else:
            patch = {"metadata": {"uid": uid}, "spec": {"schedulingGates": [{"name": GATE, "$patch": "delete"}]}}
        await self._api.call_unless(
            404, "PATCH", self._path("jobs" if self._is_job else "pods", self._unit.name), patch
        )
        self._unit.done.add(judging.Release(uid))

    async def _delete(self, resource: str, name: str, uid: str, **options: int) -> None:
        body = {"preconditions": {"uid": uid}, "propagationPolicy": "Background", **options}
        try:
            await self._api.call("DELETE", self._path(resource, name), body)
        except ApiError as error:
            if error.status not in (404, 409):  # it is gone, or another has its name
                raise

    async def _condemn(self, attempt_ids: Sequence[str], why: Problem) -> None:
        def note(db: Session) -> None:
            for attempt in db.scalars(select(Attempt).where(Attempt.id.in_(attempt_ids))):
                attempt.verdict = why if why.code == fate.NODE_LOST else attempt.verdict or why

        await self._hub.store.write(note)

    async def _look_for_node(self, attempt_id: str, node: str) -> None:
        if await self._api.call_unless(404, "GET", path_of("nodes", None, node), None, dict) is None:
            why = Problem(code=fate.NODE_LOST, detail=f"Its node, {node}, was deleted from the cluster.")
            await self._condemn([attempt_id], why)
        else:
            self._unit.rests_until = now() + WATCH_LAG

    async def _look_for_pods(self) -> None:
        """The Job first: once that makes no more pods, a pod that is missing after it will never come."""
        unit, job = self._unit, None
        if self._is_job:
            job = await self._api.call_unless(404, "GET", self._path("jobs", unit.name), None, Job)
            job = job if job and job.metadata.uid == unit.first.object_uid else None
        own = f"{POOL_LABEL}={self._pool.id},{LAUNCH_LABEL}={unit.name}"
        page = await self._api.call("GET", self._path("pods"), None, Page[Pod], labelSelector=own)
        present = {pod.rank for pod in page.items or () if unit.is_own(pod)}
        for run in self._runs:
            is_done = job is None or fate.makes_no_more_pods(job) or fate.has_succeeded(job, run.rank)
            if run.rank not in present and (is_done or run.started_at):
                unit.absent[run.rank] = job
        unit.trusts_until = now() + WATCH_LAG

    async def _remove(self) -> None:
        if self._is_job and self._unit.first.object_uid:
            await self._write_journal()
        job = self._cluster.jobs.get(self._unit.name)
        uid = self._unit.first.object_uid or (job.metadata.uid if job and self._unit.is_own(job) else None)
        if uid:
            await self._delete("jobs" if self._is_job else "pods", self._unit.name, uid)
        for pod in self._unit.pods_in(self._cluster):
            if pod.uid != uid and not (job or pod.is_deleted):  # whoever deleted its Job left it behind
                await self._delete("pods", pod.name, pod.uid)

    async def _write_journal(self) -> None:
        try:
            entries = await self._hub.store.read(partial(_entries, self._runs))
            await Journal(self._api, self._pool.id, self._pool.namespace).add(entries)
        except ApiError as error:
            if error.status not in _FINAL:
                raise
            if error.status != 404:  # with its namespace, all is gone
                raise JournalRefused(f"Ended Jobs stay until the cluster takes their record: {error}") from error

    async def _sweep(self) -> None:
        """Being unknown to the hub is no reason to remove what may have run: the hub may be from a backup."""
        name, job = self._unit.name, self._cluster.jobs.get(self._unit.name)
        found: list[Job | Pod] = [job] if job else [*self._cluster.pods.get(name, {}).values()]
        labels = [each.metadata.labels.attempt for each in found]
        known = select(Attempt.id, Attempt.ended_at).where(Attempt.id.in_(labels))
        ends = dict(await self._hub.store.read(lambda db: db.execute(known).all()))
        for each, attempt_id in zip(found, labels, strict=True):
            if ends.get(attempt_id or "", not each.is_released):
                await self._delete("jobs" if job else "pods", each.metadata.name, each.metadata.uid)


def _note_uid(runs: Sequence[Run], uid: str, db: Session) -> bool:
    """Answers whether all are still to start."""
    for attempt in db.scalars(select(Attempt).where(Attempt.id.in_([run.attempt_id for run in runs]))):
        attempt.object_uid = uid
    return set(db.scalars(select(Workload.state).where(Workload.id.in_([run.id for run in runs])))) == {"starting"}


def _entries(runs: Sequence[Run], db: Session) -> dict[str, Entry]:
    entries = {}
    for run in runs:
        if (task := run.spec.task) and run.ended_at:
            entries[run.id] = Entry(
                task_id=task.task_id,
                attempt=task.attempt,
                rank=run.rank,
                attempt_id=run.attempt_id,
                started_s=round(run.started_at.timestamp()) if run.started_at else None,
                ended_s=round(run.ended_at.timestamp()),
                exit_code=run.exit_code,
                reason_code=run.reason_code,
                was_cancelled=life.get(db, task.task_id).state in ("cancelling", "cancelled"),
            )
    return entries
