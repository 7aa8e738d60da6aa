"""The next step from an empty hub to its first running container. The page and `gpuyard top` only word it."""

from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.overview.schemas import Checklist
from gpuyard.hub.settings.section import Section
from gpuyard.hub.workloads.tables import Attempt

_HAS_RUN = select(exists().where(Attempt.started_at.is_not(None)))


class OverviewSettings(Section):
    name = "overview"

    checklist: bool = Field(default=True, description="Show admins the first steps, until a container has run.")


def checklist_of(db: Session, servers: Sequence[LiveServer], free_gpu_count: int) -> Checklist | None:
    if db.scalar(_HAS_RUN) or not OverviewSettings.read(db).checklist:
        return None
    if not servers:
        return Checklist(step="add-server")
    if not all(map(_hindrance, servers)):
        return Checklist(step="start-container", gpus=min(1, free_gpu_count))
    nearest = max(servers, key=lambda server: server.online)
    return Checklist(step="mend-server", server_id=nearest.id, server_name=nearest.name, hindrance=_hindrance(nearest))


def _hindrance(server: LiveServer) -> str | None:
    """A server that was built without GPUs has none."""
    if server.closed and not server.power.asleep:
        return f"{server.name} {server.closed}."
    if server.blocks_gpu_work or (server.gpus and all(gpu.health != "ok" for gpu in server.gpus)):
        return f"{server.name} cannot run work on its GPUs."
    return None
