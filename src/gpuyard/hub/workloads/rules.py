"""What people do to containers."""

from collections.abc import Callable

import msgspec
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.owners import seen_by
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import withdraw
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.templates.rules import fill_in
from gpuyard.hub.workloads.names import require_unlike
from gpuyard.hub.workloads.schemas import NewContainer, StartOptions
from gpuyard.hub.workloads.sizes import resized
from gpuyard.hub.workloads.states import IDLE, Event
from gpuyard.hub.workloads.steps import target_of
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.hub.workloads.variables import require_env, seal_env
from gpuyard.hub.workloads.wishes import checked, name_after, require_root_allowed, require_still_in_project
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.facts import Problem
from gpuyard.scheduler.model import Wait

# Starts queued work, or answers why it waits, or refuses it.
Place = Callable[[Session, Workload], Wait | None]
MAX_CONTAINERS_OF_A_USER = 1000
CONTAINERS = (Workload.task_id.is_(None), Workload.deleted_at.is_(None))


def visible_to(actor: Actor) -> Select[Workload]:
    return seen_by(actor, select(Workload).where(*CONTAINERS), Workload.owner_id)


def find(db: Session, act: Act, workload_id: str) -> Workload:
    workload = db.scalar(visible_to(act.actor).where(Workload.id == workload_id))
    if workload is None:
        act.about("container", None, workload_id)
        raise NotFound("no-such-container", "You have no container with that id.")
    act.target = target_of(workload)
    return workload


def find_running(db: Session, act: Act, workload_id: str) -> tuple[Workload, str]:
    """With its server's id."""
    act.actor.require(act.action)
    workload = find(db, act, workload_id)
    if workload.state != "running" or workload.assigned_server_id is None:
        raise Conflict("not-running", f"{workload.name} is not running.")
    return workload, workload.assigned_server_id


def create(db: Session, act: Act, hub: Hub, new: NewContainer, workload_id: str, place: Place) -> Workload:
    new, made_from = fill_in(db, new, workload_id)
    name = new.name or name_after(made_from.get("template_name") or new.image, workload_id)
    act.about("container", None, name)
    wish, project = checked(db, act, hub, new)
    names = db.scalars(select(Workload.name).where(Workload.owner_id == act.actor.user_id, *CONTAINERS)).all()
    if new.name and new.unique_name:
        require_unlike(name, names)
    if len(names) >= MAX_CONTAINERS_OF_A_USER:
        raise Conflict("too-many-containers", f"You have {MAX_CONTAINERS_OF_A_USER:,} containers; delete some first.")
    wish = msgspec.structs.replace(wish, **made_from)
    workload = Workload(id=workload_id, name=name, owner_id=act.actor.user_id, wish=wish, state="queued")
    workload.project = project
    workload.sealed_env = seal_env(hub.vault, new.env)
    db.add(workload)
    wait = place(db, workload)
    act.target = target_of(workload)
    act.detail = f"Image {wish.image}; GPUs: {wish.gpus}{'; as root' * wish.root}.{f' {wait.reason}' if wait else ''}"
    return workload


def start(db: Session, act: Act, hub: Hub, workload_id: str, options: StartOptions, place: Place) -> Workload:
    workload = find(db, act, workload_id)
    _request(db, workload, Event.START)
    require_env(hub.vault, workload)
    withdraw(db, workload.id, IDLE)
    if not (workload.docker_id and is_own_name(workload.wish.image)):  # it keeps one that is deleted or unshared
        require_usable(db, workload.owner, workload.wish.image)
    try:
        require_still_in_project(db, workload.owner, workload.project_id)
    except Invalid:
        workload.project = None  # or its owner would keep the folders and the quota of a project that they have left
    changes = options.model_dump(include={"home", "root", "time_limit_s"}, exclude_none=True)
    workload.wish, workload.queued_at = msgspec.structs.replace(resized(workload.wish, options), **changes), now()
    require_root_allowed(workload.owner, workload.wish.root)
    wait = place(db, workload)
    act.detail = wait.reason if wait else None
    return workload


def stop(db: Session, act: Act, workload_id: str) -> Workload:
    workload = find(db, act, workload_id)
    _request(db, workload, Event.STOP)
    return workload


def evict(db: Session, workload_id: str, why: Problem) -> bool:
    """Stop it unasked. Answers False where it is already stopping."""
    workload = db.scalars(select(Workload).where(Workload.id == workload_id)).one()
    return apply(db, workload, Event.STOP, why)


def delete(db: Session, act: Act, fleet: Fleet, workload_id: str) -> Workload:
    """Where a server has the container, it stays listed, with its GPUs, until the agent has removed it."""
    workload = find(db, act, workload_id)
    if not apply(db, workload, Event.STOP):
        workload.generation += 1  # no step, but a new order all the same
    workload.deleting, workload.sealed_env = True, None
    if fleet.find(workload.assigned_server_id) is None:
        workload.deleted_at = now()
    return workload


def _request(db: Session, workload: Workload, event: Event) -> None:
    if workload.deleting:
        raise Conflict("container-deleting", f"{workload.name} is being deleted.")
    if not apply(db, workload, event):
        state = "has failed" if workload.state == "failed" else f"is {workload.state}"
        done = "started" if event is Event.START else "stopped"
        raise Conflict("wrong-state", f"{workload.name} {state}, so it cannot be {done} now.")
