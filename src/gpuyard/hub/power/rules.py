"""Asking for, previewing and cancelling operations."""

from dataclasses import replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM
from gpuyard.hub.errors import Conflict, NotFound, Refusal
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target
from gpuyard.hub.power.methods import VERBS, require_method
from gpuyard.hub.power.records import PowerRecord
from gpuyard.hub.power.schemas import (
    PowerMany,
    PowerOperation,
    PowerPreview,
    PowerRefusal,
    PowerRequest,
    PowerStarted,
    RunningWork,
)
from gpuyard.hub.power.status import UNDER_WAY, Method
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.power.tables import Operation, Sleep
from gpuyard.hub.power.transitions import end_sleep, move
from gpuyard.hub.power.work import in_words, is_off, other_containers, runs_the_hub, work_on
from gpuyard.hub.store.base import now

KEPT_PER_SERVER = 50


def start(db: Session, act: Act, board: Switchboard, server: LiveServer, request: PowerRequest) -> PowerOperation:
    """It refuses before it changes anything, so that one transaction can serve many servers."""
    act.about("server", server.id, server.name)
    record = board.record(server.id)
    method = _admit(server, record, request)
    work = _work_stopped(server, request)
    if work and not (request.force or request.when_drained or request.stop_work):
        raise Conflict(
            "server-has-work",
            f"Work runs on {server.name}: {in_words(work)}; wait until it has drained, or choose to stop it.",
        )
    if request.action != "on" and not request.force:
        _spare_others(board, server, record)
    if record.under_way:
        move(db, db.get_one(Operation, record.under_way.number), "cancelled", f"{act.actor.name} forced it instead.")
    if record.sleep and act.actor != SYSTEM:  # what an admin switches off stays off
        end_sleep(db.get_one(Sleep, record.sleep.number), now())
    draining = bool(work) and request.when_drained
    operation = Operation(
        server_id=server.id,
        server_name=server.name,
        actor=act.actor.name,
        action=request.action,
        force=request.force,
        method=method,
        state="draining" if draining else "preparing",
        detail=f"Waiting for {in_words(work)} to end." if draining else "Checking the server's state.",
        booted_at=server.record.host.booted_at if server.record.host else None,
    )
    db.add(operation)
    db.flush()
    _forget_old(db, server.id)
    act.detail = _asked(request) + (f" This stops {in_words(work)}." if work and not draining else "")
    return PowerOperation.model_validate(operation)


def start_many(db: Session, act: Act, board: Switchboard, fleet: Fleet, request: PowerMany) -> PowerStarted:
    started = PowerStarted(operations=[], refused=[])
    for server_id in dict.fromkeys(request.server_ids):
        own = replace(act, target=Target("server", server_id))
        try:
            started.operations.append(start(db, own, board, fleet.get(server_id), request))
            own.record(db, "ok", own.detail or "")
        except Refusal as refusal:
            started.refused.append(PowerRefusal(server_id=server_id, code=refusal.code, detail=str(refusal)))
            own.record(db, "refused", str(refusal))
    act.detail = f"{_asked(request)} Servers begun: {len(started.operations)}; refused: {len(started.refused)}."
    return started


def preview(server: LiveServer, record: PowerRecord, request: PowerRequest) -> PowerPreview:
    method, refusal = None, None
    try:
        method = _admit(server, record, request)
    except Refusal as error:
        refusal = PowerRefusal(server_id=server.id, code=error.code, detail=str(error))
    work, goes_down = _work_stopped(server, request), request.action != "on"
    return PowerPreview(
        server_id=server.id,
        server_name=server.name,
        method=method,
        refusal=refusal,
        can_force=record.bmc is not None,
        work=work,
        other_containers=other_containers(server, work) if goes_down else [],
        no_way_back=request.action == "off" and not (record.bmc or record.wake),
        runs_the_hub=goes_down and runs_the_hub(server),
    )


def find(db: Session, operation_id: str) -> Operation:
    operation = db.scalar(select(Operation).where(Operation.id == operation_id))
    if operation is None:
        raise NotFound("no-such-operation", "There is no power operation with that id.")
    return operation


def cancel(db: Session, act: Act, operation_id: str) -> PowerOperation:
    operation = find(db, operation_id)
    act.about("server", operation.server_id, operation.server_name)
    if operation.state not in UNDER_WAY:
        raise Conflict("operation-ended", f"That operation has already ended. {operation.detail}")
    if operation.state == "sending":
        raise Conflict("operation-sending", "Its command is being sent; try again in a moment.")
    sent = "The command had been sent, and may still take effect." if operation.awaited else "Nothing was sent."
    move(db, operation, "cancelled", f"{act.actor.name} cancelled it. {sent}")
    return PowerOperation.model_validate(operation)


def _admit(server: LiveServer, record: PowerRecord, request: PowerRequest) -> Method:
    if earlier := record.under_way:
        # Force is the way out of a drain or a shutdown that hangs, so it need not wait for one.
        may_hang = earlier.state == "draining" or not (earlier.force or earlier.action == "on")
        overrules = request.force and request.action != "on" and may_hang
        if not overrules or earlier.state == "sending":
            raise busy(server, earlier)
    return require_method(server, record, request.action, request.force)


def _spare_others(board: Switchboard, server: LiveServer, record: PowerRecord) -> None:
    for other in board.sharing(record.bmc) if record.bmc else ():
        if work := work_on(other):
            raise Conflict(
                "bmc-shared",
                f"{server.name} has the same BMC as {other.name}, where work runs ({in_words(work)}); "
                "correct the one that is wrong.",
            )


def busy(server: LiveServer, operation: Operation) -> Conflict:
    return Conflict(
        "operation-under-way",
        f"{server.name} was already told to {VERBS[operation.action]}; wait until that has ended, or cancel it.",
    )


def _work_stopped(server: LiveServer, request: PowerRequest) -> list[RunningWork]:
    return [] if request.action == "on" or is_off(server) else work_on(server)


def _asked(request: PowerRequest) -> str:
    manner = "" if request.action == "on" else ", forced" if request.force else ", gracefully"
    return f"{VERBS[request.action].capitalize()}{manner}{', when it has drained' if request.when_drained else ''}."


def _forget_old(db: Session, server_id: str) -> None:
    own = Operation.server_id == server_id
    kept = select(Operation.number).where(own).order_by(Operation.number.desc()).limit(KEPT_PER_SERVER)
    db.execute(delete(Operation).where(own, Operation.number.not_in(kept)).execution_options(synchronize_session=False))
