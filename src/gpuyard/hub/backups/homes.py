"""After a restore, a home is where a server has it, whatever the backup says."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import owner_named
from gpuyard.hub.backups.credit import Credit
from gpuyard.hub.backups.tables import ToldServer
from gpuyard.hub.homes import places
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import record_event
from gpuyard.hub.users.accounts import MORE_UIDS, OWN_UIDS
from gpuyard.hub.users.tables import User


def recover_owners(db: Session, credit: Credit, uids: Mapping[str, int]) -> dict[str, int]:
    """`uids` own the homes on a server's own disk, by username. Answers those that are of users."""
    known = set(db.scalars(select(User.username)))
    for username, uid in uids.items():
        if username not in known and (uid in OWN_UIDS or uid in MORE_UIDS) and owner_named(db, credit, username, uid):
            known.add(username)
    return {username: uid for username, uid in uids.items() if username in known}


def adopt_homes(db: Session, fleet: Fleet) -> None:
    """Only once the hub waits for no server, or a home would go to whichever claims it first."""
    claims: defaultdict[str, dict[LiveServer, int]] = defaultdict(dict)
    for told in db.scalars(select(ToldServer)):
        for username, uid in told.home_uids.items():
            if (server := fleet.find(told.server_id)) and not _has_lost(server, username):
                claims[username][server] = uid
    for user in db.scalars(select(User).where(User.home_path.is_(None))).all():
        if holders := claims.get(user.username):
            _adopt(db, fleet, user, holders)


def _adopt(db: Session, fleet: Fleet, user: User, holders: dict[LiveServer, int]) -> None:
    home = db.get(Home, user.id)
    if home and home.made and not _has_lost(fleet.find(home.server_id), user.username):
        return
    (server, uid), *others = holders.items()
    if others:
        record_event(db, "home.adopted", places.home_target(user), places.disputed(holders), "failed")
    elif uid == user.uid or (home and home.made):  # else it is a namesake's, which an agent would hand over
        places.note_place(db, user, Home(server_id=server.id, made=True))
        record_event(db, "home.adopted", places.home_target(user), f"It is on {server.name}.")


def _has_lost(server: LiveServer | None, username: str) -> bool:
    storage = places.storage_of(server) if server else None
    if storage is None or storage.problem:
        return False
    return username not in storage.local_homes and username not in storage.moves
