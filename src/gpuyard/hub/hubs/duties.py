"""What the active hub does for its standbys."""

import asyncio
from datetime import timedelta
from functools import partial
from typing import Literal

from msgspec.structs import replace
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.health.troubles import Trouble, of_the_hub
from gpuyard.hub.hubs.candidate import Candidate
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.state import Hub
from gpuyard.hub.store import keys, roll
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.roll import Known
from gpuyard.hub.store.statements import announce
from gpuyard.hub.users.tables import User

INTERVAL_S = 1
GONE_AFTER = timedelta(seconds=15)
HUBS = Topic("hubs")
_NO_FILES = "users-files-unseen"

Role = Literal["active", "standby", "gone"]


def role_of(other: Known) -> Role:
    return "standby" if _stands_by(other) else "gone"


def _stands_by(other: Known) -> bool:
    return not other.about.has_stopped and other.silent_for <= GONE_AFTER


def note_start(db: Session, hub: Hub) -> None:
    about = hub.about
    if hub.candidate and (last := hub.candidate.predecessor):
        detail = f"From {last.about.whereabouts}, in term {hub.candidate.lock.term}. {about.problem or ''}"
        record_event(db, "hub.took-over", Target("hub", hub.candidate.id, about.whereabouts), detail.strip())
    if db.scalar(select(Notice.id).where(Notice.code == _NO_FILES).limit(1)):
        db.execute(delete(Notice).where(Notice.code == _NO_FILES))
        announce(db, Topic("notices"))
    if about.problem:
        admin_ids = db.scalars(select(User.id).where(User.role == "admin", ~User.disabled))
        title = f"The hub at {about.whereabouts}"
        notices = (Notice(user_id=id_, title=title, code=_NO_FILES, detail=about.problem) for id_ in admin_ids)
        add_among_few(db, *notices)


class Standbys:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._others: list[Known] = []  # the last seen first
        self.are_known = hub.candidate is None

    @property
    def trouble(self) -> Trouble | None:
        """One that was stopped on purpose is none."""
        lost = [each.about for each in self._others if each.about.is_paired and not each.about.has_stopped]
        if not lost or any(map(_stands_by, self._others)):
            return None
        return of_the_hub("standby")(
            cause=f"The hub at {lost[0].whereabouts} does not answer, so none would take over.",
            cure="Start it again, or another standby. One that is gone for good is forgotten after a day.",
            command="gpuyard hubs",
        )

    async def tend(self, candidate: Candidate) -> None:
        hub, shown, left = self._hub, None, None
        while True:
            if (files := await asyncio.to_thread(keys.shared_files, hub.address.options.data)) != left:
                await hub.store.write(lambda db: candidate.leave_legacy(db.connection()))
                left = files
            self._others, self.are_known = await hub.store.read(partial(self._call_roll, candidate)), True
            candidate.lock.has_standby = any(not each.about.has_stopped for each in self._others)
            for each in filter(_stands_by, self._others):
                if each.about.public_key and not each.sealed_key:
                    await hub.store.write(partial(_send_key, hub, each))
            if shown != (shown := {each.id: (_stands_by(each), each.about.problem) for each in self._others}):
                hub.bus.publish([HUBS])
            await asyncio.sleep(INTERVAL_S)

    def _call_roll(self, candidate: Candidate, db: Session) -> list[Known]:
        others = [each for each in roll.known_hubs(db.connection()) if each.id != candidate.id]
        with candidate.lock.aside.connect() as connection:
            roll.check_in(connection, candidate.id, replace(self._hub.about, is_paired=any(map(_stands_by, others))))
        return others


async def tend_standbys(hub: Hub) -> None:
    await (hub.service(Standbys).tend(hub.candidate) if hub.candidate else hub.stopping.wait())


def _send_key(hub: Hub, standby: Known, db: Session) -> None:
    letter = keys.Letterbox().seal_for(standby.about.public_key or "", hub.vault.key)
    if roll.give_key(db.connection(), standby, letter):
        target = Target("hub", standby.id, standby.about.url)
        record_event(db, "hub.keys-sent", target, f"To a standby on {standby.about.name}.")
