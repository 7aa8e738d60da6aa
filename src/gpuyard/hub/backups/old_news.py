"""After a restore, a success is no news: its owner has most likely seen it. A failure is still told."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import announce
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.tasks.telling import ENDED

_SUCCESSES = delete(Notice).where(
    Notice.code == ENDED,
    ~exists().where(Task.id == Notice.task_id, Task.state != "succeeded"),
    ~exists().where(Task.sweep_id == Notice.sweep_id, Task.state != "succeeded"),
)


def drop_successes(db: Session, after_id: int = 0) -> None:
    db.flush()
    if db.connection().execute(_SUCCESSES.where(Notice.id > after_id)).rowcount:
        announce(db, Topic("notices"))


@contextmanager
def telling_no_successes(db: Session) -> Iterator[None]:
    last_id = db.scalar(select(func.max(Notice.id))) or 0
    yield
    drop_successes(db, last_id)
