"""Takes each gang through its steps together, and gives up on a member whose server stays away."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.gangs.topics import GANGS
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.tasks import life
from gpuyard.hub.workloads.states import HOLDING, MEMBER_LOST, Event
from gpuyard.hub.workloads.steps import explain, step
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import Gang, Step

OFFLINE_LIMIT_S = 300.0
_NEXT: dict[Step, Step] = {"prepare": "reach", "reach": "start"}
_HOLDING_TASKS = select(Workload.task_id).where(HOLDS)
_SPANNING = select(Workload.task_id).where(Workload.rank == 1, Workload.task_id.in_(_HOLDING_TASKS))
_ANY = _SPANNING.limit(1)  # it is asked whenever a server comes or goes, and mostly there is none
_MEMBERS = select(Workload).where(Workload.task_id.in_(_SPANNING)).order_by(Workload.rank)


@dataclass
class Absences:
    hub: Hub
    limit_s: float = OFFLINE_LIMIT_S


async def lead_gangs(hub: Hub) -> None:
    missed_since_s: dict[str, float] = {}  # by run. Not stored: while the hub is down, it misses nobody
    with hub.bus.watching(GANGS, Topic("servers")) as watch:
        while True:
            limit_s, now_s = hub.service(Absences).limit_s, time.monotonic()
            overdue = {run_id for run_id, since_s in missed_since_s.items() if now_s - since_s >= limit_s}
            missed = await hub.store.write(partial(_lead, fleet=hub.fleet, overdue=overdue))
            missed_since_s = {run_id: missed_since_s.get(run_id, now_s) for run_id in missed}
            await watch.wait(min(missed_since_s.values()) + limit_s - now_s if missed else None)


def _lead(db: Session, fleet: Fleet, overdue: set[str]) -> list[str]:
    """The runs that are missed now."""
    gangs: defaultdict[tuple[str, int | None], list[Workload]] = defaultdict(list)
    for run in db.scalars(_MEMBERS) if db.connection().scalar(_ANY) else ():
        if run.task_id and run.attempt and run.attempt.spec.gang:
            gangs[run.task_id, run.task_attempt].append(run)
    missed = []
    for (task_id, _), runs in gangs.items():
        if len(runs) < len(_gang(runs[0]).members):  # a restored hub has yet to hear of the others
            continue
        _advance(fleet, runs)
        for run in _missed(fleet, runs):
            if run.id in overdue:
                _give_up(db, fleet, run)
                life.follow(db, life.get(db, task_id))
            else:
                missed.append(run.id)
    return missed


def _advance(fleet: Fleet, runs: list[Workload]) -> None:
    first = _gang(runs[0])
    all_done = all(run.state == "starting" and _step_done(fleet, run) == first.step for run in runs)
    next_step = _NEXT.get(first.step, first.step) if all_done else first.step
    members = tuple(
        replace(member, ended=run.state not in HOLDING) for member, run in zip(first.members, runs, strict=True)
    )
    for run in runs:
        gang = replace(_gang(run), step=next_step, members=members)
        if run.attempt and gang != _gang(run):
            run.attempt.spec = replace(run.attempt.spec, gang=gang)


def _gang(run: Workload) -> Gang:
    gang = run.attempt.spec.gang if run.attempt else None
    assert gang
    return gang


def _step_done(fleet: Fleet, run: Workload) -> Step | None:
    """By the live word of its agent, so that nobody starts on the strength of a server that has gone since."""
    server = fleet.find(run.assigned_server_id)
    status = server.work.statuses.get(run.id) if server and server.online else None
    return status.gang_step if status and status.phase == "starting" else None


def _missed(fleet: Fleet, runs: list[Workload]) -> list[Workload]:
    """Where all are away, the fault is more likely the hub's own network, and the task may be running well."""
    away = [run for run in runs if not ((server := fleet.find(run.assigned_server_id)) and server.online)]
    return [run for run in away if run.state in HOLDING and not life.is_lost(run)] if len(away) < len(runs) else []


def _give_up(db: Session, fleet: Fleet, run: Workload) -> None:
    """It stays `stopping`, and so keeps its GPUs and its order to stop, until its agent is back."""
    server = fleet.find(run.assigned_server_id)  # in a pool, it may not be the one that was planned
    name = server.name if server else _gang(run).members[_gang(run).rank].server_name
    why = Problem(code=MEMBER_LOST, detail=f"Its server, {name}, was offline for {OFFLINE_LIMIT_S / 60:g} minutes.")
    step(db, run, Event.STOP)
    run.stop_reason = why
    explain(run, why)
