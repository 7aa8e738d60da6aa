import threading

from sqlalchemy.orm import Session

from gpuyard.gpu.health import reset_command
from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.mig.schemas import MigModeOutcome
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM
from gpuyard.protocol.calls import MigModeSet, SetMigMode

MODE_TIMEOUT_S = 120
_CLAIMS = threading.Lock()  # a claim is let go without the database, which may be what has failed


def why_busy(server: LiveServer, gpu: GpuReading) -> str | None:
    if not server.online:
        return "Its server is offline."
    if gpu.uuid in server.changing_mode:
        return "Its mode is being changed."
    if server.is_held(gpu):
        return "A container holds it; stop that first."
    if server.has_outside_work(gpu):
        return "Work that gpuyard did not start is using it."
    return "It has MIG instances that gpuyard did not make." if server.mig_instances(gpu) else None


async def set_mode(hub: Hub, act: Act, server: LiveServer, uuid: str, *, enabled: bool) -> MigModeOutcome:
    act.about("server", server.id, server.name)
    server.require_agent("its cluster sets its MIG mode")
    link, label, mode = server.require_link(), server.gpu_label(uuid), "on" if enabled else "off"
    gpu = server.gpu(uuid)
    act.detail = f"MIG {mode} for {label}."
    claimed: set[str] = set()

    def claim(db: Session) -> None:
        """On the writer's thread, so that no placement comes between the look and the claim."""
        if gpu.mig_enabled is None:
            raise Conflict("no-mig", f"{label} cannot do MIG.")
        if not claimed and (busy := why_busy(server, gpu)):  # it runs again where the database lost its transaction
            raise Conflict("gpu-in-use", f"{label} is not idle. {busy}")
        act.announce(db)
        db.flush()
        with _CLAIMS:
            claimed.add(uuid)
            server.changing_mode |= claimed

    try:
        await hub.store.write(claim)
        outcome = (await link.call(SetMigMode(gpu_uuid=uuid, enabled=enabled), MigModeSet, MODE_TIMEOUT_S)).outcome
    finally:
        with _CLAIMS:
            server.changing_mode -= claimed
        hub.bus.publish([ROOM])
    detail, command = {
        "done": (f"MIG is {mode} for {label}.", None),
        "reset-needed": (f"MIG will be {mode} for {label} once the GPU is reset.", reset_command(gpu)),
        "reboot-needed": (f"MIG will be {mode} for {label} once the server is rebooted.", "sudo reboot"),
    }[outcome]
    await hub.store.write(lambda db: record_event(db, "gpu.mig-set", act.target, detail))
    return MigModeOutcome(outcome=outcome, detail=detail, command=command)
