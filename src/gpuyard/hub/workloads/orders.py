"""What a server is told to run."""

from typing import Literal

from msgspec.structs import replace
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.folders.paths import paths_to_look_for
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.usage.settings import ShareSettings
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.variables import env_of
from gpuyard.protocol.link import Orders
from gpuyard.protocol.workloads import STOP_GRACE_S, ContainerSpec, Order


def orders_for(db: Session, vault: Vault, server_id: str) -> Orders:
    workloads = db.scalars(
        select(Workload)
        .where(Workload.assigned_server_id == server_id, Workload.deleted_at.is_(None))
        .where(or_(Workload.state.in_(HOLDING), Workload.deleting))
        .order_by(Workload.number)
    ).all()
    unmade = (workload for workload in workloads if workload.state == "starting" and workload.docker_id is None)
    return Orders(
        share_grace_s=ShareSettings.read(db).ends_after_s,
        logins={w.id: login for w in unmade if (login := login_for(db, vault, w.owner, w.wish.image))},
        paths=paths_to_look_for(db),
        orders=tuple(
            Order(
                workload_id=workload.id,
                generation=workload.generation,
                attempt_id=workload.attempt.id,
                want=_want(workload),
                spec=_spec(vault, workload, workload.attempt.spec),
                docker_id=workload.docker_id,
                grace_s=workload.attempt.grace_s or STOP_GRACE_S,
            )
            for workload in workloads
            if workload.attempt
        ),
    )


def _spec(vault: Vault, workload: Workload, spec: ContainerSpec) -> ContainerSpec:
    # Removals are not limited in number, so they must be small.
    return replace(spec, command=None) if workload.deleting else replace(spec, env=env_of(vault, workload))


def _want(workload: Workload) -> Literal["running", "stopped", "removed"]:
    if workload.deleting:
        return "removed"
    return "stopped" if workload.state == "stopping" else "running"
