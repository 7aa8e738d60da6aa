"""Opening a student's notebook. It holds their whole home, and a manager can enrol anyone, so that takes more."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes import seats
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.errors import Forbidden
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.rules import managed_by
from gpuyard.hub.store.base import now
from gpuyard.hub.users.accounts import has_rights_on_servers
from gpuyard.hub.workloads.tables import Workload


def why_closed(db: Session, actor: Actor, seat: Seat) -> str | None:
    student = seat.user
    if actor.may(Action.OVERSEE):
        return None
    if Actor(student.username, student.id, student.role).may(Action.MANAGE_CLASSES):
        return f"{student.username} is a {student.role}, so only an admin can open their notebook."
    if seat.opened_at is None and (seat.private or has_rights_on_servers(student) or _works_elsewhere(db, seat)):
        return f"{student.username} uses their home beyond this class; open their notebook once they have opened it."
    return None


def _works_elsewhere(db: Session, seat: Seat) -> bool:
    """Asked at each visit: someone can be enrolled on their first day, and keep their thesis there a year later."""
    project_id = select(Class.project_id).where(Class.id == seat.class_id).scalar_subquery()
    elsewhere = Workload.owner_id == seat.user_id, Workload.project_id.is_distinct_from(project_id)
    return db.scalar(select(Workload.id).where(*elsewhere).limit(1)) is not None


def taught_notebook(db: Session, actor: Actor, workload_id: str, port: int) -> Workload | None:
    seat = db.scalar(seats.TAKEN.where(Seat.workload_id == workload_id, Class.project_id.in_(managed_by(actor))))
    workload = seat.workload if seat else None
    if not (seat and workload and workload.wish.app and workload.wish.app.port == port) or workload.deleting:
        return None
    if why := why_closed(db, actor, seat):
        raise Forbidden("notebook-private", why)
    return workload


def note_visit(db: Session, act: Act, workload: Workload) -> None:
    actor = act.actor
    if seat := db.scalar(seats.TAKEN.where(Seat.workload_id == workload.id)):
        if actor.user_id == seat.user_id:
            seat.opened_at = now()
        else:
            class_ = db.get_one(Class, seat.class_id)
            seats.tell(db, class_, seat.user_id, "class-opened", f"{actor.name} opened your notebook.")
            act.target = act.target._replace(parent_id=class_.project_id)
            act.detail = f"{act.detail} The notebook of {seat.user.username}."
