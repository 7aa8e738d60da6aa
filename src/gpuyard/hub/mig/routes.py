from typing import Annotated

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.mig import rules
from gpuyard.hub.mig.schemas import GpuMig, MigModeChange, MigModeOutcome
from gpuyard.hub.mig.views import mig_of

router = api_router("mig")


@router.get("/servers/{id}/mig")
async def list_mig(id: Id, paging: Paged, call: Annotated[Call, taking(Action.VIEW_SERVERS)]) -> Page[GpuMig]:
    """One item for each GPU that can do MIG."""
    return paging.of_values(mig_of(call.hub.fleet.get(id)), lambda gpu: f"{gpu.ordinal:04}", lambda gpu: gpu)


@router.put("/servers/{id}/gpus/{uuid}/mig")
async def set_mig_mode(
    id: Id, uuid: Id, body: MigModeChange, call: Annotated[Call, taking(Action.SET_MIG_MODE)]
) -> MigModeOutcome:
    """409 unless the GPU is idle. The answer says where the change needs a reset or a reboot."""
    return await rules.set_mode(call.hub, call.act, call.hub.fleet.get(id), uuid, enabled=body.enabled)
