"""A step of a workload, with what follows from it."""

from datetime import datetime

from sqlalchemy.orm import Session

from gpuyard.hub.ledger.rules import release
from gpuyard.hub.quotas.use import add_use
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.steps import step
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import Problem


def apply(db: Session, workload: Workload, event: Event, why: Problem | None = None, note: str | None = None) -> bool:
    """Answers whether the table has this step."""
    changed = step(db, workload, event, why, note)
    if changed and workload.task_id:
        life.follow(db, life.get(db, workload.task_id))
    return changed


def end_attempt(db: Session, attempt: Attempt, at: datetime | None = None) -> None:
    attempt.ended_at = at or now()
    add_use(db, attempt)
    release(db, attempt.id)
