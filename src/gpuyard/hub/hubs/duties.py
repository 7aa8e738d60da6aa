"""What the active hub does for its standbys."""

import asyncio
from datetime import timedelta
from functools import partial
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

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


def role_of(known: Known, active_id: str) -> Role:
    if known.id == active_id:
        return "active"
    return "gone" if known.about.has_stopped or known.silent_for > GONE_AFTER else "standby"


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


async def tend_standbys(hub: Hub) -> None:
    if hub.candidate is None:
        await asyncio.Event().wait()
        return
    candidate, shown, left = hub.candidate, None, None
    while True:
        if (files := await asyncio.to_thread(keys.shared_files, hub.address.options.data)) != left:
            await hub.store.write(lambda db: candidate.leave_legacy(db.connection()))
            left = files
        hubs = await hub.store.read(lambda db: _call_roll(db, hub, candidate))
        candidate.lock.has_standby = any(each.id != candidate.id and not each.about.has_stopped for each in hubs)
        for each in hubs:
            if each.about.public_key and not each.sealed_key and role_of(each, candidate.id) == "standby":
                await hub.store.write(partial(_send_key, hub, each))
        if shown != (shown := {each.id: (role_of(each, candidate.id), each.about.problem) for each in hubs}):
            hub.bus.publish([HUBS])
        await asyncio.sleep(INTERVAL_S)


def _call_roll(db: Session, hub: Hub, candidate: Candidate) -> list[Known]:
    with candidate.lock.aside.connect() as connection:
        roll.check_in(connection, candidate.id, hub.about)
    return roll.known_hubs(db.connection())


def _send_key(hub: Hub, standby: Known, db: Session) -> None:
    letter = keys.Letterbox().seal_for(standby.about.public_key or "", hub.vault.key)
    if roll.give_key(db.connection(), standby, letter):
        target = Target("hub", standby.id, standby.about.url)
        record_event(db, "hub.keys-sent", target, f"To a standby on {standby.about.name}.")
