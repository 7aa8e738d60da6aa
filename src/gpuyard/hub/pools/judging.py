"""From what the hub wants of a Job or Pod and what the cluster shows, to a status for each run and what to do next.

It changes nothing. A run is said to have ended only when its command cannot be running, and never will.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from gpuyard.hub.pools.book import Run, Unit
from gpuyard.hub.tasks.life import WITH_THE_OTHERS
from gpuyard.kube import fate
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.launch import Settings
from gpuyard.kube.seen import Pod
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import STOP_GRACE_S, TIME_LIMIT, Phase, WorkloadStatus

OUTPUTS_PATIENCE_S = 1800  # a pod that keeps them holds its GPUs


class Make(Struct, frozen=True):
    """Create it held back, store its UID, and release it."""


class Release(Struct, frozen=True):
    uid: str


class Stop(Struct, frozen=True):
    pod: str
    uid: str
    grace_s: int


class Condemn(Struct, frozen=True):
    """Stored before its pod is deleted, so that the reason outlives a restart."""

    attempt_id: str
    why: Problem


class LookForNode(Struct, frozen=True):
    attempt_id: str
    node: str


class LookForPods(Struct, frozen=True):
    """Past the watches, which cannot prove an absence."""


class DeleteJob(Struct, frozen=True):
    uid: str


class Remove(Struct, frozen=True):
    pass


class Sweep(Struct, frozen=True):
    """Objects of the pool's that no run in the book has."""

    uids: frozenset[str]


Act = Make | Release | Stop | Condemn | LookForNode | LookForPods | DeleteJob | Remove | Sweep


@dataclass
class Judgement:
    statuses: dict[str, WorkloadStatus] = field(default_factory=dict)  # by workload, as is the next
    nodes: dict[str, str] = field(default_factory=dict)  # where Kubernetes has put it
    acts: list[Act] = field(default_factory=list)
    due_at: datetime | None = None


