"""Carries out a decision. It was made off the writer's thread, so each part is checked against the present first."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.homes import moves
from gpuyard.hub.homes.placing import BEING_MADE, Placing
from gpuyard.hub.ledger.rules import has_room
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import work_id_of
from gpuyard.hub.notices.rules import tell_owner
from gpuyard.hub.pools.ties import POOL_GONE, is_in_a_cluster
from gpuyard.hub.queue.decision import Decision
from gpuyard.hub.queue.requests import waiter_of
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.queue import begin
from gpuyard.hub.workloads.rules import evict
from gpuyard.hub.workloads.sizes import share_of
from gpuyard.hub.workloads.states import PREEMPTED, UP, Event
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.protocol.facts import Problem
from gpuyard.scheduler.model import Start, Wait
from gpuyard.scheduler.reasons import SERVER_GONE

ROOM_CHANGED = Wait("room-changed", "The room that it was to get has changed just now.")


def start_some(db: Session, fleet: Fleet, decision: Decision, ids: Sequence[str]) -> dict[str, Wait]:
    """Answers why those that did not start wait on."""
    situation = decision.situation
    placing = Placing(db, fleet, {situation.waiters[each].profile for each in ids})
    workloads = {workload.id: workload for workload in life.with_their_tasks(db, ids)}
    # Before any is placed, since that can give a home its place.
    standing = [each for each in ids if _stands(db, fleet, decision, placing, workloads[each])]
    waits = dict.fromkeys(set(ids).difference(standing), ROOM_CHANGED)
    starts = []
    for workload in map(workloads.__getitem__, standing):
        start = decision.plan.starts[workload.id]
        if workload.wish.home and not placing.claim(db, workload.owner_id, start.server_id):
            waits[workload.id] = BEING_MADE
        else:
            starts.append((workload, start))
    begin(db, fleet, placing, starts)
    return waits


def _stands(db: Session, fleet: Fleet, decision: Decision, placing: Placing, workload: Workload) -> bool:
    planned, present = decision.situation.waiters[workload.id], waiter_of(workload)
    return (
        workload.state == "queued"
        and (present.wish, present.profile) == (planned.wish, planned.profile)
        and placing.held(present.profile) is None
        and placing.ties(present.profile) == decision.situation.needs[present.profile].ties
        and all(_is_free(db, fleet, workload, member) for member in decision.plan.starts[workload.id].members)
    )


def _is_free(db: Session, fleet: Fleet, workload: Workload, start: Start) -> bool:
    server = fleet.find(start.server_id)
    if server is None or server.closed:
        return False
    open_gpus = {gpu.uuid for gpu in server.gpus if server.availability(gpu) in ("free", "shared", "mig")}
    return open_gpus.issuperset(start.gpu_uuids) and has_room(
        db, server.id, start.gpu_uuids, start.mig or share_of(workload.wish, start, server)
    )


def preempt(db: Session, decision: Decision, only_for: str | None = None) -> None:
    grace_s = round(decision.situation.context.policy.grace_s)
    for work_id, preemption in decision.plan.preemptions.items():
        waiting_id = preemption.for_request_id
        state = select(Workload.state).where(Workload.id == waiting_id)
        if only_for not in (None, waiting_id) or db.scalar(state) != "queued":
            continue
        named = work_id.partition("/")[0]
        rows = db.scalars(select(Workload).where((Workload.id == named) | (Workload.task_id == named)))
        members = [each for each in rows if work_id_of(each.id, each.task_id, each.task_attempt) == work_id]
        members = [each for each in members if each.state in UP]
        for attempt in filter(None, (member.attempt for member in members)):
            attempt.stopped_for, attempt.grace_s, attempt.told_to_stop_at = waiting_id, grace_s, now()
        if members:  # a task's other members follow the first
            evict(db, members[0].id, Problem(code=PREEMPTED, detail=preemption.reason))
            detail = f"{preemption.reason} It has {grace_s} s to end, and is then queued again."
            tell_owner(db, members[0].id, Problem(code=PREEMPTED, detail=detail))


def move_home(db: Session, fleet: Fleet, owner_id: str, server_id: str) -> Wait | None:
    """Where the home is small enough to move unasked, answers what its owner's work then waits for."""
    move = fleet.find(server_id) and moves.begin_unasked(db, fleet, db.get_one(User, owner_id), server_id)
    return moves.wait_for(fleet, move) if move else None


def hopeless(decision: Decision) -> list[str]:
    """Containers that a server's driver turned away, and that no other server can take; tasks for a deleted server."""
    waiters = decision.situation.waiters
    never = ((waiters[id_], wait) for id_, wait in decision.plan.waits.items() if wait.never)
    return [
        each.id
        for each, wait in never
        if wait.code == POOL_GONE.code
        or (each.assigned_server_id is None and wait.code == SERVER_GONE.code)
        or (
            each.assigned_server_id is None
            and each.previous_gpu_uuids is not None
            and not is_in_a_cluster(each.profile)
        )
    ]


def give_up(db: Session, decision: Decision, ids: Sequence[str]) -> None:
    for workload in db.scalars(select(Workload).where(Workload.id.in_(ids), Workload.state == "queued")).all():
        wait = decision.plan.waits[workload.id]
        apply(db, workload, Event.BROKE, Problem(code=wait.code, detail=wait.reason))
