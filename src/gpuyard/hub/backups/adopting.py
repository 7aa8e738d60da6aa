"""Takes in what a server did after the backup. Servers tell in any order, and each may tell the same thing twice.

What it was given is known from the hub's signature on the order. Only what became of that is the server's own word.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.signatures import Signatures
from gpuyard.hub.backups.tables import Restore
from gpuyard.hub.ledger.rules import allocate, has_room
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.results.rules import note_loss
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.states import ENDED as TASK_ENDED
from gpuyard.hub.tasks.tables import Sweep, Task
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.reports import take_statuses
from gpuyard.hub.workloads.states import UP, Event
from gpuyard.hub.workloads.steps import step, target_of
from gpuyard.hub.workloads.tables import Attempt, Wish, Workload
from gpuyard.hub.workloads.transitions import end_attempt
from gpuyard.hub.workloads.variables import seal_env
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.recall import Recollection
from gpuyard.protocol.workloads import ENDED, ContainerSpec, Order, TaskRun, WorkloadStatus
from gpuyard.scheduler.model import WHOLE

MAX_LEFT_ALONE = 1000  # one server's entries in the log
_STOPPED = Problem(code="stopped-before-restore", detail="It was stopped after the backup that the hub now has.")


class _LeftAlone(Exception):
    """It stays on its server as it is, and counts as outside work."""


class _RanTwice(_LeftAlone):
    """The hub has another run in its place."""


class Teller(NamedTuple):
    server: LiveServer
    signatures: Signatures
    restore: Restore
    left_alone: Counter[str]  # by server id


class Told(NamedTuple):
    order: Order
    status: WorkloadStatus
    stopped: bool
    placed_at: datetime


def adopt(db: Session, teller: Teller, recollections: Sequence[Recollection]) -> set[str]:
    """Answers the ids of the workloads that are now the server's."""
    own_ids, server = set(), teller.server
    for each in recollections:
        status = each.status
        if status.phase != "removed":  # a newer one may have come, and been ignored as unknown. None comes twice
            status = server.work.statuses.get(status.workload_id, status)
        try:
            if adopt_one(db, teller, _checked(teller.signatures, each, status)):
                own_ids.add(status.workload_id)
        except _LeftAlone as why:
            _log_left_alone(db, teller, status, why)
    return own_ids


def adopt_one(db: Session, teller: Teller, told: Told) -> bool:
    """For an order that is known to be this hub's."""
    try:
        return _take(db, teller, told)
    except _LeftAlone as why:
        if isinstance(why, _RanTwice) and told.status.started_at and (of := told.order.spec.task):
            _log_other_run(db, teller, of, told.status)
        _log_left_alone(db, teller, told.status, why)
    return False


def _log_left_alone(db: Session, teller: Teller, status: WorkloadStatus, why: _LeftAlone) -> None:
    server = teller.server
    if status.phase != "removed" and teller.left_alone[server.id] < MAX_LEFT_ALONE:
        teller.left_alone[server.id] += 1
        detail = f"The container {(status.docker_id or status.workload_id)[:12]} is not adopted. {why}"
        record_event(db, "restore.left-alone", Target("server", server.id, server.name), detail, "failed")


def _log_other_run(db: Session, teller: Teller, of: TaskRun, status: WorkloadStatus) -> None:
    """Once, though a server whose link broke is asked again."""
    target = life.target_of(life.get(db, of.task_id))._replace(server_id=teller.server.id)
    opening = f"Its attempt {of.attempt} also ran on "
    # The log has no index but its key, so this keeps the search to its end.
    since = db.scalar(select(LogEntry.id).filter_by(action="hub.restored").order_by(LogEntry.id.desc()).limit(1)) or 0
    logged = select(LogEntry.id).filter_by(action="task.ran-twice", target_id=target.id, server_id=target.server_id)
    if db.scalar(logged.where(LogEntry.id > since, LogEntry.detail.startswith(opening)).limit(1)):
        return
    ending = "ended with no exit code" if status.exit_code is None else f"ended with exit code {status.exit_code}"
    detail = (
        f"{opening}{teller.server.name}, after the backup from which the hub was restored. "
        f"That run {ending if status.phase in ENDED else 'still goes on, as outside work'}."
    )
    record_event(db, "task.ran-twice", target, detail, "failed")


def _checked(signatures: Signatures, recollection: Recollection, status: WorkloadStatus) -> Told:
    try:
        order = msgspec.json.decode(recollection.order, type=Order)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise _LeftAlone("Its agent's record of it cannot be read.") from error
    if order.workload_id != status.workload_id or (placed := signatures.placing(order)) is None:
        raise _LeftAlone("Its order does not carry this hub's signature for that server.")
    return Told(placed.order, status, recollection.stopped, placed.at)


def owner_named(db: Session, username: str, uid: int) -> User | None:
    """One who was added after the backup comes back with no way to sign in. None where name and UID disagree."""
    if found := db.scalars(select(User).where((User.username == username) | (User.uid == uid))).first():
        return found if (found.username, found.uid) == (username, uid) else None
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


def _take(db: Session, teller: Teller, told: Told) -> bool:
    status, spec, server_id = told.status, told.order.spec, teller.server.id
    workload = db.scalar(select(Workload).where(Workload.id == status.workload_id))
    is_new = workload is None or workload.assigned_server_id is None or _was_turned_away(db, workload, server_id, told)
    if workload is None or is_new:
        if workload and workload.task_id != (spec.task and spec.task.task_id):
            raise _LeftAlone("The hub has other work under its id.")
        fits = _fits(db, server_id, told)
        workload = _new_run(db, teller, told, spec.task, fits) if spec.task else _new(db, teller, told, workload)
        if workload is None:
            return False
        workload.pool_id = teller.server.record.kubernetes_pool_id
        _place(db, server_id, workload, told, fits)
    elif workload.assigned_server_id != server_id:
        raise _RanTwice("The hub has started it on another server meanwhile.")
    if workload.task_id:
        is_news = is_new or workload.id in teller.restore.open_run_ids
        _follow_stop(db, workload, life.get(db, workload.task_id), told.stopped and is_news)
        if status.phase == "removed" and status.started_at and not workload.deleting:
            note_loss(db, workload, "the hub was restored from a backup that lacks them")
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


