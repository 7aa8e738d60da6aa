"""Until each server has told what it did after the backup, a restored hub starts nothing that was waiting."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.backups.asking import Asking
from gpuyard.hub.backups.homes import adopt_homes
from gpuyard.hub.backups.tables import RESTORE, Restore, ToldServer
from gpuyard.hub.errors import Conflict
from gpuyard.hub.health.troubles import Trouble, of_the_hub
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.pools.tables import PRESENT
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.shared.listing import first_names

CALLING_IN_S = 6  # an agent dials every 4 s, so by then one that joined after the backup has called
MAX_STRANGERS = 100
ALERT_AFTER = timedelta(minutes=10)
_MOST_NAMED = 10


class Hold:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._restore = restore = hub.store.read_here(lambda db: db.scalar(select(Restore)))
        self._holds = restore is not None and restore.released_at is None
        self._awaited = hub.store.read_here(_awaited_now) if self._holds else []
        self._called: set[str] = set()
        self._asking = restore and Asking(hub, restore)

    def trouble(self, at: datetime) -> Trouble | None:
        if not (self._restore and self._awaited) or at - self._restore.restored_at < ALERT_AFTER:
            return None
        names = first_names(self._awaited, _MOST_NAMED)
        which = "it on, or delete it if it is" if len(self._awaited) == 1 else "them on, or delete those that are"
        return of_the_hub("restore")(
            cause=f"Since a restore, old work and new homes wait to hear from {names}.",
            cure=f"Power {which} gone for good. Failing that, stop waiting.",
            command="gpuyard backups held",
        )

    async def ask(self, server: LiveServer, link: Link, on_adopted: Callable[[set[str]], None]) -> None:
        """Before its first orders. `on_adopted` gets the ids of workloads."""
        if self._asking:
            await self._asking.ask(server, link, on_adopted, self._holds)

    async def notice_stranger(self, credential: str, address: str | None, is_deleted: bool) -> None:
        """It may have joined after the backup, or joined again, and run some of what waits."""
        if is_deleted and self._restore and self._restore.knows_every_server:
            return
        key = digest(credential)

        def note(db: Session) -> None:
            restore = db.scalars(select(Restore)).one()
            restore.strangers = restore.strangers | {key: address or "unknown"}

        if self._holds and credential and key not in self._called and len(self._called) < MAX_STRANGERS:
            self._called.add(key)
            await self._hub.store.write(note)

    async def serve(self) -> None:
        if self._restore is None:
            await self._hub.stopping.wait()
            return
        with self._hub.bus.watching(RESTORE, Topic("servers")) as changed:
            if self._holds and not self._restore.knows_every_server:
                await asyncio.sleep(CALLING_IN_S)
            while True:
                if self._holds:
                    self._awaited = await self._hub.store.write(partial(_release_if_told, self._hub.fleet))
                    self._holds = bool(self._awaited)
                    await asyncio.sleep(0.2)  # a whole fleet tells at once
                await changed.wait()


def awaited(db: Session, restore: Restore) -> tuple[list[str], list[str]]:
    """The names of the servers that have yet to tell, and the addresses of the agents that have yet to join again."""
    untold = select(Server.name).where(Server.deleted_at.is_(None), Server.id.not_in(select(ToldServer.server_id)))
    known = select(Server.credential_digest).where(Server.credential_digest.in_(restore.strangers))
    joined = set(db.scalars(known.where(Server.deleted_at.is_(None) | (Server.deleted_at > restore.restored_at))))
    strangers = [address for key, address in restore.strangers.items() if key not in joined]
    pools = [f"the pool {pool.name}" for pool in db.scalars(PRESENT) if pool.told_restore_id != restore.id]
    return sorted(db.scalars(untold.where(Server.pool_id.is_(None)))) + pools, sorted(strangers)


def release(db: Session, fleet: Fleet, act: Act) -> None:
    restore = db.scalar(select(Restore).where(Restore.released_at.is_(None)))
    if restore is None:
        raise Conflict("not-held", "No work is held back after a restore.")
    names, addresses = awaited(db, restore)
    restore.released_at, act.detail = now(), f"Not heard: {', '.join(names + addresses) or 'none'}."
    adopt_homes(db, fleet)


def _awaited_now(db: Session) -> list[str]:
    restore = db.scalar(select(Restore).where(Restore.released_at.is_(None)))
    return [each for group in awaited(db, restore) for each in group] if restore else []


def _release_if_told(fleet: Fleet, db: Session) -> list[str]:
    """Answers those for whom it holds on."""
    restore = db.scalars(select(Restore)).one()
    if not (still := _awaited_now(db)) and restore.released_at is None:
        restore.released_at = now()
        record_event(db, "restore.released", Target(), "Every server has told what it did after the backup.")
        adopt_homes(db, fleet)
    return still


async def wait_for_servers(hub: Hub) -> None:
    await hub.service(Hold).serve()
