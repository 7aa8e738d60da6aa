"""What it takes to count, filter and pick servers, at a fifteenth of the size of their rows."""

from typing import Literal

import msgspec
from pydantic import Field

from gpuyard.hub.api.fields import Answer
from gpuyard.hub.health.troubles import has_problem, troubles_of
from gpuyard.hub.live.server import LiveServer


class ServerBrief(Answer):
    id: str
    name: str
    ip_address: str | None
    status: Literal["online", "offline"]
    simulated: bool
    pool_id: str
    pool_name: str
    gpu_models: list[str]
    gpu_count: int
    free_gpu_count: int
    asleep: bool
    missing: bool = Field(description="It is offline, and nobody meant it to be.")
    has_problem: bool = Field(description="Other than that.")
    under_maintenance: bool = Field(description="The server, or one of its GPUs.")


def server_brief(server: LiveServer) -> msgspec.Raw:
    """A `ServerBrief`, as JSON."""
    return server.derived(_as_json)


def _as_json(server: LiveServer) -> msgspec.Raw:
    return msgspec.Raw(_brief(server).model_dump_json().encode())


def _brief(server: LiveServer) -> ServerBrief:
    record, gpus = server.record, server.gpus
    return ServerBrief(
        id=record.id,
        name=record.name,
        ip_address=record.ip_address,
        status="online" if server.online else "offline",
        simulated=bool(record.host and record.host.simulated),
        pool_id=record.pool_id,
        pool_name=record.pool_name,
        gpu_models=sorted({gpu.name for gpu in gpus if gpu.name}),
        gpu_count=len(gpus),
        free_gpu_count=sum(state == "free" for _, state in server.gpu_states()) if server.online else 0,
        asleep=server.power.asleep,
        missing=any(trouble.kind == "offline" for trouble in troubles_of(server)),
        has_problem=has_problem(server),
        under_maintenance=any(each.state != "open" for each in record.maintenance.values()),
    )
