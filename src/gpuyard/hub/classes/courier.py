"""Has the gateway visit each home that is owed a hand-out or owes a folder, until that has worked."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from gpuyard.gateway.classes.messages import Collect, Collected, HandOut, StoredHandout
from gpuyard.gateway.messages import Job, job
from gpuyard.hub.classes import files, seats
from gpuyard.hub.classes.tables import CLASSES, Class, Collection, Handout, Seat, Submission
from gpuyard.hub.errors import Conflict
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.homes.places import home_of, way_in_a_pool, way_to
from gpuyard.hub.homes.tables import PLACES
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import record_event
from gpuyard.hub.power.needs import require_home_awake
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.users.tables import User
from gpuyard.protocol.files.errands import HomeFiles
from gpuyard.protocol.mounts import NO_CLASS_FOLDER

MOST_BYTES_EACH = 10**9
MOST_FILES_EACH, MOST_FILES_IN_ALL = 10_000, 400_000  # a zip's table of contents is kept in memory
PATIENCE = timedelta(days=7)
RETRY_S = 60
AT_ONCE = 8  # of each kind, so that a large hand-out never delays a deadline
NO_HOME = "no-home-yet"
_FINAL = NO_HOME, NO_CLASS_FOLDER
_REST_S = 0.2
_SWEEP_S = 3600
_UPLOADS_TAKE_AT_MOST_S = 24 * 3600
_SERVERS, _DONE = Topic("servers"), Topic("class-errands")
_LIVE = seats.PRESENT.with_only_columns(Class.id)

Errand = tuple[str, str]  # the id of a class or a collection, and of a user


def _way_into(db: Session, fleet: Fleet, class_id: str, user: User) -> Job:
    """It makes no home: that would tie the whole class to one server. Raises Conflict."""
    home, folder = home_of(db, user), db.get_one(Class, class_id).folder
    if way := way_in_a_pool(db, user):
        return job(way.server_id, HomeFiles(home=way.home, class_folder=folder))
    if home is None or not home.made:
        raise Conflict(NO_HOME, "They have never started a notebook, so they have no home.")
    way = way_to(db, fleet, user.id)
    return job(way.server_id, HomeFiles(home=way.home, class_folder=folder))


def _owed_handouts(db: Session) -> list[Errand]:
    latest = select(func.max(Handout.number)).where(Handout.class_id == Seat.class_id).scalar_subquery()
    owed = seats.TAKEN.where(files.HAS_HOME, or_(Seat.handed_out.is_(None), Seat.handed_out < latest))
    return [(row[0], row[1]) for row in db.execute(owed.with_only_columns(Seat.class_id, Seat.user_id))]


def _owed_folders(db: Session) -> list[Errand]:
    owed = select(Submission.collection_id, Submission.user_id).join(Collection)
    return [(row[0], row[1]) for row in db.execute(owed.where(Submission.pending, Collection.class_id.in_(_LIVE)))]


def _next_deadline(db: Session) -> datetime | None:
    return db.scalar(select(func.min(Collection.due_at)).where(~Collection.begun))


def begin_due(db: Session, at: datetime) -> None:
    for collection in db.scalars(select(Collection).where(~Collection.begun, Collection.due_at <= at)).all():
        files.begin_collection(db, collection)


async def _hand_out(hub: Hub, errand: Errand) -> bool:
    def order(db: Session) -> tuple[HandOut, int]:
        seat, handouts = db.get_one(Seat, errand), files.handouts_of(db, errand[0])
        stored = {each.number: StoredHandout(str(files.store_of(hub) / each.id), _label(each)) for each in handouts}
        given = seat.handed_out or 0
        order = HandOut(
            folder=_way_into(db, hub.fleet, seat.class_id, seat.user),
            earlier=tuple(each for number, each in stored.items() if number <= given),
            owed=tuple(each for number, each in stored.items() if number > given),
        )
        return order, max([given, *stored])

    def note(db: Session) -> None:
        seat = db.get_one(Seat, errand)
        seat.handed_out, seat.handout_problem = last, None
        if besides:
            detail = f"Your own files are untouched, and the hand-out's are beside them: {', '.join(besides[:5])}."
            seats.tell(db, db.get_one(Class, seat.class_id), seat.user_id, "class-handout", detail)

    try:
        question, last = await hub.store.read(order)
        besides = await hub.service(GatewayProcess).ask(question, list[str])
    except Conflict as refusal:
        why = str(refusal)
        await hub.store.write_shared(lambda db: setattr(db.get_one(Seat, errand), "handout_problem", why))
        return False
    await hub.store.write_shared(note)
    return True


def _label(handout: Handout) -> str:
    """Not its name, since a corrected file is often handed out under the same.

    Nor its place in the class's list: that comes again after a withdrawal, when its files' names may be taken.
    """
    return f"hand-out {handout.number}"


async def _collect(hub: Hub, errand: Errand) -> bool:
    def present(db: Session) -> Collection:
        if (collection := db.get(Collection, errand[0])) is None:
            raise Conflict("deleted", "The collection was deleted.")
        return collection

    def has_home(db: Session) -> bool:
        return home_of(db, db.get_one(User, errand[1])) is not None

    def order(db: Session) -> Collect:
        collection = present(db)
        count = db.scalar(select(func.count()).where(Submission.collection_id == collection.id)) or 1
        return Collect(
            folder=_way_into(db, hub.fleet, collection.class_id, db.get_one(User, errand[1])),
            bundle=str(files.store_of(hub).joinpath(*errand)),
            most_files=min(MOST_FILES_EACH, MOST_FILES_IN_ALL // count),
            most_bytes=MOST_BYTES_EACH,
            due_at=collection.due_at,
        )

    try:
        if await hub.store.read(has_home):
            await require_home_awake(hub, errand[1])
        got, final = await hub.service(GatewayProcess).ask(await hub.store.read(order), Collected), True
    except Conflict as refusal:
        got, final = Collected(missing=str(refusal)), refusal.code in _FINAL
    await hub.store.write_shared(partial(_note_collected, errand=errand, got=got, final=final))
    return final


def _note_collected(db: Session, errand: Errand, got: Collected, final: bool) -> None:
    if (part := db.get(Submission, errand)) is None:
        return
    collection, was_missing = db.get_one(Collection, errand[0]), part.problem is not None
    part.pending = not final and now() < collection.due_at + PATIENCE
    part.problem, part.taken_at = got.missing, None if got.missing else now()
    part.file_count, part.size_bytes = got.file_count, got.size_bytes
    part.left_out_count, part.late_count = got.left_out_count, got.late_count
    view = files.collection_view(collection)
    if view.state != "collecting" and (not collection.told or (was_missing and view.state == "done")):
        collection.told, class_ = True, db.get_one(Class, collection.class_id)
        count = sum(each.outcome == "collected" for each in view.submissions)
        detail = f"{collection.name}: {count} of {len(view.submissions)} folders are collected."
        detail += " Homes that are out of reach are still being tried." * (view.state == "partial")
        record_event(db, "class.collected", seats.target_of(class_), detail)
        for user_id in seats.teacher_ids(class_):
            seats.tell(db, class_, user_id, "class-collected", detail)


class _Round:
    """Errands of one kind. One that fails rests, until its time is up or a server comes or goes."""

    def __init__(
        self, hub: Hub, owed: Callable[[Session], list[Errand]], carry: Callable[[Hub, Errand], Awaitable[bool]]
    ) -> None:
        self._hub, self._owed, self._carry = hub, owed, carry
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._running: set[Errand] = set()
        self.resting: dict[Errand, float] = {}

    async def begin(self, tasks: asyncio.TaskGroup) -> None:
        self.resting = {errand: until_s for errand, until_s in self.resting.items() if until_s > time.monotonic()}
        busy = self._running | self.resting.keys()  # before the read, or one that ends meanwhile would begin again
        for errand in await self._hub.store.read(self._owed):
            if errand not in busy:
                self._running.add(errand)
                tasks.create_task(self._run(errand))

    async def _run(self, errand: Errand) -> None:
        async with self._turns:
            if not await self._carry(self._hub, errand):
                self.resting[errand] = time.monotonic() + RETRY_S
        self._running.remove(errand)
        self._hub.bus.publish([_DONE])


async def carry_class_files(hub: Hub) -> None:
    rounds = _Round(hub, _owed_folders, _collect), _Round(hub, _owed_handouts, _hand_out)
    with hub.bus.watching(CLASSES) as first:
        while not await hub.store.read(lambda db: db.scalar(select(Class.id).limit(1))):
            await first.wait()
    with hub.bus.watching(CLASSES, PLACES, _SERVERS, _DONE, Topic("projects"), Topic("users")) as changed:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_keep_sweeping(hub))
            while True:
                due_at = await hub.store.read(_next_deadline)
                if due_at and due_at <= now():
                    await hub.store.write(lambda db: begin_due(db, now()))
                for each in rounds:
                    await each.begin(tasks)
                await asyncio.sleep(_REST_S)
                waits_s = [until_s - time.monotonic() for each in rounds for until_s in each.resting.values()]
                if due_at:
                    waits_s.append(min((due_at - now()).total_seconds(), RETRY_S))
                if _SERVERS in await changed.wait(min(waits_s, default=None)):
                    for each in rounds:
                        each.resting = {}


async def _keep_sweeping(hub: Hub) -> None:
    """What a deleted class or a cut upload has left."""

    def wanted(db: Session) -> set[str]:
        return {
            id_
            for table in (Handout, Collection)
            for id_ in db.scalars(select(table.id).where(table.class_id.in_(_LIVE)))
        }

    def sweep(store: Path, kept: set[str]) -> None:
        with suppress(OSError):
            for folder in store.glob("[!.]*"):  # what a restore has put aside here is the admin's to delete
                if folder.name not in kept and time.time() - folder.stat().st_mtime > _UPLOADS_TAKE_AT_MOST_S:
                    shutil.rmtree(folder, ignore_errors=True)

    while True:
        await asyncio.to_thread(sweep, files.store_of(hub), await hub.store.read(wanted))
        await asyncio.sleep(_SWEEP_S)
