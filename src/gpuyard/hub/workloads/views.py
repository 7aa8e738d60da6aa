"""A workload and what its server says of it now, in the API's shape."""

from typing import Any

from msgspec.structs import asdict

from gpuyard.hub.live.records import Holding
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.schemas import Container, Mount, Share, Work
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.variables import env_of
from gpuyard.protocol.mounts import FOLDERS_INSIDE
from gpuyard.protocol.workloads import ContainerSpec
from gpuyard.scheduler.model import AGENTS, WHOLE


def _mounts(spec: ContainerSpec) -> list[Mount]:
    return [Mount(kind="home", path=spec.home_inside, read_only=False)] * bool(spec.home) + [
        Mount(kind="folder", path=f"{FOLDERS_INSIDE}/{each.name}", read_only=each.read_only) for each in spec.folders
    ]


def work_fields(workload_id: str, task_id: str | None, name: str, owner: str) -> dict[str, Any]:
    """Of a `Work`. A task goes by its own id, since no route takes that of its run."""
    return {"kind": "task" if task_id else "container", "id": task_id or workload_id, "name": name, "owner": owner}


def work_of(holding: Holding) -> Work:
    return Work(**work_fields(holding.workload_id, holding.task_id, holding.name, holding.owner))


def container_view(workload: Workload, hub: Hub) -> Container:
    return Container.model_validate(placement_fields(workload, hub))


def placement_fields(workload: Workload, hub: Hub) -> dict[str, Any]:
    attempt, server = workload.attempt, hub.fleet.find(workload.assigned_server_id)
    holding = workload.state in HOLDING
    share = attempt.spec.share if attempt and holding else None
    status = server.work.statuses.get(workload.id) if server and holding else None
    status = status if status and status.attempt_id == workload.attempt_id else None
    fields = asdict(workload.wish) | {
        "id": workload.id,
        "name": workload.name,
        "env": env_of(hub.vault, workload),
        "simulated": bool(server and server.record.host and server.record.host.simulated),
        "owner": workload.owner.username,
        "project_id": workload.project_id,
        "project_name": workload.project.name if workload.project else None,
        "state": workload.state,
        "reason": workload.reason,
        "reason_code": workload.reason_code,
        "deleting": workload.deleting,
        "assigned_server_id": workload.assigned_server_id,
        "server_name": server.name if server else None,
        "assigned_pool_id": workload.pool_id or (workload.assigned_server_id and AGENTS),
        "pool_name": server and server.record.pool_name,
        "gpu_uuids": attempt.spec.gpu_uuids if attempt and holding else (),
        "share": share and Share(fraction=share.thousandths / WHOLE, memory_mib=share.memory_mib),
        "mig_uuid": status.mig_uuid if status else None,
        "pull": status.pull if status and status.phase == "pulling" else None,
        **{name: getattr(attempt, name) if holding else None for name in ("idle_stop_at", "kept_until")},
        "mounts": _mounts(attempt.spec) if attempt else [],
        "created_at": workload.created_at,
        **{name: getattr(attempt, name, None) for name in ("docker_id", "exit_code", "started_at", "ended_at")},
    }
    if workload.state == "queued":
        fields |= hub.queue.outlook.fields_of(workload.id)
    if attempt and holding:
        fields |= {"cpus": attempt.spec.cpus, "memory_mib": attempt.spec.memory_mib}
    if server and not server.online and (holding or (workload.deleting and not workload.task_id)):
        waits = "It is deleted once" if workload.deleting else "It keeps its GPUs until"
        why = f" {server.absence}" if server.absence else ""
        reason = f"{server.name} is offline.{why} {waits} that server is back."
        fields |= {"reason_code": "server-offline", "reason": reason}
        fields |= {"state": "unknown"} if holding else {}
    return fields
