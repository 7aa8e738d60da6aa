from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import NotFound
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.steps import target_of
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem

MOST_OF_A_KIND = 5


def add_among_few(db: Session, notice: Notice) -> None:
    """For news that can come by the hundred. The log keeps it all."""
    earlier = select(Notice).where(Notice.user_id == notice.user_id, Notice.code == notice.code)
    for old in db.scalars(earlier.order_by(Notice.id.desc()).offset(MOST_OF_A_KIND - 1)).all():
        db.delete(old)
    db.add(notice)


def tell_owner(db: Session, workload_id: str, news: Problem) -> None:
    """It replaces an earlier notice with the same code about the same container."""
    workload = db.scalars(select(Workload).where(Workload.id == workload_id)).one()
    withdraw(db, workload_id, news.code)
    notice = Notice(
        user_id=workload.owner_id,
        container_id=workload.id,
        task_id=workload.task_id,
        title=workload.name,
        code=news.code,
        detail=news.detail,
    )
    if workload.task_id:
        add_among_few(db, notice)
    else:
        db.add(notice)
    target = target_of(workload)
    record_event(db, f"{target.kind}.notice", target, news.detail)


def withdraw(db: Session, workload_id: str, code: str) -> None:
    for notice in db.scalars(select(Notice).where(Notice.container_id == workload_id, Notice.code == code)):
        db.delete(notice)


def tell_user(db: Session, user_id: str, news: Problem) -> None:
    """About no container. It replaces an earlier such notice with the same code."""
    withdraw_from_user(db, user_id, news.code)
    db.add(Notice(user_id=user_id, code=news.code, detail=news.detail))
    record_event(db, "user.notice", Target("user", user_id, db.get_one(User, user_id).username, user_id), news.detail)


def withdraw_from_user(db: Session, user_id: str, code: str) -> None:
    for notice in db.scalars(select(Notice).where(Notice.user_id == user_id, Notice.code == code)):
        db.delete(notice)


def dismiss(db: Session, act: Act, notice_id: int) -> None:
    notice = db.get(Notice, notice_id)
    if notice is None or notice.user_id != act.actor.user_id:
        raise NotFound("no-such-notice", "You have no notice with that id.")
    kind = "container" if notice.container_id else "notice"
    act.about(kind, notice.container_id, notice.title or notice.code, notice.user_id)
    db.delete(notice)
