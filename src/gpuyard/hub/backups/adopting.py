"""Takes in what a server did after the backup. Servers tell in any order, and each may tell the same thing twice."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.credit import MAX_LEFT_ALONE, Credit
from gpuyard.hub.backups.tables import ToldServer, held_since
from gpuyard.hub.ledger.rules import allocate, has_room
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import now
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.states import ENDED as TASK_ENDED
from gpuyard.hub.tasks.tables import Sweep, Task
from gpuyard.hub.users.schemas import is_ordinary
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.reports import take_statuses
from gpuyard.hub.workloads.states import HOLDING, Event
from gpuyard.hub.workloads.steps import step, target_of
from gpuyard.hub.workloads.tables import Attempt, Wish, Workload
from gpuyard.hub.workloads.times import placing_of
from gpuyard.hub.workloads.variables import seal_env
from gpuyard.protocol.bounds import MAX_LENGTH
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import is_image_name
from gpuyard.protocol.mounts import USERNAME
from gpuyard.protocol.recall import Recollection
from gpuyard.protocol.workloads import ENDED, ContainerSpec, Order, TaskRun, WorkloadStatus
from gpuyard.scheduler.model import WHOLE

_STOPPED = Problem(code="stopped-before-restore", detail="It was stopped after the backup that the hub now has.")


class _LeftAlone(Exception):
    """It stays on its server as it is, and counts as outside work."""


class _RanTwice(_LeftAlone):
    """The hub has another run in its place."""

    def __init__(self, why: str, task_id: str | None) -> None:
        super().__init__(why)
        self.task_id = task_id


class _TooEarly(Exception):
    """Another server has yet to tell how its own run of the task ended."""


class Teller(NamedTuple):
    server: LiveServer
    credit: Credit
    vault: Vault
    known_until: datetime  # by the backup
    heard_ids: Collection[str]  # of servers that have told all, though they do not count as told yet


class Adopted(NamedTuple):
    own_ids: set[str]  # of the workloads that are now the server's
    put_off: list[Recollection]


class _Told(NamedTuple):
    order: Order
    status: WorkloadStatus
    stopped: bool
    placed_at: datetime  # where the backup does not say


def adopt(db: Session, teller: Teller, recollections: Sequence[Recollection]) -> Adopted:
    """Raises Conflict past the server's credit."""
    adopted, server = Adopted(set(), []), teller.server
    for each in recollections:
        status = each.status
        if status.phase != "removed":  # a newer one may have come, and been ignored as unknown. None comes twice
            status = server.work.statuses.get(status.workload_id, status)
        placed_at = placing_of(status, server.clock_ahead_s, teller.known_until)
        try:
            if _take(db, teller, _Told(_order(each), status, each.stopped, placed_at)):
                adopted.own_ids.add(status.workload_id)
        except _TooEarly:
            adopted.put_off.append(each)
        except _LeftAlone as why:
            if isinstance(why, _RanTwice) and why.task_id and status.started_at:
                _log_other_run(db, teller, life.get(db, why.task_id), status)
            if status.phase != "removed" and teller.credit.left_alone < MAX_LEFT_ALONE:
                teller.credit.left_alone += 1
                detail = f"The container {(status.docker_id or status.workload_id)[:12]} is not adopted. {why}"
                record_event(db, "restore.left-alone", Target("server", server.id, server.name), detail, "failed")
    return adopted


def _log_other_run(db: Session, teller: Teller, task: Task, status: WorkloadStatus) -> None:
    ending = "ended with no exit code" if status.exit_code is None else f"ended with exit code {status.exit_code}"
    detail = (
        f"It also ran on {teller.server.name}, after the backup from which the hub was restored. "
        f"That run {ending if status.phase in ENDED else 'still goes on, as outside work'}."
    )
    teller.credit.spend("runs")
    record_event(db, "task.ran-twice", life.target_of(task)._replace(server_id=teller.server.id), detail, "failed")


def _order(recollection: Recollection) -> Order:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        order = msgspec.json.decode(recollection.order, type=Order)
        if len(order.spec.name) <= MAX_LENGTH and is_image_name(order.spec.image):
            return order
    raise _LeftAlone("Its agent's record of it cannot be read.")


def owner_named(db: Session, credit: Credit, username: str, uid: int) -> User | None:
    """One who was added after the backup comes back with no way to sign in. None where name and UID disagree."""
    if found := db.scalars(select(User).where((User.username == username) | (User.uid == uid))).first():
        return found if (found.username, found.uid) == (username, uid) else None
    if not (re.fullmatch(USERNAME, username) and is_ordinary(uid)):
        return None
    credit.spend("new accounts")
    db.add(user := User(username=username, uid=uid, role="member"))
    db.flush()
    detail = f"A server has their files, under the UID {uid}. They can sign in once they get a password or a code."
    record_event(db, "user.recovered", Target("user", user.id, username, user.id), detail)
    return user


