from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.load import idle
from gpuyard.hub.load.settings import ShareSettings
from gpuyard.hub.workloads import rules
from gpuyard.hub.workloads.schemas import Container, Load
from gpuyard.hub.workloads.views import container_view
from gpuyard.protocol import load

router = api_router("containers")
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
    workload, shares = await call.read(lambda db: (rules.find(db, call.act, id), ShareSettings.read(db)))
    server, answer, limits = call.hub.fleet.find(workload.assigned_server_id), load.LoadSeries(), load.Load()
    if server and workload.attempt:
        answer = await server.require_link().call(load.ReadLoad(workload_id=id), load.LoadSeries, TIMEOUT_S)
        limits = server.limits_of(workload.attempt.spec)
    idle_s = answer.idle_s if workload.state == "running" else None
    return LoadSeries.model_validate(
        {"samples": answer.samples, "idle_s": idle_s, "limits": limits, "share_grace_s": shares.ends_after_s}
    )


@router.post("/containers/{id}/keep")
async def keep_container(id: Id, call: Annotated[Call, taking(Action.KEEP_CONTAINER)]) -> Container:
    """Spares it from idle reclaim, for as many hours as the settings allow."""
    return await call.change(lambda db: container_view(idle.keep(db, call.act, id), call.hub))
