from collections.abc import Sequence

from sqlalchemy import bindparam, delete, exists, insert, select, update
from sqlalchemy.orm import Session

from gpuyard.hub.errors import NotFound
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.notices.settings import FRESH, MailSettings
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.store.statements import among, announce
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.steps import target_of
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem

MOST_OF_A_KIND = 5
_ADD = insert(Notice)
_NEWEST_FIRST = (
    select(Notice.id)
    .where(Notice.user_id == bindparam("user_id"), Notice.code == bindparam("code"), Notice.among_few)
    .order_by(Notice.id.desc())
)
_TRIM = delete(Notice).where(Notice.id.in_(_NEWEST_FIRST.offset(MOST_OF_A_KIND)))
_HAS_ADDRESS = exists().where(User.id == bindparam("user_id"), User.email != "")
_TRIM_MAILED = _TRIM.where(Notice.mailed_at.is_not(None) | (Notice.at < bindparam("fresh_since")) | ~_HAS_ADDRESS)
_FIELDS = ("user_id", "container_id", "task_id", "sweep_id", "class_id", "title", "code", "detail")


def add_among_few(db: Session, *notices: Notice) -> None:
    """For news that can come by the hundred. The log keeps it all, and what is to be mailed stays until it is."""
    if notices:
        rows = [{field: getattr(notice, field) for field in _FIELDS} | {"among_few": True} for notice in notices]
        db.connection().execute(_ADD, rows)
        _trim(db, notices)


def note_mailed(db: Session, notices: Sequence[Notice]) -> None:
    db.execute(update(Notice).where(among(Notice.id, [notice.id for notice in notices])).values(mailed_at=now()))
    _trim(db, [notice for notice in notices if notice.among_few])


def _trim(db: Session, notices: Sequence[Notice]) -> None:
    trim = _TRIM_MAILED if MailSettings.read(db).channel else _TRIM
    for user_id, code in {(notice.user_id, notice.code) for notice in notices}:
        db.connection().execute(trim, {"user_id": user_id, "code": code, "fresh_since": now() - FRESH})
    announce(db, Topic("notices"))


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
    record_event(db, "user.notice", db.get_one(User, user_id).target, news.detail)


def withdraw_from_user(db: Session, user_id: str, code: str) -> None:
    for notice in db.scalars(select(Notice).where(Notice.user_id == user_id, Notice.code == code)):
        db.delete(notice)


def dismiss(db: Session, act: Act, notice_id: int) -> None:
    notice = db.get(Notice, notice_id)
    if notice is None or notice.user_id != act.actor.user_id:
        raise NotFound("no-such-notice", "You have no notice with that id.")
    kind = "task" if notice.task_id else "container" if notice.container_id else "notice"
    act.about(kind, notice.task_id or notice.container_id, notice.title or notice.code, notice.user_id)
    db.delete(notice)
