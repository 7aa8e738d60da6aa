from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.load import idle
from gpuyard.hub.load.settings import ShareSettings
from gpuyard.hub.results import finding
from gpuyard.hub.results.log_routes import Rank, Viewing
from gpuyard.hub.tasks import rules as tasks
from gpuyard.hub.workloads import rules
from gpuyard.hub.workloads.schemas import Container, Load
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.views import container_view
from gpuyard.protocol import load

router = api_router("load")
TIMEOUT_S = 10


class Sample(Answer):
    at: datetime
    load: Load


class LoadSeries(Answer):
    samples: list[Sample] = Field(description="Of its latest start; at most 360, further apart the longer it runs.")
    idle_s: int | None = Field(description="Since it was last in use, while it runs. It can lag by 10 s.")
    limits: Load = Field(description="What it was given.")
    share_grace_s: int | None = Field(description="How long it may exceed a share; null where it is only warned.")


@router.get("/containers/{id}/load")
async def get_container_load(id: Id, call: Annotated[Call, taking(Action.VIEW_CONTAINERS)]) -> LoadSeries:
    """The figures are its agent's, and begin afresh when that restarts."""
    workload = await call.read(lambda db: rules.find(db, call.act, id))
    return await _load_of(call, workload, has_samples=True)


@router.get("/tasks/{id}/load")
async def get_task_load(id: Id, call: Viewing, rank: Rank = 0) -> LoadSeries:
    """There are samples only while it runs. Afterwards, its `runs` say what it used."""
    found = await call.read(lambda db: finding.member(db, tasks.find(db, call.act, id), None, rank))
    return await _load_of(call, found.run if found else None, has_samples=bool(found and not found.has_ended))


async def _load_of(call: Call, workload: Workload | None, has_samples: bool) -> LoadSeries:
    shares, answer, limits = await call.read(ShareSettings.read), load.LoadSeries(), load.Load()
    if workload and workload.attempt and (server := call.hub.fleet.find(workload.assigned_server_id)):
        limits = server.limits_of(workload.attempt.spec)
        if has_samples:
            answer = await server.require_link().call(
                load.ReadLoad(workload_id=workload.id), load.LoadSeries, TIMEOUT_S
            )
    idle_s = answer.idle_s if workload and workload.state == "running" else None
    return LoadSeries.model_validate(
        {"samples": answer.samples, "idle_s": idle_s, "limits": limits, "share_grace_s": shares.ends_after_s}
    )


@router.post("/containers/{id}/keep")
async def keep_container(id: Id, call: Annotated[Call, taking(Action.KEEP_CONTAINER)]) -> Container:
    """Spares it from idle reclaim, for as many hours as the settings allow."""
    return await call.change(lambda db: container_view(idle.keep(db, call.act, id), call.hub))
