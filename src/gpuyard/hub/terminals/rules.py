"""Who may stay in a container, once they are in."""

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict
from gpuyard.hub.log.act import Act
from gpuyard.hub.workloads.rules import find


def require_still_in(db: Session, actor: Actor, workload_id: str) -> None:
    actor.require(Action.ENTER_CONTAINER)
    workload = find(db, Act(Action.ENTER_CONTAINER, actor), workload_id)
    if workload.state not in ("running", "unknown"):  # a tunnel outlasts a short break in its server's link
        raise Conflict("not-running", f"{workload.name} has stopped.")
