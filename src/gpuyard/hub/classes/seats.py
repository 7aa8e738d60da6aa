"""Who is in a class, and who runs it."""

import math
from collections.abc import Collection

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes.schemas import MOST_ON_A_GPU, USUAL_ON_A_GPU
from gpuyard.hub.classes.tables import IS_STUDENT, Class, Seat
from gpuyard.hub.errors import Forbidden, Invalid, NotFound
from gpuyard.hub.log.act import Act, Target
from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.projects.rules import managed_by, projects_of
from gpuyard.hub.projects.tables import Member, Project

PRESENT = select(Class).where(Class.project_id.in_(select(Project.id).where(Project.deleted_at.is_(None))))
TAKEN = select(Seat).join(Class).join(Member, IS_STUDENT & (Member.user_id == Seat.user_id))


def visible_to(actor: Actor) -> Select[Class]:
    return PRESENT if actor.may(Action.OVERSEE) else PRESENT.where(Class.project_id.in_(projects_of(actor.user_id)))


def target_of(class_: Class) -> Target:
    return Target("class", class_.id, class_.project.name, parent_id=class_.project_id)


def find(db: Session, act: Act, class_id: str) -> Class:
    class_ = db.scalar(visible_to(act.actor).where(Class.id == class_id))
    if class_ is None:
        raise NotFound("no-such-class", "You are in no class with that id.")
    act.target = target_of(class_)
    return class_


def teaches(db: Session, actor: Actor, class_: Class) -> bool:
    return bool(db.scalar(select(Class.id).where(Class.id == class_.id, Class.project_id.in_(managed_by(actor)))))


def find_taught(db: Session, act: Act, class_id: str) -> Class:
    class_ = find(db, act, class_id)
    if not teaches(db, act.actor, class_):
        raise Forbidden("not-its-teacher", f"You are in {class_.project.name}, but do not teach it.")
    return class_


def of_class(db: Session, class_: Class, usernames: Collection[str] | None = None) -> list[Seat]:
    seats = sorted(db.scalars(TAKEN.where(Seat.class_id == class_.id)), key=lambda seat: seat.user.username)
    if usernames is None:
        return seats
    wanted = {username.lower() for username in usernames}
    if strangers := wanted - {seat.user.username for seat in seats}:
        raise Invalid("no-such-student", f"{min(strangers)} is not a student of {class_.project.name}.")
    return [seat for seat in seats if seat.user.username in wanted]


def own(db: Session, actor: Actor, class_: Class) -> Seat | None:
    return db.scalar(TAKEN.where(Seat.class_id == class_.id, Seat.user_id == actor.user_id))


def attending(db: Session, class_: Class) -> list[Seat]:
    return [seat for seat in of_class(db, class_) if not seat.user.disabled]


def student_count(project: Project) -> int:
    return sum(not (member.manages or member.user.disabled) for member in project.members)


def students_on_a_gpu(students: int, gpus: int) -> int:
    return min(MOST_ON_A_GPU, max(USUAL_ON_A_GPU, math.ceil(students / gpus) if gpus else 0))


def gpus_for(students: int, students_per_gpu: int) -> int:
    return max(1, math.ceil(students / students_per_gpu))


def tell(db: Session, class_: Class, user_id: str, code: str, detail: str) -> None:
    add_among_few(db, Notice(user_id=user_id, class_id=class_.id, title=class_.project.name, code=code, detail=detail))


def teacher_ids(class_: Class) -> list[str]:
    return [member.user_id for member in class_.project.members if member.manages]