@dataclass
class Judge:
    unit: Unit
    cluster: Cluster
    settings: Settings
    now: datetime
    in_touch_since: datetime  # no limit runs while the hub or the cluster is away
    result: Judgement = field(default_factory=Judgement)

    def judge(self) -> Judgement:
        unit = self.unit
        if not unit.runs:
            job = self.cluster.jobs.get(unit.name)
            if uids := frozenset([*self.cluster.pods.get(unit.name, ()), *([job.metadata.uid] if job else [])]):
                self._do(Sweep(uids))
        for run in unit.runs.values():
            status = self._after_its_end(run) if run.ended_at else self._status(run)
            if status:
                self.result.statuses[run.id] = status
        if unit.runs and all(run.ended_at and run.deleting for run in unit.runs.values()):
            self._do(Remove())  # last, since it waits for the journal
        if verdicts := [act for act in self.result.acts if isinstance(act, Condemn)]:
            self.result.acts = [*verdicts]  # alone, or the act that keeps failing would keep them from being stored
        elif unit.rests_until and self.result.acts and not self._has_come(unit.rests_until):
            self.result.acts = []
        return self.result

    def _do(self, act: Act) -> None:
        if act not in self.unit.done and act not in self.result.acts:
            self.result.acts.append(act)

    def _has_come(self, moment: datetime) -> bool:
        if moment > self.now:
            self.result.due_at = min(moment, self.result.due_at or moment)
        return moment <= self.now

    def _limit(self, run: Run, limit_s: int, why: Problem) -> None:
        if self._has_come(max(run.placed_at, self.in_touch_since) + timedelta(seconds=limit_s)):
            detail = f"It did not start within {limit_s:,} s. {why.detail}"
            self._do(Condemn(run.attempt_id, Problem(code=why.code, detail=detail)))

    def _after_its_end(self, run: Run) -> WorkloadStatus | None:
        for pod in self.unit.pods_in(self.cluster):
            if pod.rank == run.rank and not (pod.is_finished or self._keeps_outputs(run, pod)):
                self._stop(run, pod)
        if Remove() in self.unit.done:
            return _status(run, "removed")
        return _status(run, "exited", exit_code=run.exit_code) if run.spec.task else None

    def _keeps_outputs(self, run: Run, pod: Pod) -> bool:
        if run.deleting or not (run.ended_at and pod.keeper and fate.is_over(pod)):
            return False
        return not self._has_come(max(run.ended_at, self.in_touch_since) + timedelta(seconds=OUTPUTS_PATIENCE_S))

    def _stop(self, run: Run, pod: Pod) -> None:
        if run.verdict and run.verdict.code == fate.NODE_LOST:  # no kubelet will ever confirm it
            self._do(Stop(pod.name, pod.uid, 0))
        elif not pod.is_deleted:
            self._do(Stop(pod.name, pod.uid, run.grace_s or STOP_GRACE_S))

    def _status(self, run: Run) -> WorkloadStatus | None:
        if run.object_uid is None:
            return self._unmade(run)
        ending = self.unit.ending(run.rank)
        pod = ending or self.unit.pod_in(self.cluster, run.rank)
        if pod is None:
            return self._podless(run, run.object_uid)
        if pod.spec.node_name:
            self.result.nodes[run.id] = pod.spec.node_name
        if ending or (run.verdict and run.verdict.code == fate.NODE_LOST):
            return self._ended(run, pod)
        return self._alive(run, pod)

    def _unmade(self, run: Run) -> WorkloadStatus | None:
        """Nothing is released before its UID is stored, so it has not run."""
        if run.must_stop:
            return _end(run, run.verdict)
        if self.unit.complaint:
            self._limit(run, self.settings.schedule_limit_s, self.unit.complaint)
        if not any(each.must_stop or each.ended_at for each in self.unit.runs.values()):
            self._do(Make())
        return _status(run, "starting", problem=self.unit.complaint)

    def _podless(self, run: Run, uid: str) -> WorkloadStatus | None:
        unit, job = self.unit, self.cluster.jobs.get(self.unit.name)
        if run.rank in unit.absent:
            if (last := unit.absent[run.rank]) and fate.has_succeeded(last, run.rank):
                return _status(run, "exited", exit_code=0, ended_at=last.status.completion_time, by_itself=True)
            return _end(run, run.verdict if run.must_stop else self._blaming(run, fate.DELETED))
        if run.must_stop and run.spec.task:
            self._do(DeleteJob(uid))
        if job is None or job.metadata.uid != uid or run.must_stop or run.started_at or fate.makes_no_more_pods(job):
            if unit.trusts_until is None or self._has_come(unit.trusts_until):
                self._do(LookForPods())
            return None
        if not job.is_released:
            self._do(Release(uid))
        words = self.cluster.warning_about(uid)
        why = Problem(code=fate.code_of(words), detail=f"The cluster makes no pod for it: {words}") if words else None
        self._limit(run, self.settings.schedule_limit_s, why or unit.complaint or _silent("made no pod for it"))
        return _status(run, "starting", problem=why or unit.complaint)

    def _alive(self, run: Run, pod: Pod) -> WorkloadStatus:
        node = pod.spec.node_name
        if node and node not in self.cluster.machines:
            self._do(LookForNode(run.attempt_id, node))
        if run.must_stop:
            self._stop(run, pod)
        if run.must_stop or pod.is_deleted:
            why = run.verdict if run.must_stop else self._blaming(run, fate.disruption(pod))
            return _status(run, "stopping", pod, problem=self.unit.complaint or why)
        if no_image := fate.failed_pull(pod):  # also the keeper's, or the outputs would be lost at the end
            self._do(Condemn(run.attempt_id, no_image))
        if fate.started_at(pod):
            limit_s = run.spec.time_limit_s
            if limit_s and run.started_at and self._has_come(run.started_at + timedelta(seconds=limit_s)):
                self._do(Condemn(run.attempt_id, fate.OUT_OF_TIME))
            return _status(run, "running", pod)
        if not pod.is_released:
            self._do(Release(pod.uid))
        why = no_image or fate.holdup(pod, self.cluster.warning_about(pod.uid)) or self.unit.complaint
        if node:
            self._limit(run, self.settings.start_limit_s, why or _silent(f"did not start it on {node}"))
        else:
            self._limit(run, self.settings.schedule_limit_s, why or _silent("gave it no node"))
        return _status(run, "starting", pod, problem=why)

    def _ended(self, run: Run, pod: Pod) -> WorkloadStatus:
        cause = fate.cause_of_end(pod, has_run=run.started_at is not None)
        by_itself = fate.is_over(pod) and not pod.is_deleted
        if run.must_stop and (not by_itself or (run.verdict and cause and cause.code == "start-failed")):
            cause = run.verdict
        end = fate.exit_of(pod)
        ending = {"exit_code": end.exit_code, "ended_at": end.finished_at, "by_itself": by_itself}
        return _end(run, self._blaming(run, cause), pod, **ending)

    def _blaming(self, run: Run, cause: Problem | None) -> Problem | None:
        """When one member fails, the Job's controller deletes the others' pods."""
        if cause == fate.DELETED:
            for other in self.unit.runs.values():
                pod = self.unit.ending(other.rank)
                has_failed = pod and not pod.is_deleted and pod.status.phase == "Failed"
                was_struck = pod and fate.disruption(pod) not in (None, fate.DELETED)
                if other is not run and (has_failed or was_struck or other.must_stop):
                    return WITH_THE_OTHERS
        return cause


def _silent(what: str) -> Problem:
    return Problem(code="start-timeout", detail=f"The cluster {what}, and does not say why.")


def _end(run: Run, why: Problem | None, pod: Pod | None = None, **fields: Any) -> WorkloadStatus:
    return _status(run, "failed" if why and why.code != TIME_LIMIT else "exited", pod, problem=why, **fields)


def _status(run: Run, phase: Phase, pod: Pod | None = None, by_itself: bool = False, **fields: Any) -> WorkloadStatus:
    return WorkloadStatus(
        workload_id=run.id,
        generation=run.generation - (by_itself and run.state == "stopping"),  # it had ended before that order
        attempt_id=run.attempt_id,
        phase=phase,
        gpu_uuids=run.spec.gpu_uuids,
        mig=run.spec.mig,
        docker_id=run.docker_id or (fate.container_id(pod) if pod else None),
        started_at=fate.started_at(pod) if pod else None,
        **fields,
    )
