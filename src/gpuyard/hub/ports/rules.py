"""Who may open a port, and what its owner can change about it."""

from collections.abc import Iterable
from hashlib import sha256

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from gpuyard.gateway.pages.messages import OpenPage
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes.visits import note_visit, taught_notebook
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.ports.schemas import PortChange
from gpuyard.hub.ports.tables import Port, Share
from gpuyard.hub.projects.rules import projects_of, require_project
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads import rules as workloads
from gpuyard.hub.workloads.steps import target_of
from gpuyard.hub.workloads.tables import Workload

MAX_PORTS_OF_A_CONTAINER = 100


def ports_of(db: Session, workload: Workload) -> list[Port]:
    """The port of its app is always among them."""
    ports = list(db.scalars(select(Port).where(Port.workload_id == workload.id)))
    app = workload.wish.app
    if app and all(port.number != app.port for port in ports):
        ports.append(_unsaved(workload, app.port))
    return ports


def shared_with(actor: Actor) -> Select[Port]:
    """Nothing of a disabled owner's."""
    theirs = or_(Share.user_id == actor.user_id, Share.project_id.in_(projects_of(actor.user_id)))
    return (
        select(Port)
        .join(Port.workload)
        .join(Workload.owner)
        .where(Port.id.in_(select(Share.port_id).where(theirs)))
        .where(Workload.owner_id != actor.user_id, ~Workload.deleting, ~User.disabled)
    )


def open_page(db: Session, act: Act, workload_id: str, number: int, path: str) -> tuple[OpenPage, str]:
    """With its owner's id."""
    act.about("container", None, workload_id)
    act.detail = f"Port {number}."
    workload, port = _openable(db, act.actor, workload_id, number)
    act.target = target_of(workload)
    note_visit(db, act, workload)
    page = OpenPage(
        token_id=act.actor.token_id,
        owner_id=_origin_id(workload),
        workload_id=workload.id,
        port=number,
        keep_prefix=port.keep_prefix,
        path=path.removeprefix("/"),
    )
    return page, workload.owner_id


def check_page(page: OpenPage, db: Session, actor: Actor) -> None:
    if _openable(db, actor, page.workload_id, page.port)[1].keep_prefix != page.keep_prefix:
        raise Conflict("port-changed", "This port was set up anew; load the page again.")


def change(db: Session, act: Act, workload_id: str, number: int, change: PortChange) -> tuple[Workload, Port]:
    workload = workloads.find(db, act, workload_id)
    port = _port(db, workload, number)
    if port not in db and len(ports_of(db, workload)) >= MAX_PORTS_OF_A_CONTAINER:
        raise Conflict("too-many-ports", f"{workload.name} has {MAX_PORTS_OF_A_CONTAINER} ports; remove some first.")
    if change.keep_prefix is not None:
        port.keep_prefix = change.keep_prefix
    users = [share for share in port.shares if share.user]
    projects = [share for share in port.shares if share.project]
    if change.users is not None:
        users = _with_users(db, change.users)
    if change.project_ids is not None:
        present = {share.project_id: share for share in projects}
        projects = [
            present.get(id_) or Share(project=require_project(db, act.actor, id_)) for id_ in set(change.project_ids)
        ]
    port.shares = users + projects
    db.add(port)
    names = [share.user.username for share in users if share.user]
    names += [f"project {share.project.name}" for share in projects if share.project]
    act.detail = f"Port {number}, shared with {', '.join(sorted(names)) or 'nobody'}."
    return workload, port


def remove(db: Session, act: Act, workload_id: str, number: int) -> None:
    port = _port(db, workloads.find(db, act, workload_id), number)
    act.detail = f"Port {number}."
    if port in db:
        db.delete(port)


def _origin_id(workload: Workload) -> str:
    """A teacher can put scripts in a class's notebook, which would reach all else on its origin."""
    if workload.wish.class_folder is None:
        return workload.owner_id
    return sha256(f"{workload.owner_id} {workload.wish.class_folder}".encode()).hexdigest()[:16]


def _openable(db: Session, actor: Actor, workload_id: str, number: int) -> tuple[Workload, Port]:
    if workload := db.scalar(workloads.visible_to(actor).where(Workload.id == workload_id)):
        actor.require(Action.ENTER_CONTAINER)
        return workload, _port(db, workload, number)
    if port := db.scalar(shared_with(actor).where(Port.workload_id == workload_id, Port.number == number)):
        return port.workload, port
    if workload := taught_notebook(db, actor, workload_id, number):
        return workload, _port(db, workload, number)
    raise NotFound("no-such-container", "You have no container with that id, and nobody shares this port with you.")


def _port(db: Session, workload: Workload, number: int) -> Port:
    saved = db.scalar(select(Port).where(Port.workload_id == workload.id, Port.number == number))
    return saved or _unsaved(workload, number)


def _unsaved(workload: Workload, number: int) -> Port:
    app = workload.wish.app
    return Port(
        workload_id=workload.id, number=number, keep_prefix=bool(app and app.port == number and app.keep_prefix)
    )


def _with_users(db: Session, usernames: Iterable[str]) -> list[Share]:
    wanted = {username.lower() for username in usernames}
    users = db.scalars(select(User).where(User.username.in_(wanted))).all()
    if unknown := wanted - {user.username for user in users}:
        raise Invalid("no-such-user", f"There is no user named {min(unknown)}.")
    return [Share(user=user) for user in users]
