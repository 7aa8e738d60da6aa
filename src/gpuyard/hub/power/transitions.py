"""The one place where an operation's state changes."""

from datetime import datetime

from sqlalchemy.orm import Session

from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.power.methods import VERBS
from gpuyard.hub.power.status import UNDER_WAY, OperationState
from gpuyard.hub.power.tables import Operation, Sleep
from gpuyard.hub.store.base import now


def move(db: Session, operation: Operation, state: OperationState, detail: str, code: str | None = None) -> bool:
    """False, and no change, if it has already ended."""
    if operation.state not in UNDER_WAY:
        return False
    operation.state, operation.detail, operation.reason_code = state, detail, code
    if state not in UNDER_WAY:
        operation.ended_at = now()
        target = Target("server", operation.server_id, operation.server_name)
        outcome = f"{VERBS[operation.action].capitalize()}: {detail}"
        record_event(db, f"power.{state}", target, outcome, "failed" if state == "failed" else "ok")
    return True


def end_sleep(sleep: Sleep, at: datetime) -> None:
    """The hub does not wake that server again."""
    sleep.woke_at, sleep.ended_at = sleep.woke_at or at, at
