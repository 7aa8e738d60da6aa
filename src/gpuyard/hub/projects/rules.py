from collections.abc import Iterable

from sqlalchemy import Select, false, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.errors import Conflict, Forbidden, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.schemas import MAX_MEMBERS, NewProject, ProjectChange
from gpuyard.hub.projects.tables import Member, Project
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import DOWN
from gpuyard.hub.workloads.tables import Workload

MAX_PROJECTS_OF_A_MANAGER = 1000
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


def managed_by(actor: Actor) -> Select[str]:
    """A query for the ids of the projects that they run. An admin runs all."""
    if actor.may(Action.OVERSEE):
        return select(Project.id).where(Project.deleted_at.is_(None))
    return projects_of(actor.user_id).where(Member.manages if actor.may(Action.MANAGE_PROJECTS) else false())


def managers_of(project: Project) -> set[str]:
    """Their usernames."""
    return {member.user.username for member in project.members if member.manages and _may_manage(member.user)}


def find_managed(db: Session, act: Act, project_id: str) -> Project:
    """404 for whoever is not in it, and 403 for its other members."""
    project = db.scalar(visible_to(act.actor).where(Project.id == project_id))
    if project is None:
        raise NotFound("no-such-project", "You are in no project with that id.")
    act.about("project", project.id, project.name)
    if not db.scalar(select(Project.id).where(Project.id == project_id, Project.id.in_(managed_by(act.actor)))):
        raise Forbidden("not-its-manager", f"You are in {project.name}, but do not manage it.")
    return project


def enrol(project: Project, users: Iterable[User]) -> list[User]:
    """Answers those who were not in it yet. The caller has checked who asks."""
    present = {member.user_id for member in project.members}
    joining = [user for user in users if user.id not in present]
    if len(present) + len(joining) > MAX_MEMBERS:
        raise Conflict("too-many-members", f"{project.name} would have more than {MAX_MEMBERS:,} members.")
    project.members += [Member(user=user, user_id=user.id, manages=False) for user in joining]
    return joining


def create(db: Session, act: Act, new: NewProject) -> Project:
    act.about("project", None, new.name)
    managed = select(func.count()).select_from(managed_by(act.actor).subquery())
    if not act.actor.may(Action.OVERSEE) and (db.scalar(managed) or 0) >= MAX_PROJECTS_OF_A_MANAGER:
        detail = f"You manage {MAX_PROJECTS_OF_A_MANAGER:,} projects and classes; delete some first."
        raise Conflict("too-many-projects", detail)
    _require_free_name(db, new.name)
    project = Project(name=new.name)
    founder = [] if act.actor.may(Action.OVERSEE) else [act.actor.name]
    _set_people(db, act, project, new.members, [*new.managers, *founder])
    _set_quota(act, project, new.quota_gpus)
    db.add(project)
    db.flush()
    act.about("project", project.id, project.name)
    return project


def change(db: Session, act: Act, project_id: str, change: ProjectChange) -> Project:
    project = find_managed(db, act, project_id)
    if change.name is not None:
        _require_free_name(db, change.name, project)
        project.name = change.name
    if change.members is not None or change.managers is not None:
        _set_people(db, act, project, change.members, change.managers)
    if "quota_gpus" in change.model_fields_set:
        _set_quota(act, project, change.quota_gpus)
    return project


def delete(db: Session, act: Act, project_id: str) -> None:
    project = find_managed(db, act, project_id)
    if db.scalar(select(Class.id).where(Class.project_id == project.id)):
        raise Conflict("is-a-class", f"{project.name} is a class; delete it as one, with all that was collected in it.")
    unended = Workload.state.not_in(DOWN)
    held = select(Task.name).where(Task.project_id == project.id, Task.state == "held")
    if name := db.scalar(select(Workload.name).where(Workload.project_id == project.id, unended).union(held).limit(1)):
        raise Conflict("project-busy", f"{project.name} still has work, such as {name}; stop it first.")
    project.deleted_at, project.members = now(), []


def _require_free_name(db: Session, name: str, itself: Project | None = None) -> None:
    if any(other is not itself and other.name.casefold() == name.casefold() for other in db.scalars(_PRESENT)):
        raise Conflict("name-taken", f"There is already a project or class named {name}; choose another name.")


def _set_quota(act: Act, project: Project, gpus: float | None) -> None:
    if gpus != project.quota_gpus:
        act.actor.require(Action.SET_PROJECT_QUOTA)
        project.quota_gpus = gpus
        act.detail = f"{act.detail or ''} GPU quota: {'none' if gpus is None else f'{gpus:g}'}.".strip()


def _set_people(
    db: Session, act: Act, project: Project, members: Iterable[str] | None, managers: Iterable[str] | None
) -> None:
    """None leaves that list as it is."""
    present, before = {member.user.username: member for member in project.members}, managers_of(project)
    managing = before if managers is None else {username.lower() for username in managers}
    wanted = managing | {username.lower() for username in (present if members is None else members)}
    users = db.scalars(select(User).where(User.username.in_(wanted))).all()
    if unknown := wanted - {user.username for user in users}:
        raise Invalid("no-such-user", f"There is no user named {min(unknown)}.")
    for user in users:
        if user.username in managing and not _may_manage(user):
            detail = f"{user.username} is a {user.role}; to manage a project takes the role manager."
            raise Invalid("role-too-low", detail)
    if not managing and not act.actor.may(Action.OVERSEE):
        raise Conflict("last-manager", f"{project.name} would have no manager; name another one first.")
    project.members = [present.get(user.username) or Member(user=user, user_id=user.id) for user in users]
    for member in project.members:
        member.manages = member.user.username in managing
    changes = {
        "Added": wanted - present.keys(),
        "Removed": present.keys() - wanted,
        "Now managed by": managing - before,
        "No longer managed by": before - managing,
    }
    act.detail = " ".join(f"{verb} {', '.join(sorted(names))}." for verb, names in changes.items() if names)


def _may_manage(user: User) -> bool:
    return user.actor.may(Action.MANAGE_PROJECTS)
