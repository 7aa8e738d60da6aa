"""Takes back work that an agent knows better than the hub: after its server was deleted, or an old backup restored."""

from msgspec.structs import replace
from sqlalchemy.orm import Session

from gpuyard.hub.ledger.rules import allocate, has_room
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.times import placing_of
from gpuyard.hub.workloads.transitions import apply, end_attempt
from gpuyard.protocol.workloads import ENDED, WorkloadStatus

MAX_GENERATION = 2**40  # from a faulty agent's higher one, the hub would count past what an order can hold


def catch_up(db: Session, workload: Workload, last: Attempt, status: WorkloadStatus, ahead_s: float | None) -> bool:
    """Make the workload's attempt the one in `status`, where that is news, and answer whether it was."""
    # An agent ignores orders below the highest generation that it has seen.
    if workload.generation < status.generation < MAX_GENERATION:
        workload.generation = status.generation + 1
    if workload.deleted_at and status.phase != "removed":
        workload.deleted_at = None  # so that its removal is ordered
    unknown = status.attempt_id != last.id and db.get(Attempt, status.attempt_id) is None
    # An end that its agent told of stands, even where a full disk and a restart have made the agent forget it.
    unconfirmed = last.ended_at is not None and workload.reason_code == "server-gone"
    given_up = status.attempt_id == last.id and unconfirmed and status.phase not in ENDED
    if not (unknown or given_up):
        return False
    placed_at = placing_of(status, ahead_s, last.started_at or last.placed_at)
    if last.ended_at is None:
        end_attempt(db, last, placed_at)  # at the latest
    held = () if status.phase in ENDED else status.gpu_uuids
    if not has_room(db, last.server_id, held, status.mig or status.share):
        apply(db, workload, Event.FINISHED)  # it then counts as outside work
        return True
    spec = replace(last.spec, gpu_uuids=status.gpu_uuids, mig=status.mig, share=status.share)
    if unknown:
        workload.attempt = Attempt(
            id=status.attempt_id, workload_id=workload.id, server_id=last.server_id, spec=spec, placed_at=placed_at
        )
    else:
        last.ended_at = None
    db.flush()
    allocate(db, status.attempt_id, last.server_id, held, status.mig or status.share)
    apply(db, workload, Event.ADOPTED, note="Its server knows of a run that the hub did not.")
    return True
