from itertools import product
from operator import attrgetter
from typing import Annotated

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id, Name
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.builds.privacy import known_names
from gpuyard.hub.health import rules
from gpuyard.hub.health.maintenance import set_maintenance, work_to_drain
from gpuyard.hub.health.schemas import Checkup, DrillChange, MaintenanceChange
from gpuyard.hub.health.tables import WHOLE_SERVER
from gpuyard.hub.servers.schemas import ServerDetails
from gpuyard.hub.servers.views import server_details
from gpuyard.hub.workloads.schemas import Work
from gpuyard.hub.workloads.views import work_of

router = api_router("health")
Maintaining = Annotated[Call, taking(Action.MAINTAIN)]


@router.get("/servers/{id}/checkup")
async def get_checkup(id: Id, call: Annotated[Call, taking(Action.VIEW_SERVERS)]) -> Checkup:
    """What the doctor last found."""
    return await _with_known_names(call, rules.checkup_of(call.hub.fleet.get(id)))


@router.post("/servers/{id}/checkup")
async def run_checks(id: Id, call: Annotated[Call, taking(Action.CHECK_SERVER)]) -> Checkup:
    """Run the doctor now."""
    return await _with_known_names(call, await rules.run_checks(call.hub, call.act, call.hub.fleet.get(id)))


async def _with_known_names(call: Call, checkup: Checkup) -> Checkup:
    if images := [user for disk in checkup.disks for user in disk.users if user.kind == "image"]:
        names = await call.read(lambda db: known_names(db, call.actor, (image.name for image in images)))
        for image in images:
            image.name = names.get(image.name, image.name)
        for finding, (tag, name) in product(checkup.findings, names.items()):
            finding.cure = finding.cure and finding.cure.replace(tag, name)
    return checkup


@router.get("/servers/{id}/work")
async def list_work_to_drain(id: Id, paging: Paged, call: Maintaining, gpu_uuid: Name | None = None) -> Page[Work]:
    """What a drain of the server, or of one of its GPUs, would wait for or stop."""
    work = work_to_drain(call.hub.fleet.get(id).record, gpu_uuid or WHOLE_SERVER)
    return paging.of_values(work, attrgetter("workload_id"), work_of)


@router.put("/servers/{id}/maintenance")
async def set_server_maintenance(id: Id, body: MaintenanceChange, call: Maintaining) -> ServerDetails:
    """Cordon, drain or open a server, with a note."""
    return await set_gpu_maintenance(id, WHOLE_SERVER, body, call)


@router.put("/servers/{id}/gpus/{uuid}/maintenance")
async def set_gpu_maintenance(id: Id, uuid: Id, body: MaintenanceChange, call: Maintaining) -> ServerDetails:
    """The same for one GPU."""
    await call.change(lambda db: set_maintenance(db, call.act, call.hub.fleet.get(id), uuid, body))
    return server_details(call.hub.fleet.get(id))


@router.delete("/servers/{id}/gpus/{uuid}", status_code=204)
async def forget_gpu(id: Id, uuid: Id, call: Annotated[Call, taking(Action.FORGET_GPU)]) -> None:
    """A GPU that is gone keeps its row, as lost, until it is replaced or forgotten."""
    await call.change(lambda db: rules.forget_gpu(db, call.act, call.hub.fleet.get(id), uuid))


@router.put("/servers/{id}/drills", status_code=204)
async def set_drill(id: Id, body: DrillChange, call: Annotated[Call, taking(Action.DRILL)]) -> None:
    """Inject a fault into a simulated server, or end it."""
    await rules.set_drill(call.hub, call.act, call.hub.fleet.get(id), body)