def drop_unplaced_runs(db: Session, task: Task, until_attempt: int) -> None:
    for run in task.runs:
        if run.attempt_id is None and (run.task_attempt or 0) <= until_attempt:
            db.execute(delete(Notice).where(Notice.container_id == run.id))
            db.delete(run)
    db.flush()
    db.expire(task, ["runs"])


def _take(db: Session, teller: Teller, told: _Told) -> bool:
    status, spec, server_id = told.status, told.order.spec, teller.server.id
    workload = db.scalar(select(Workload).where(Workload.id == status.workload_id))
    is_new = workload is None or workload.assigned_server_id is None
    if workload is None or is_new:
        if workload and workload.task_id != (spec.task and spec.task.task_id):
            raise _LeftAlone("The hub has other work under its id.")
        fits = _fits(db, server_id, status)
        workload = _new_run(db, teller, told, spec.task, fits) if spec.task else _new(db, teller, told, workload)
        if workload is None:
            return False
        _place(db, server_id, workload, told, fits)
    elif workload.assigned_server_id != server_id:
        raise _RanTwice("The hub has started it on another server meanwhile.", workload.task_id)
    if workload.task_id:
        _follow_stop(db, workload, life.get(db, workload.task_id), told.stopped)
    elif told.order.want == "removed":
        workload.deleting, workload.sealed_env = True, None
    elif is_new and told.order.want == "stopped":
        step(db, workload, Event.STOP)
    db.flush()
    take_statuses(db, server_id, [status], teller.server.clock_ahead_s)
    attempt = workload.attempt
    if attempt and attempt.id == told.order.attempt_id == status.attempt_id and attempt.ended_at is None:
        attempt.spec = replace(spec, env={})  # or a later start would get an earlier one's time limit
    return True


def _new(db: Session, teller: Teller, told: _Told, known: Workload | None) -> Workload | None:
    """A container that was on no server in the backup."""
    spec = told.order.spec
    if known is None:
        owner, wish = _owner(db, teller.credit, spec), _wish(spec, teller.server.id)
        if told.status.phase == "removed":
            return None
        teller.credit.spend("new containers and tasks")
        known = Workload(id=told.status.workload_id, name=spec.name, owner=owner, owner_id=owner.id, wish=wish)
        known.project, known.created_at = db.get(Project, told.order.project_id or ""), told.placed_at
    # Whoever deleted it since the restore took it for one that never had files.
    known.deleting, known.deleted_at, known.sealed_env = False, None, seal_env(teller.vault, spec.env)
    return known


def _new_run(db: Session, teller: Teller, told: _Told, of: TaskRun, fits: bool) -> Workload | None:
    status, spec = told.status, told.order.spec
    task, rank = db.scalar(select(Task).where(Task.id == of.task_id)), spec.gang.rank if spec.gang else 0
    owner = task.owner if task else _owner(db, teller.credit, spec)
    if task is None and status.phase == "removed":
        return None
    if task:
        _require_place_in(db, teller, task, of.attempt, rank)
    if not (0 < of.attempt <= life.MAX_ATTEMPTS and fits):
        raise _LeftAlone("The hub has given its GPUs to other work meanwhile.")
    teller.credit.spend("runs")
    if task is None:
        teller.credit.spend("new containers and tasks")
        wish = _wish(spec, teller.server.id)
        task = Task(id=of.task_id, name=spec.name, owner=owner, wish=wish, state="held", attempt=0, failures=0)
        task.project, task.sealed_env = db.get(Project, told.order.project_id or ""), seal_env(teller.vault, spec.env)
        task.created_at = told.placed_at
        db.add(task)
    drop_unplaced_runs(db, task, of.attempt)
    # The members of a gang that have told so far may all have succeeded.
    if of.attempt > task.attempt or (spec.gang and (task.attempt, task.state) == (of.attempt, "succeeded")):
        life.revive(task, of.attempt)
        if task.sweep_id:
            db.scalars(select(Sweep).where(Sweep.id == task.sweep_id)).one().ended_at = None
    run = Workload(id=status.workload_id, name=task.name, owner=owner, owner_id=owner.id, wish=task.wish)
    run.project, run.sealed_env, run.deleting = task.project, task.sealed_env, False
    run.task_id, run.task_attempt, run.rank = task.id, of.attempt, rank
    return run


