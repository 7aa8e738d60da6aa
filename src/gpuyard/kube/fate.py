"""What a pod's status means for the work in it."""

import re
from datetime import datetime

from gpuyard.kube.api import sentence
from gpuyard.kube.seen import Job, Pod, Stage, condition_of
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import TIME_LIMIT

UNSCHEDULABLE, ROOM_TAKEN, NODE_LOST = "unschedulable", "room-taken", "node-lost"
DELETED = Problem(code="pod-deleted", detail="Its pod was deleted in the cluster, and not by gpuyard.")
OUT_OF_TIME = Problem(code=TIME_LIMIT, detail="It reached its time limit.")

_NO_IMAGE = ("ErrImagePull", "InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed")
_THROTTLED = "pull QPS exceeded"  # by the kubelet itself, when many pods start at once
_NO_NODE = ("DeletionByTaintManager", "DeletionByPodGC", "NodeLost", "NodeShutdown", "Terminated")


def is_over(pod: Pod) -> bool:
    """Its command does not run, and never will again."""
    # The keeper of outputs, or a sidecar of the cluster's, outlives the command. Without one, wait for the phase.
    outlived = pod.main.state.terminated is not None and len(pod.spec.containers) > 1
    return pod.is_finished or outlived or (pod.is_deleted and not pod.spec.node_name)


def started_at(pod: Pod) -> datetime | None:
    stage = pod.main.state.running or pod.main.state.terminated
    return stage.started_at if stage and stage.started_at and stage.started_at.year > 1970 else None


def container_id(pod: Pod) -> str | None:
    """As the node's processes name it, once the command has begun."""
    return (pod.main.container_id or pod.uid).rpartition("//")[2][:200] if started_at(pod) else None


def exit_of(pod: Pod) -> Stage:
    """A container that never began gets an exit code too, which is not its command's."""
    return (pod.main.state.terminated if started_at(pod) else None) or Stage()


def failed_pull(pod: Pod) -> Problem | None:
    """Before Kubernetes 1.32 a back-off does not name its cause, and then the next try tells."""
    for stage in _waiting(pod):
        has_failed = stage.reason in _NO_IMAGE or any(f": {reason}" in stage.message for reason in _NO_IMAGE)
        if has_failed and _THROTTLED not in stage.message:
            return _problem("pull-failed", "Its image could not be pulled", stage.message or stage.reason)
    return None


def code_of(refusal: str) -> str:
    """A quota that is full now has room again when other work ends."""
    return ROOM_TAKEN if "exceeded quota" in refusal else "cluster-refused"


def holdup(pod: Pod, warning: str | None) -> Problem | None:
    """Why it has yet to begin."""
    if not pod.spec.node_name:
        refusal = condition_of(pod.status.conditions, "PodScheduled", "False")
        if refusal is None or refusal.reason == "SchedulingGated":
            return None
        code = ROOM_TAKEN if "Insufficient" in refusal.message else UNSCHEDULABLE
        said = re.split(" (?:preemption:|no new claims to deallocate)", refusal.message)[0]  # of cures that it tried
        return _problem(code, "Kubernetes finds no node for it", said)
    words = next((each.message for each in _waiting(pod) if each.message), warning)
    return _problem("start-failed", "Its node cannot start it", words) if words else None


def disruption(pod: Pod) -> Problem | None:
    """What has struck it from outside."""
    status, struck = pod.status, condition_of(pod.status.conditions, "DisruptionTarget")
    reason, message = (
        (status.reason, status.message) if status.reason or not struck else (struck.reason, struck.message)
    )
    if reason == "DeadlineExceeded":
        return OUT_OF_TIME
    if reason in _NO_NODE:
        return _problem(NODE_LOST, f"Its node, {pod.spec.node_name}, went out of service", message or reason)
    if struck or reason in ("Evicted", "Preempting"):
        return _problem("evicted", "Kubernetes evicted it", message or reason)
    if reason:
        code = ROOM_TAKEN if reason.startswith("OutOf") else "start-failed"
        return _problem(code, "Its node turned it away", message or reason)
    return DELETED if pod.is_deleted else None


def cause_of_end(pod: Pod, *, has_run: bool = False) -> Problem | None:
    """None where its exit code tells all. A node that restarts forgets that a pod ran, and may turn it away."""
    cause, end = _cause_of_end(pod), pod.main.state.terminated
    is_forgotten = has_run and cause and cause.code in ("start-failed", ROOM_TAKEN)
    if is_forgotten or (not cause and end and end.reason == "Unknown"):
        words = pod.status.message or (end and end.message) or "its container is gone"
        return _problem(NODE_LOST, f"Its node, {pod.spec.node_name}, lost it, as in a restart", words)
    return cause


def _cause_of_end(pod: Pod) -> Problem | None:
    end = pod.main.state.terminated
    if struck := disruption(pod):
        return struck
    if not is_over(pod):  # it was removed without waiting for its node
        return DELETED
    if end and end.reason == "OOMKilled":
        return Problem(code="out-of-memory", detail="It ran out of memory, and was killed; ask for more.")
    if end and end.reason in ("StartError", "ContainerCannotRun"):
        return _problem("start-failed", "Its command could not start", end.message or end.reason)
    if exit_of(pod).exit_code is not None:
        return None
    for each in pod.status.init_container_statuses:
        if (stage := each.state.terminated) and stage.exit_code:
            words = stage.message or f"exit code {stage.exit_code}"
            return _problem("start-failed", f"The pod's `{each.name}` container failed", words)
    return _problem("start-failed", "Its pod ended with no word of its command", (end and end.message) or "no cause")


def has_succeeded(job: Job, rank: int) -> bool:
    """A Job remembers this of a pod that is gone."""
    spans = (each.partition("-") for each in job.status.completed_indexes.split(",") if each)
    by_index = any(int(first) <= rank <= int(last or first) for first, _, last in spans)
    return by_index or condition_of(job.status.conditions, "Complete") is not None


def makes_no_more_pods(job: Job) -> bool:
    has_ended = any(condition_of(job.status.conditions, kind) for kind in ("Complete", "Failed", "FailureTarget"))
    is_halted = job.metadata.deletion_timestamp is not None or (job.spec.suspend and job.is_released)
    return has_ended or is_halted or job.status.failed > 0


def _waiting(pod: Pod) -> list[Stage]:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return [each.state.waiting for each in statuses if each.state.waiting]


def _problem(code: str, what: str, words: str) -> Problem:
    return Problem(code=code, detail=f"{what}: {sentence(words)}")
