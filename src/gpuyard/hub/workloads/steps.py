"""The only place where a workload's state changes, but for one that a restore takes over as its agent has it."""

from sqlalchemy.orm import Session

from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.tables import Outcome
from gpuyard.hub.workloads.states import NEXT, Event
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem


def target_of(workload: Workload) -> Target:
    kind = "task" if workload.task_id else "container"
    id, parent_id = workload.task_id or workload.id, workload.wish.sweep_id
    return Target(kind, id, workload.name, workload.owner_id, workload.assigned_server_id, parent_id)


def step(db: Session, workload: Workload, event: Event, why: Problem | None = None, note: str | None = None) -> bool:
    """Answers whether the table has this step. A late or repeated report changes nothing."""
    state = NEXT[workload.state].get(event)
    if state is None:
        return False
    workload.state = state
    if event in (Event.PLACED, Event.STOP):  # a new order for its agent
        workload.generation += 1
    workload.stop_reason = why if state == "stopping" else None
    explain(workload, why)
    # A request has its own entry, with its actor, and a task logs its own end.
    if event is Event.PLACED or not (workload.task_id or event in (Event.START, Event.STOP)):
        outcome: Outcome = "failed" if state == "failed" else "ok"
        target = target_of(workload)
        record_event(db, f"{target.kind}.{state}", target, why.detail if why else note, outcome)
    return True


def explain(workload: Workload, why: Problem | None) -> None:
    workload.reason_code, workload.reason = (why.code, why.detail) if why else (None, None)
