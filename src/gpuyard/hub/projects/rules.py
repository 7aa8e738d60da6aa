from collections.abc import Iterable

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.schemas import NewProject, ProjectChange
from gpuyard.hub.projects.tables import Member, Project
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload

_PRESENT = select(Project).where(Project.deleted_at.is_(None))


def projects_of(user_id: str | None) -> Select[str]:
    """A query for the ids."""
    return select(Member.project_id).where(Member.user_id == user_id)


def visible_to(actor: Actor) -> Select[Project]:
    return _PRESENT if actor.may(Action.OVERSEE) else _PRESENT.where(Project.id.in_(projects_of(actor.user_id)))


def require_project(db: Session, actor: Actor, project_id: str) -> Project:
    """For a `project_id` in a body."""
    project = db.scalar(visible_to(actor).where(Project.id == project_id))
    if project is None:
        raise Invalid("no-such-project", "You are in no project with that project_id.")
    return project


def find(db: Session, act: Act, project_id: str) -> Project:
    project = db.scalar(visible_to(act.actor).where(Project.id == project_id))
    if project is None:
        raise NotFound("no-such-project", "You are in no project with that id.")
    act.about("project", project.id, project.name)
    return project


def create(db: Session, act: Act, new: NewProject) -> Project:
    act.about("project", None, new.name)
    _require_free_name(db, new.name)
    project = Project(name=new.name)
    _set_members(db, act, project, new.members)
    _set_quota(act, project, new.quota_gpus)
    db.add(project)
    db.flush()
    act.about("project", project.id, project.name)
    return project


def change(db: Session, act: Act, project_id: str, change: ProjectChange) -> Project:
    project = find(db, act, project_id)
    if change.name is not None:
        _require_free_name(db, change.name, project)
        project.name = change.name
    if change.members is not None:
        _set_members(db, act, project, change.members)
    if "quota_gpus" in change.model_fields_set:
        _set_quota(act, project, change.quota_gpus)
    return project


def delete(db: Session, act: Act, project_id: str) -> None:
    project = find(db, act, project_id)
    unended = Workload.state.in_(("queued", "starting", "running", "stopping"))
    held = select(Task.name).where(Task.project_id == project.id, Task.state == "held")
    if name := db.scalar(select(Workload.name).where(Workload.project_id == project.id, unended).union(held).limit(1)):
        raise Conflict("project-busy", f"{project.name} still has work, such as {name}; stop it first.")
    project.deleted_at, project.members = now(), []


def _require_free_name(db: Session, name: str, itself: Project | None = None) -> None:
    if any(other is not itself and other.name.casefold() == name.casefold() for other in db.scalars(_PRESENT)):
        raise Conflict("name-taken", f"There is already a project named {name}.")


def _set_quota(act: Act, project: Project, gpus: float | None) -> None:
    if gpus != project.quota_gpus:
        project.quota_gpus = gpus
        act.detail = f"{act.detail or ''} GPU quota: {'none' if gpus is None else f'{gpus:g}'}.".strip()


def _set_members(db: Session, act: Act, project: Project, usernames: Iterable[str]) -> None:
    wanted = {username.lower() for username in usernames}
    users = db.scalars(select(User).where(User.username.in_(wanted))).all()
    if unknown := wanted - {user.username for user in users}:
        raise Invalid("no-such-user", f"There is no user named {min(unknown)}.")
    present = {member.user.username: member for member in project.members}
    project.members = [present.get(user.username) or Member(user=user, user_id=user.id) for user in users]
    changes = {"Added": wanted - present.keys(), "Removed": present.keys() - wanted}
    act.detail = " ".join(f"{verb} {', '.join(sorted(names))}." for verb, names in changes.items() if names)
