"""The way into pods. The hub only names the pod, and the gateway carries all that goes in or out."""

import msgspec
from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import Job
from gpuyard.gateway.pods.messages import OUTPUTS_LOST, FindPod, InClaim, InPod, Namespace, ReadPodLog, Way
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.pools.book import Run
from gpuyard.hub.pools.pools import LivePool, Pools
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.states import DOWN
from gpuyard.hub.workloads.tables import Workload
from gpuyard.kube import fate
from gpuyard.kube.api import ApiError, path_of
from gpuyard.kube.launch import KEEPER
from gpuyard.kube.objects import homes
from gpuyard.kube.objects.helpers import KEPT_FOLDER, RECEIVER, files_pod
from gpuyard.kube.seen import Pod
from gpuyard.protocol.calls import LogText, ReadLog
from gpuyard.protocol.homes import HomeOf
from gpuyard.protocol.results import Left
from gpuyard.protocol.workloads import ENDED, ContainerSpec, Owner, WorkloadStatus

_NO_POD = LogText(text="[In a Kubernetes pool a container's log goes with its pod, which is gone.]\n", cursor="gone")
_NO_KEEPER = "its pod was stopped or lost, which in a pool they outlive only where the task has the home"


class _Errand(msgspec.Struct):
    """As much of any errand as tells where it is to be done."""

    type: str
    workload_id: str | None = None
    home: HomeOf | None = None
    class_folder: str | None = None


def with_files(status: WorkloadStatus, pod: Pod | None, spec: ContainerSpec) -> WorkloadStatus:
    """A cluster does not tell whether a run has a log or outputs, so each that began is looked at."""
    if status.docker_id:
        return replace(status, has_log=True, left=Left(log=True, output_files=1) if status.phase in ENDED else None)
    if status.phase in ENDED:
        return replace(status, left=Left())
    waits = pod and any(each.name == RECEIVER and each.state.running for each in pod.status.init_container_statuses)
    return replace(status, awaits_code=spec.task.code_id) if waits and spec.task else status


async def way_for(hub: Hub, job: Job) -> Way | None:
    """None where it is for an agent. Raises Conflict."""
    pools, server = hub.service(Pools), hub.fleet.find(job.server_id)
    if server and server.has_agent:
        return None
    errand = msgspec.json.decode(job.errand, type=_Errand)
    if errand.home and (pool := pools.find(job.server_id)):
        return InClaim(_namespace(pool), files_pod(pool.id, pool.settings, errand.home.owner, errand.class_folder))
    if (found := _run(hub, errand.workload_id or job.workload_id)) is None:
        return None
    pool, run = found
    if errand.type == "send-outputs":
        return await _way_to_outputs(hub, pool, run)
    if (pod := _pod(pool, run.id)) is None:
        raise Conflict("not-running", "The container has stopped.")
    return InPod(_namespace(pool), pod.name)


async def find_pod(hub: Hub, question: FindPod) -> InPod | None:
    found = _run(hub, question.workload_id)
    pod = _pod(found[0], question.workload_id) if found else None
    return InPod(_namespace(found[0]), pod.name) if found and pod else None


async def read_log(hub: Hub, workload: Workload, asked: ReadLog) -> LogText:
    pool = hub.service(Pools).find(workload.pool_id)
    pod = _pod(pool, workload.id) if pool else None
    if pool and pod and fate.started_at(pod):
        question = ReadPodLog(pod=InPod(_namespace(pool), pod.name), uid=pod.uid, tail=asked.tail, after=asked.after)
        return await hub.service(GatewayProcess).ask(question, LogText)
    is_gone = pod is None and workload.state in DOWN and workload.docker_id
    return _NO_POD if is_gone and asked.after != _NO_POD.cursor else LogText(text="", cursor=asked.after)


def can_outputs_wait(hub: Hub, run: Workload) -> bool:
    """For room on the hub. Not in a pod, which would hold its GPUs meanwhile."""
    pool = hub.service(Pools).find(run.pool_id)
    return not (pool and run.attempt) or homes.takes_outputs(run.attempt.spec, run.wish.servers, pool.settings)


def runs_by_folder(db: Session, folders: tuple[str, ...]) -> dict[str, str]:
    """The id of the run whose outputs each of these holds, where the hub knows it."""
    first_ids = {folder.partition("-")[0] for folder in folders}
    firsts = select(Workload.task_id, Workload.task_attempt, Workload.id).where(Workload.id.in_(first_ids)).subquery()
    members = select(firsts.c.id, Workload.rank, Workload.id).join(
        firsts, (Workload.task_id == firsts.c.task_id) & (Workload.task_attempt == firsts.c.task_attempt)
    )
    known: dict[str, str] = {}
    for first_id, rank, run_id in db.execute(members):
        known |= {_folder(first_id, rank or 0): run_id, first_id: first_id}
    return {folder: known[folder] for folder in folders if folder in known}


async def _way_to_outputs(hub: Hub, pool: LivePool, run: Run) -> Way:
    members = pool.book.units[run.launch]
    if not homes.takes_outputs(run.spec, len(members.runs), pool.settings):
        if (pod := _pod(pool, run.id)) is None or pod.keeper is None:
            raise Conflict(OUTPUTS_LOST, _NO_KEEPER)
        return InPod(_namespace(pool), pod.name, KEEPER, KEPT_FOLDER)
    if not await _has_claim(pool, run.spec.owner):
        raise Conflict(OUTPUTS_LOST, "the owner's volume claim was deleted")
    folder = _folder(members.first.id, run.rank if len(members.runs) > 1 else None)
    return InClaim(_namespace(pool), files_pod(pool.id, pool.settings, run.spec.owner), folder)


async def _has_claim(pool: LivePool, owner: Owner) -> bool:
    path = path_of("persistentvolumeclaims", pool.namespace, homes.claim_name(owner))
    try:
        return await pool.api.call_unless(404, "GET", path, None, dict) is not None
    except ApiError as error:
        raise Conflict("cluster-refused" if error.status else "cluster-unreachable", error.reason) from error


def _folder(first_id: str, rank: int | None) -> str:
    return homes.outputs_path(first_id, rank).rpartition("/")[2]


def _run(hub: Hub, workload_id: str | None) -> tuple[LivePool, Run] | None:
    """Not by its server, since its node may have been deleted."""
    pools = hub.service(Pools).all()
    return next(((pool, run) for pool in pools if (run := pool.book.runs.get(workload_id or ""))), None)


def _pod(pool: LivePool, workload_id: str) -> Pod | None:
    """A pool that is away must not pass for one that has lost the pod."""
    if (pod := pool.pod_of(workload_id)) is None and not (pool.cluster and pool.cluster.is_current):
        raise Conflict("server-offline", f"The pool {pool.name} is offline. {pool.problem or ''}".strip())
    return pod


def _namespace(pool: LivePool) -> Namespace:
    return Namespace(pool.credentials, pool.namespace)
