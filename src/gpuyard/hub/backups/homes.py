"""After a restore, a home is where a server has it, whatever the backup says."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import owner_named
from gpuyard.hub.homes import places
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import record_event
from gpuyard.hub.users.accounts import MORE_UIDS, OWN_UIDS
from gpuyard.hub.users.tables import User


def adopt_homes(db: Session, fleet: Fleet, server: LiveServer, uids: Mapping[str, int]) -> None:
    """`uids` own the homes on the server's own disk, by username."""
    users = {user.username: user for user in db.scalars(select(User))}
    for username, uid in uids.items():
        user = users.get(username)
        if user is None and (uid in OWN_UIDS or uid in MORE_UIDS):
            user = owner_named(db, username, uid)
        if user and not user.home_path:
            home = db.get(Home, user.id)
            if home and home.made:
                if _has_lost(fleet.find(home.server_id), user):
                    _note(db, user, server)
            elif uid == user.uid:  # or it is a namesake's, and an agent hands a recorded home over to its user
                _note(db, user, server)
    for home in db.scalars(select(Home).where(Home.server_id == server.id, Home.made)).all():
        if _has_lost(server, home.user) and (holder := places.server_that_has(fleet, home.user)):
            _note(db, home.user, holder)


def _has_lost(server: LiveServer | None, user: User) -> bool:
    storage = places.storage_of(server) if server else None
    return bool(storage and not storage.problem and user.username not in (*storage.local_homes, *storage.moves))


def _note(db: Session, user: User, server: LiveServer) -> None:
    places.note_place(db, user, Home(server_id=server.id, made=True))
    record_event(db, "home.adopted", places.home_target(user), f"It is on {server.name}.")
