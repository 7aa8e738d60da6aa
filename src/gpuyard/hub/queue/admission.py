"""A container starts or is refused in the request that asks for it, yet no pass runs on the writer's thread."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, Invalid
from gpuyard.hub.homes.placing import SOON
from gpuyard.hub.live.waiting import Waiter
from gpuyard.hub.power.sleepers import WAKING
from gpuyard.hub.queue import commit
from gpuyard.hub.queue.decision import Decision
from gpuyard.hub.queue.dispatcher import Dispatcher
from gpuyard.hub.queue.nearest import refusal_of
from gpuyard.hub.queue.requests import waiter_of
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.rules import Place
from gpuyard.hub.workloads.tables import Workload
from gpuyard.scheduler import planning
from gpuyard.scheduler.model import Wait

T = TypeVar("T")


class _Unplanned(Exception):
    def __init__(self, waiter: Waiter) -> None:
        self.waiter = waiter


async def admitting(hub: Hub, change: Callable[[Place], Awaitable[T]], *, may_wait: bool) -> T:
    """Runs `change` up to its call of `place` and rolls it back, plans, and then runs it again in earnest."""
    try:
        return await change(_ask)
    except _Unplanned as unplanned:
        newcomer = unplanned.waiter
    dispatcher = hub.service(Dispatcher)
    async with dispatcher.turn:
        return await change(partial(_place, hub, await dispatcher.try_out(newcomer), may_wait))


def _ask(db: Session, workload: Workload) -> Wait | None:
    db.flush()
    raise _Unplanned(waiter_of(workload))


def _place(hub: Hub, decision: Decision, may_wait: bool, db: Session, workload: Workload) -> Wait | None:
    """Only its own part of the decision is carried out. The next pass does the rest."""
    db.flush()
    plan = decision.plan
    if workload.id in plan.starts:
        wait = commit.start_some(db, hub.fleet, decision, [workload.id]).get(workload.id)
    else:
        wait = plan.waits[workload.id]
    if wait is None:
        return None
    if wait.elsewhere_server_id and workload.owner_id in decision.moves:
        wait = commit.move_home(db, hub.fleet, workload.owner_id, wait.elsewhere_server_id) or wait
    preempts = any(each.for_request_id == workload.id for each in plan.preemptions.values())
    if wait.never:
        detail = refusal_of(decision.situation, workload.id, wait)
        raise (Invalid if may_wait else Conflict)(wait.code, detail)
    if not (may_wait or preempts or wait.code in (*SOON, WAKING)):
        wait = _shortage(decision, workload.id) if wait.code == "room-coming" else wait
        raise Conflict(wait.code, wait.reason)
    commit.preempt(db, decision, only_for=workload.id)
    plan.waits[workload.id] = wait
    hub.queue.outlook = decision.outlook(hub.queue.outlook)
    return wait


def _shortage(decision: Decision, workload_id: str) -> Wait:
    """Nothing is promised to a request that is refused, so it is told what it lacks now."""
    situation = decision.situation
    alone = planning.plan(situation.servers, [request for request in situation.queue if request.id == workload_id])
    lack = alone.waits.get(workload_id) or Wait("no-free-gpus", "There is no room for it yet.")
    return Wait(lack.code, f"{lack.reason} Work is stopping, so try again in a moment, or let it wait.")
