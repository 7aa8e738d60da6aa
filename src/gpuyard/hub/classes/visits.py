"""Opening a student's notebook. A manager can enrol anyone, so it holds nothing of theirs but the class's folder."""

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.classes import seats
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.rules import managed_by
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Workload


def taught_notebook(db: Session, actor: Actor, workload_id: str, port: int) -> Workload | None:
    seat = db.scalar(seats.TAKEN.where(Seat.workload_id == workload_id, Class.project_id.in_(managed_by(actor))))
    workload = seat.workload if seat else None
    app = workload.wish.app if workload and not workload.deleting else None
    return workload if app and app.port == port else None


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