def _require_place_in(db: Session, teller: Teller, task: Task, attempt: int, rank: int) -> None:
    """A run must not overturn what the backup knew of its task, or what another server says of its own run."""
    if any(run.attempt_id and (run.task_attempt, run.rank) == (attempt, rank) for run in task.runs):
        raise _RanTwice("The hub has started it again meanwhile.", task.id)
    if not 0 <= rank < task.wish.servers:
        raise _LeftAlone("Its task has no such member.")
    if task.ended_at and task.ended_at <= teller.known_until and task.state == "succeeded":
        raise _LeftAlone("Its task had succeeded before the backup.")
    for run in task.runs:
        is_overtaken = run.state in HOLDING and (run.task_attempt or 0) < attempt and not life.is_lost(run)
        if is_overtaken and (other_id := run.assigned_server_id) and other_id != teller.server.id:
            if other_id in teller.heard_ids or db.get(ToldServer, other_id) is not None:
                if task.wish.servers == 1:  # a gang goes on without a member that is cut off
                    raise _LeftAlone("An earlier attempt of its task still runs on another server.")
            elif held_since(db):
                raise _TooEarly


def _place(db: Session, server_id: str, workload: Workload, told: _Told, fits: bool) -> None:
    status = told.status
    workload.state, workload.generation = "starting" if fits else "stopped", status.generation
    workload.assigned_server_id, workload.docker_id = server_id, status.docker_id
    workload.reason = workload.reason_code = None
    db.add(workload)
    db.flush()
    spec = replace(told.order.spec, env={}, gpu_uuids=status.gpu_uuids, mig=status.mig, share=status.share)
    workload.attempt = Attempt(
        id=status.attempt_id,
        workload_id=workload.id,
        server_id=server_id,
        spec=spec,
        placed_at=told.placed_at,
        ended_at=None if fits else now(),
    )
    db.flush()
    if fits and status.phase not in ENDED:
        allocate(db, status.attempt_id, server_id, status.gpu_uuids, status.mig or status.share)
    if workload.task_id:
        task = life.get(db, workload.task_id)
        db.expire(task, ["runs"])
        life.follow(db, task)
    target = target_of(workload)
    record_event(db, f"{target.kind}.adopted", target, "Its server started it after the backup.")


def _follow_stop(db: Session, run: Workload, task: Task, was_stopped: bool) -> None:
    """Why it was stopped is lost. Most likely it was cancelled, and then a retry would be wrong."""
    if task.state in TASK_ENDED:
        # A later attempt's end stops no lone run: the two cannot both be true, and only this one can still be harmed.
        is_overtaken = task.wish.servers == 1 and (run.task_attempt or 0) < task.attempt
        if task.state != "succeeded" and not is_overtaken and run.state in ("starting", "running"):
            run.generation += step(db, run, Event.STOP, _STOPPED)
    elif was_stopped and not any(
        each.attempt_id and (each.task_attempt or 0) > (run.task_attempt or 0) for each in task.runs
    ):
        life.cancel(db, [task], _STOPPED)


def _fits(db: Session, server_id: str, status: WorkloadStatus) -> bool:
    if db.get(Attempt, status.attempt_id):
        raise _LeftAlone("The hub has other work under its id.")
    return status.phase in ENDED or has_room(db, server_id, status.gpu_uuids, status.mig or status.share)


def _owner(db: Session, credit: Credit, spec: ContainerSpec) -> User:
    if owner := owner_named(db, credit, spec.owner.username, spec.owner.uid):
        return owner
    raise _LeftAlone(f"Its owner was {spec.owner.username} with the UID {spec.owner.uid}, and now no user has both.")


def _wish(spec: ContainerSpec, server_id: str) -> Wish:
    """Only that server vouches for it. Free to move, it would let one server run any command as anyone on another."""
    return Wish(
        server_id=server_id,
        image=spec.image,
        command=spec.command,
        skip_entrypoint=spec.skip_entrypoint,
        app=spec.app,
        gpus=len(spec.gpu_uuids),
        mig_profile=spec.mig.profile if spec.mig else None,
        gpu_share=spec.share.thousandths / WHOLE if spec.share and spec.share.thousandths < WHOLE else None,
        cpus=spec.cpus,
        memory_mib=spec.memory_mib,
        time_limit_s=spec.time_limit_s,
        servers=len(spec.gang.members) if spec.gang else 1,
        code_id=spec.task.code_id if spec.task else None,
        home=spec.home is not None,
        class_folder=spec.class_folder,
        root=spec.root,
    )
