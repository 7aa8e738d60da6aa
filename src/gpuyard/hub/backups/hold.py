"""A restored hub asks each server what it did after the backup, and until then starts nothing that was waiting."""

import asyncio
from collections.abc import Callable
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.backups.adopting import adopt
from gpuyard.hub.backups.homes import adopt_homes
from gpuyard.hub.backups.tables import AFTERMATH, RESTORE, Restore, ToldServer
from gpuyard.hub.errors import Conflict, DiskFull
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.protocol.recall import Recall, Recalled

CALLING_IN_S = 6  # an agent dials every 4 s, so by then one that joined after the backup has called
MAX_STRANGERS = 100
MAX_PAGES = 5000
MARGIN_S = 3600  # for clocks that were set
ANSWER_TIMEOUT_S = 120
ADOPTED_AT_ONCE = 20
DISK_RETRY_S = 5


class Hold:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._restore = hub.store.read_here(lambda db: db.scalar(select(Restore)))
        self._holds = self._restore is not None and self._restore.released_at is None
        self._called: set[str] = set()

    async def ask(self, server: LiveServer, link: Link, on_adopted: Callable[[set[str]], None]) -> None:
        """Before its first orders. `on_adopted` gets the ids of workloads."""
        hub = self._hub
        if self._restore is None or await hub.store.read(lambda db: db.get(ToldServer, server.id) is not None):
            return None
        if server.record.joined_at > self._restore.restored_at + AFTERMATH:  # what it has is no work of this hub's
            return await hub.store.write(partial(_ask_no_more, server.id))
        with hub.bus.watching(Topic("servers")) as changed:
            while not server.online:  # the ledger then has its GPUs
                await changed.wait()
        within_s = max(0, round((now() - self._restore.knows_until).total_seconds())) + MARGIN_S
        while True:
            try:
                return await self._take_pages(server, link, within_s, on_adopted)
            except DiskFull:
                await asyncio.sleep(DISK_RETRY_S)
            except Conflict as error:  # it stays awaited, and is asked again on its next link
                target = Target("server", server.id, server.name)
                failure = partial(
                    record_event, action="restore.told", target=target, detail=str(error), outcome="failed"
                )
                return await hub.store.write(failure)

    async def _take_pages(
        self, server: LiveServer, link: Link, within_s: int, on_adopted: Callable[[set[str]], None]
    ) -> None:
        hub, after = self._hub, None
        for _ in range(MAX_PAGES):
            page = await link.call(Recall(removed_within_s=within_s, after=after), Recalled, ANSWER_TIMEOUT_S)
            for at in range(0, len(page.workloads), ADOPTED_AT_ONCE):
                some = page.workloads[at : at + ADOPTED_AT_ONCE]
                on_adopted(await hub.store.write(partial(adopt, vault=hub.vault, server=server, recollections=some)))
            if (after := page.next) is None:
                await hub.store.write(partial(self._note_told, server, page))
                return
        raise Conflict("bad-reply", f"Its answer goes on for more than {MAX_PAGES:,} pages.")

    def _note_told(self, server: LiveServer, last: Recalled, db: Session) -> None:
        adopt_homes(db, self._hub.fleet, server, last.home_uids)
        _ask_no_more(server.id, db)
        record_event(db, "restore.told", Target("server", server.id, server.name))

    async def notice_stranger(self, credential: str, address: str | None) -> None:
        """It may have joined after the backup, and run some of what waits."""
        key = digest(credential)

        def note(db: Session) -> None:
            restore = db.scalars(select(Restore)).one()
            restore.strangers = restore.strangers | {key: address or "unknown"}

        if self._holds and credential and key not in self._called and len(self._called) < MAX_STRANGERS:
            self._called.add(key)
            await self._hub.store.write(note)

    async def serve(self) -> None:
        with self._hub.bus.watching(RESTORE, Topic("servers")) as changed:
            if self._holds and self._restore and not self._restore.knows_every_server:
                await asyncio.sleep(CALLING_IN_S)
            while self._holds:
                self._holds = await self._hub.store.write(_release_if_told)
                await asyncio.sleep(0.2)  # a whole fleet tells at once
                if self._holds:
                    await changed.wait()
        await self._hub.stopping.wait()


def _ask_no_more(server_id: str, db: Session) -> None:
    db.merge(ToldServer(server_id=server_id))


def awaited(db: Session, restore: Restore) -> tuple[list[str], list[str]]:
    """The names of the servers that have yet to tell, and the addresses of the agents that have yet to join again."""
    untold = select(Server.name).where(Server.deleted_at.is_(None), Server.id.not_in(select(ToldServer.server_id)))
    joined = set(db.scalars(select(Server.credential_digest).where(Server.credential_digest.in_(restore.strangers))))
    strangers = [address for key, address in restore.strangers.items() if key not in joined]
    return sorted(db.scalars(untold)), sorted(strangers)


def release(db: Session, act: Act) -> None:
    restore = db.scalar(select(Restore).where(Restore.released_at.is_(None)))
    if restore is None:
        raise Conflict("not-held", "No work is held back after a restore.")
    names, addresses = awaited(db, restore)
    restore.released_at, act.detail = now(), f"Not heard: {', '.join(names + addresses) or 'none'}."


def _release_if_told(db: Session) -> bool:
    """Answers whether it holds on."""
    restore = db.scalars(select(Restore)).one()
    if restore.released_at is None and not any(awaited(db, restore)):
        restore.released_at = now()
        record_event(db, "restore.released", Target(), "Every server has told what it did after the backup.")
    return restore.released_at is None


async def wait_for_servers(hub: Hub) -> None:
    await hub.service(Hold).serve()
