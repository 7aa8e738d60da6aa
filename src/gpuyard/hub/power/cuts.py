"""Tells a run that ended because its server was switched off or rebooted."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.power.tables import Operation
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import SWITCHED

_SENT = (
    select(Operation)
    .where(Operation.action != "on", Operation.awaited.is_not(None))
    .where(Operation.state.in_(("sending", "settling", "succeeded")))
    .order_by(Operation.number)
)


def cut_short(db: Session, attempt: Attempt) -> Problem | None:
    """Of an attempt that has ended. Its agent may say so only when the server is back, days later."""
    meanwhile = Operation.created_at.between(attempt.placed_at, attempt.ended_at)
    operation = db.scalar(_SENT.where(Operation.server_id == attempt.server_id, meanwhile).limit(1))
    if operation is None:
        return None
    if operation.action == "reboot":
        return Problem(code=SWITCHED, detail=f"It ended because an admin rebooted {operation.server_name}.")
    return Problem(code=SWITCHED, detail=f"It ended because an admin powered off {operation.server_name}.")
