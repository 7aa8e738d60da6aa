"""The doctor's findings, drills, and GPUs that have left."""

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.health import schemas
from gpuyard.hub.ledger.rules import forget
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.protocol.calls import RunChecks, SetDrill
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.link import Checkup

CHECK_TIMEOUT_S = 60
DRILL_TIMEOUT_S = 10


def checkup_of(server: LiveServer) -> schemas.Checkup:
    server.require_agent("the doctor does not check it")
    if server.report is None:
        raise Conflict("server-offline", f"{server.name} is offline, and has not reported its checks.")
    checkup = server.checkup
    return schemas.Checkup.model_validate(
        {"findings": server.findings, "disks": checkup.disks, "drills": checkup.drills}
    )


async def run_checks(hub: Hub, act: Act, server: LiveServer) -> schemas.Checkup:
    act.about("server", server.id, server.name)
    server.require_agent("the doctor does not check it")
    link = server.require_link()
    await hub.store.write(act.announce)
    server.checkup = await link.call(RunChecks(), Checkup, CHECK_TIMEOUT_S)
    return checkup_of(server)


async def set_drill(hub: Hub, act: Act, server: LiveServer, change: schemas.DrillChange) -> None:
    act.about("server", server.id, server.name)
    server.require_agent("it acts out no faults")
    link = server.require_link()
    if server.checkup.drills is None:
        raise Conflict("not-simulated", f"{server.name} is a real server; only a simulated one acts out faults.")
    part = server.gpu_label(change.gpu_uuid) if change.gpu_uuid else server.name
    act.detail = f"{'Began' if change.active else 'Ended'} {change.fault} on {part}."
    await hub.store.write(act.announce)
    request = SetDrill(drill=Drill(fault=change.fault, gpu_uuid=change.gpu_uuid), active=change.active)
    await link.call(request, type(None), DRILL_TIMEOUT_S)


def forget_gpu(db: Session, act: Act, server: LiveServer, uuid: str) -> None:
    act.about("server", server.id, server.name)
    server.require_agent("its cluster counts its GPUs")
    label = server.gpu_label(uuid)
    if server.report is None or any(gpu.uuid == uuid for gpu in server.report.gpus):
        raise Conflict("gpu-still-there", f"{label} can be forgotten only once its server reports that it is gone.")
    if server.record.gpus[uuid].allocated:
        raise Conflict("gpu-in-use", f"A container still holds {label}; stop it first.")
    act.detail = f"{label} ({uuid})."
    forget(db, server.id, uuid)