def _was_turned_away(db: Session, container: Workload, server_id: str, told: Told) -> bool:
    """By the server that has it in the hub's books, for its image. Only then is a container given to a second."""
    if container.task_id or container.assigned_server_id == server_id:
        return False
    first = select(func.min(Attempt.placed_at)).filter_by(
        workload_id=container.id, server_id=container.assigned_server_id
    )
    return told.placed_at > db.scalars(first).one()


def _new(db: Session, teller: Teller, told: Told, known: Workload | None) -> Workload | None:
    """A container that the hub has not had on this server."""
    spec = told.order.spec
    if known is None:
        owner, wish = _owner(db, spec), _wish(spec, teller.server)
        if told.status.phase == "removed":
            return None
        known = Workload(id=told.status.workload_id, name=spec.name, owner=owner, owner_id=owner.id, wish=wish)
        known.project, known.created_at = db.get(Project, told.order.project_id or ""), told.placed_at
    elif known.attempt and known.attempt.ended_at is None:
        end_attempt(db, known.attempt)
    # Whoever deleted it since the restore took it for one that never had files.
    known.deleting, known.deleted_at, known.sealed_env = False, None, seal_env(teller.signatures.vault, spec.env)
    return known


def _new_run(db: Session, teller: Teller, told: Told, of: TaskRun, fits: bool) -> Workload | None:
    status, spec = told.status, told.order.spec
    task, rank = db.scalar(select(Task).where(Task.id == of.task_id)), spec.gang.rank if spec.gang else 0
    owner = task.owner if task else _owner(db, spec)
    if task is None and status.phase == "removed":
        return None
    if task:
        _require_place_in(db, teller, task, of.attempt, rank)
    if not fits:
        raise _LeftAlone("The hub has given its GPUs to other work meanwhile.")
    if task is None:
        wish = _wish(spec, teller.server)
        task = Task(id=of.task_id, name=spec.name, owner=owner, wish=wish, state="held", attempt=0, failures=0)
        task.project, task.sealed_env = (
            db.get(Project, told.order.project_id or ""),
            seal_env(teller.signatures.vault, spec.env),
        )
        task.created_at = told.placed_at
        db.add(task)
    drop_unplaced_runs(db, task, of.attempt)
    is_first_told = not any(run.task_attempt == of.attempt for run in task.runs)
    # The members of a gang that have told so far may all have succeeded. And an earlier attempt's stop was no cancel.
    goes_on = (spec.gang and task.state == "succeeded") or (is_first_told and task.reason_code == _STOPPED.code)
    if of.attempt > task.attempt or (of.attempt == task.attempt and goes_on):
        life.revive(task, of.attempt)
        if task.sweep_id:
            db.scalars(select(Sweep).where(Sweep.id == task.sweep_id)).one().ended_at = None
    run = Workload(id=status.workload_id, name=task.name, owner=owner, owner_id=owner.id, wish=task.wish)
    run.project, run.sealed_env, run.deleting = task.project, task.sealed_env, False
    run.task_id, run.task_attempt, run.rank = task.id, of.attempt, rank
    return run


def _require_place_in(db: Session, teller: Teller, task: Task, attempt: int, rank: int) -> None:
    """A run must not overturn what the backup knew of its task, or what the hub has started since."""
    if any(run.attempt_id and (run.task_attempt, run.rank) == (attempt, rank) for run in task.runs):
        raise _RanTwice("The hub has started it again meanwhile.")
    if task.ended_at and task.ended_at <= teller.restore.knows_until and task.state == "succeeded":
        raise _LeftAlone("Its task had succeeded before the backup.")


def _place(db: Session, server_id: str, workload: Workload, told: Told, fits: bool) -> None:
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
        # A later attempt's end stops no lone run: its server has yet to tell how it ended.
        is_overtaken = task.wish.servers == 1 and (run.task_attempt or 0) < task.attempt
        if task.state != "succeeded" and not is_overtaken and run.state in UP:
            step(db, run, Event.STOP, _STOPPED)
    elif was_stopped and not any(
        each.attempt_id and (each.task_attempt or 0) > (run.task_attempt or 0) for each in task.runs
    ):
        life.cancel(db, [task], _STOPPED)


def _fits(db: Session, server_id: str, told: Told) -> bool:
    status = told.status
    if db.get(Attempt, status.attempt_id) or db.get(Attempt, told.order.attempt_id):
        raise _LeftAlone("The hub has other work under its id.")
    return status.phase in ENDED or has_room(db, server_id, status.gpu_uuids, status.mig or status.share)


def _owner(db: Session, spec: ContainerSpec) -> User:
    if owner := owner_named(db, spec.owner.username, spec.owner.uid):
        return owner
    raise _LeftAlone(f"Its owner was {spec.owner.username} with the UID {spec.owner.uid}, and now no user has both.")


def _wish(spec: ContainerSpec, server: LiveServer) -> Wish:
    """Tied to that server, since an order does not say which others would do."""
    return Wish(
        server_id=server.id if server.has_agent else None,
        pool_id=server.record.kubernetes_pool_id,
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
