"""The rules of hand-outs and collections. `courier` carries them out."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from gpuyard.gateway.classes.messages import CollectionDownload, HandoutArrived, HandoutUpload, Part
from gpuyard.hub.classes import schemas, seats
from gpuyard.hub.classes.tables import Class, Collection, Handout, Seat, Submission
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.pools.tables import PoolHome
from gpuyard.hub.results.storage import missing
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id
from gpuyard.hub.users.tables import User

MAX_HANDOUTS = MAX_COLLECTIONS = 100
FURTHEST_DEADLINE = timedelta(days=366)
HAS_HOME = or_(  # a hand-out reaches the others with their first start
    Seat.user_id.in_(select(Home.user_id).where(Home.made)),
    Seat.user_id.in_(select(PoolHome.user_id)),
    Seat.user_id.in_(select(User.id).where(User.home_path.is_not(None))),
)
_CLOCKS_MAY_DIFFER = timedelta(minutes=5)
_REPORT_HEAD = (
    "username",
    "name",
    "student id",
    "outcome",
    "collected at",
    "files",
    "bytes",
    "changed after the deadline",
    "left out",
    "why",
)


def store_of(hub: Hub) -> Path:
    """It holds a folder for each hand-out and each collection, named by its id."""
    return hub.files / "classes"


def handouts_of(db: Session, class_id: str) -> list[Handout]:
    return list(db.scalars(select(Handout).where(Handout.class_id == class_id).order_by(Handout.number)))


def begin_handout(db: Session, act: Act, hub: Hub, class_id: str, name: str) -> HandoutUpload:
    class_, id_ = seats.find_taught(db, act, class_id), new_id()
    _require_room(db, class_)
    act.detail = f"{name}."
    return HandoutUpload(class_id=class_.id, handout_id=id_, name=name, bundle=str(store_of(hub) / id_))


async def handout_arrived(hub: Hub, news: HandoutArrived) -> None:
    def store(db: Session) -> None:
        upload, class_ = news.upload, db.get_one(Class, news.upload.class_id)
        _require_room(db, class_)
        sizes = {"file_count": news.file_count, "size_bytes": news.size_bytes}
        db.add(Handout(id=upload.handout_id, class_id=class_.id, name=upload.name, **sizes))
        record_event(db, "class.handed-out", seats.target_of(class_), f"{upload.name}. Files: {news.file_count:,}.")

    await hub.store.write(store)


def withdraw_handout(db: Session, act: Act, class_id: str, handout_id: str) -> None:
    class_ = seats.find_taught(db, act, class_id)
    handout = db.scalar(select(Handout).where(Handout.class_id == class_.id, Handout.id == handout_id))
    if handout is None:
        raise NotFound("no-such-handout", f"{class_.project.name} has no hand-out with that id.")
    act.detail = f"Withdrew {handout.name}."
    db.delete(handout)


def add_collection(db: Session, act: Act, class_id: str, new: schemas.NewCollection, now: datetime) -> Collection:
    class_ = seats.find_taught(db, act, class_id)
    if new.due_at and not now - _CLOCKS_MAY_DIFFER <= new.due_at <= now + FURTHEST_DEADLINE:
        raise Invalid("bad-deadline", "A deadline lies within the next year; leave it out to collect now.")
    if (db.scalar(select(func.count()).where(Collection.class_id == class_.id)) or 0) >= MAX_COLLECTIONS:
        raise Conflict("too-many-collections", f"A class keeps {MAX_COLLECTIONS} collections; delete some first.")
    taken = {name.casefold() for name in db.scalars(select(Collection.name).where(Collection.class_id == class_.id))}
    names = (f"{new.name}{f' ({number})' * (number > 1)}" for number in count(1))
    name = next(name for name in names if name.casefold() not in taken)  # so that its name is enough to ask for it
    db.add(collection := Collection(class_id=class_.id, name=name, due_at=max(now, new.due_at or now)))
    if collection.due_at <= now:
        begin_collection(db, collection)
    db.flush()
    act.detail = f"{name}, due {collection.due_at:%Y-%m-%d %H:%M %Z}."
    return collection


def begin_collection(db: Session, collection: Collection) -> None:
    students = seats.of_class(db, db.get_one(Class, collection.class_id))
    collection.begun = True
    collection.submissions = [Submission(user=seat.user, user_id=seat.user_id) for seat in students]


def find_collection(db: Session, act: Act, class_id: str, collection_id: str) -> tuple[Class, Collection]:
    class_, collection = seats.find_taught(db, act, class_id), db.get(Collection, collection_id)
    if collection is None or collection.class_id != class_.id:
        raise NotFound("no-such-collection", f"{class_.project.name} has no collection with that id.")
    act.detail = f"{collection.name}."
    return class_, collection


def delete_collection(db: Session, act: Act, class_id: str, collection_id: str) -> None:
    db.delete(collection := find_collection(db, act, class_id, collection_id)[1])
    act.detail = f"Deleted {collection.name}."


def collection_view(collection: Collection) -> schemas.Collection:
    parts = sorted(collection.submissions, key=lambda part: part.user.username)
    pending = [part for part in parts if part.pending]
    state = "collecting" if any(not part.problem for part in pending) else "partial" if pending else "done"
    return schemas.Collection.model_validate(
        {
            "id": collection.id,
            "name": collection.name,
            "due_at": collection.due_at,
            "state": state if collection.begun else "scheduled",
            "size_bytes": sum(part.size_bytes for part in parts),
            "submissions": [
                {name: getattr(part, name, None) for name in schemas.Submission.model_fields}
                | {"username": part.user.username, "outcome": _outcome(part)}
                for part in parts
            ],
        }
    )


def download_of(db: Session, act: Act, hub: Hub, class_id: str, collection_id: str) -> CollectionDownload:
    class_, collection = find_collection(db, act, class_id, collection_id)
    if (state := collection_view(collection).state) in ("scheduled", "collecting"):
        why = "Its deadline has not come" if state == "scheduled" else "The folders are being collected"
        raise Conflict("not-collected", f"{why}, so {collection.name} cannot be downloaded yet.")
    parts, folder = sorted(collection.submissions, key=lambda part: part.user.username), store_of(hub) / collection.id
    if any(part.taken_at and not (folder / part.user_id).exists() for part in parts):
        raise missing(hub, f"The folders of {collection.name}")
    return CollectionDownload(
        name=f"{class_.project.name} - {collection.name}",
        parts=tuple(Part(part.user.username, str(folder / part.user_id)) for part in parts if part.taken_at),
        report=(_REPORT_HEAD, *(tuple(_report_row(part)) for part in parts)),
        about_bytes=sum(part.size_bytes for part in parts),
    )


def _outcome(part: Submission) -> str:
    return "collected" if part.taken_at else "pending" if part.pending else "missing"


def _report_row(part: Submission) -> Iterator[str]:
    yield from (part.user.username, part.user.full_name or "", part.user.student_id or "")
    yield "collected" if part.taken_at else "missing"
    yield part.taken_at.isoformat(timespec="seconds") if part.taken_at else ""
    for figure in (part.file_count, part.size_bytes, part.late_count, part.left_out_count):
        yield str(figure) if part.taken_at else ""
    yield f"{part.problem or ''}{' It is still being tried.' * part.pending}"


def _require_room(db: Session, class_: Class) -> None:
    if len(handouts_of(db, class_.id)) >= MAX_HANDOUTS:
        raise Conflict("too-many-handouts", f"A class keeps {MAX_HANDOUTS} hand-outs; withdraw some first.")
