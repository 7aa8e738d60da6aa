"""A live server, in the API's shapes."""

from typing import Any

import msgspec
from msgspec.structs import asdict
from pydantic import BaseModel

from gpuyard.gpu.statistics import statistics
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gangs.support import gang_support
from gpuyard.hub.health.tables import WHOLE_SERVER
from gpuyard.hub.health.troubles import has_problem, troubles_of
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.servers.schemas import GpuStatistics, ServerDetails

_ENCODER = msgspec.json.Encoder(enc_hook=BaseModel.model_dump)


def server_row(server: LiveServer) -> msgspec.Raw:
    """A `Server`, as JSON. Through its model, a list of them would take five times as long."""
    return msgspec.Raw(_ENCODER.encode(_row(server)))


def server_details(server: LiveServer) -> ServerDetails:
    record = server.record
    docker = server.inventory and server.inventory.docker
    gangs = gang_support(server.inventory)
    extra = {
        "host": record.host,
        "docker": docker,
        "agent_version": record.agent_version,
        "joined_at": record.joined_at,
        "task_address": gangs.uplink and gangs.uplink.address,
        "task_network_problem": gangs.problem and gangs.problem.detail,
    }
    return ServerDetails.model_validate(_row(server) | extra)


def gpu_statistics(server: LiveServer, actor: Actor) -> list[GpuStatistics]:
    if not server.gpus and server.report is None:
        raise Conflict("server-offline", f"{server.name} is offline, and has not reported its GPUs.")
    if not server.gpus and (problem := server.gpu_problem):
        raise Conflict(problem.code, problem.detail)
    holders = {holding.docker_id: holding for holding in server.record.holdings if holding.docker_id}
    gpus = [GpuStatistics.model_validate(statistics(gpu)) for gpu in server.gpus]
    for gpu in gpus:
        gpu.device_uuid = device if (device := server.device_uuid(gpu.uuid)) != gpu.uuid else None
    for process in (process for gpu in gpus for process in gpu.processes or ()):
        holder = holders.get(process.container_id or "")
        process.owner = holder.owner if holder else None
        process.container_name = holder.name if holder else server.container_name(process.container_id)
        # A Unix name that equals a username proves nothing, so outside work is shown to admins alone.
        if not actor.may_handle(holder.owner_id if holder else None):
            process.command = None
    return gpus


def _row(server: LiveServer) -> dict[str, Any]:
    record, load = server.record, server.report and server.report.load
    owners = server.derived(_owners)
    return {
        "id": record.id,
        "name": record.name,
        "ip_address": record.ip_address,
        "status": "online" if server.online else "offline",
        "last_online_at": server.heard_at or record.last_online_at,
        "cpu_percent": load and load.cpu_percent,
        "memory_percent": load and load.memory_percent,
        "disk_percent": max((disk.percent for disk in server.checkup.disks), default=None),
        "simulated": bool(record.host and record.host.simulated),
        "pool_id": record.pool_id,
        "pool_name": record.pool_name,
        "watched": server.watched,
        "problems": server.problems,
        "troubles": troubles_of(server),
        "has_problem": server.derived(has_problem),
        "closed": (why := server.closed) and f"{record.name} {why}.",
        "warning_count": [finding.verdict for finding in server.findings].count("warning"),
        "maintenance": record.maintenance.get(WHOLE_SERVER),
        "power": server.power,
        "gpus": [
            {
                "ordinal": ordinal,
                "uuid": gpu.uuid,
                "name": gpu.name,
                "health": gpu.health,
                "fault": gpu.fault and asdict(gpu.fault),
                "warnings": gpu.warnings and list(map(asdict, gpu.warnings)),
                "throttles": gpu.throttles,
                "maintenance": record.maintenance.get(gpu.uuid) if gpu.uuid else None,
                "owners": owners.get(gpu.uuid, ()),
                "outsider": server.outsider(gpu) if availability == "outside" else None,
                "availability": availability,
                "free_share": server.free_share(gpu, availability),
                "container_count": server.container_count(gpu),
                "gpu_percent": gpu.gpu_percent,
                "memory_total_mib": gpu.memory_total_mib,
                "memory_used_mib": gpu.memory_used_mib,
                "memory_free_mib": gpu.memory_free_mib,
                "memory_percent": gpu.memory_percent,
            }
            for ordinal, (gpu, availability) in enumerate(server.gpu_states(), 1)
        ],
    }


def _owners(server: LiveServer) -> dict[str | None, list[str]]:
    holdings = server.record.holdings
    held = {uuid for holding in holdings for uuid in holding.gpu_uuids}
    return {uuid: sorted({holding.owner for holding in holdings if uuid in holding.gpu_uuids}) for uuid in held}
