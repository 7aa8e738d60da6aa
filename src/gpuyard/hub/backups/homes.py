"""After a restore, a home is on the server that has the newest deed to it."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import owner_named
from gpuyard.hub.backups.signatures import Signatures
from gpuyard.hub.backups.tables import Restore, ToldServer
from gpuyard.hub.homes import places
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import record_event
from gpuyard.hub.users.tables import User


def true_homes(db: Session, signatures: Signatures, deeds: Mapping[str, str]) -> dict[str, datetime]:
    """Since when the server has each, by user id. Owners who were added after the backup come back."""
    return {
        owner.id: deed.since
        for username, signature in deeds.items()
        if (deed := signatures.deed(username, signature)) and (owner := owner_named(db, username, deed.uid))
    }


def adopt_homes(db: Session, fleet: Fleet, told: Iterable[ToldServer] | None = None) -> None:
    """Only once the hub waits for no server, or work would start on an older copy until the newest is told of."""
    known_until = db.scalars(select(Restore.knows_until)).one()
    newest_last = sorted(
        (since, user_id, each.server_id)
        for each in told or db.scalars(select(ToldServer))
        if fleet.find(each.server_id)
        for user_id, since in each.homes.items()
    )
    for user_id, (since, server_id) in {user_id: (since, id_) for since, user_id, id_ in newest_last}.items():
        user, home = db.get_one(User, user_id), db.get(Home, user_id)
        if home and home.made and home.server_id == server_id:
            home.since = max(since, home.since or since)  # it may have been elsewhere meanwhile, and that deed is void
            continue
        is_news = since >= (home.since or user.created_at) if home else since > known_until  # else it was given up
        if is_news and not user.home_path and not places.move_of(db, user_id):
            places.note_place(db, user, Home(server_id=server_id, made=True)).since = since
            record_event(db, "home.adopted", places.home_target(user), f"It is on {fleet.get(server_id).name}.")
