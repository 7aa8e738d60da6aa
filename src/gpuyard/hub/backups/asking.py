"""A restored hub asks each server what it did after the backup."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import Teller, adopt
from gpuyard.hub.backups.homes import adopt_homes, true_homes
from gpuyard.hub.backups.old_news import telling_no_successes
from gpuyard.hub.backups.signatures import Signatures
from gpuyard.hub.backups.tables import AFTERMATH, Restore, ToldServer, held_since
from gpuyard.hub.errors import Conflict, StoreTrouble
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.protocol.recall import Recall, Recalled, Recollection

MAX_PAGES = 5000
MARGIN_S = 3600  # for clocks that were set
ANSWER_TIMEOUT_S = 120
ADOPTED_AT_ONCE = 20
DISK_RETRY_S = 5


class Asking:
    def __init__(self, hub: Hub, restore: Restore) -> None:
        self._hub, self._restore = hub, restore
        # These two are by server id. They outlast a link, or an agent would get more by dialling again.
        self._pages: Counter[str] = Counter()
        self._left_alone: Counter[str] = Counter()

    async def ask(self, server: LiveServer, link: Link, on_adopted: Callable[[set[str]], None], holds: bool) -> None:
        hub, restore = self._hub, self._restore
        if await hub.store.read(lambda db: db.get(ToldServer, server.id) is not None):
            return None
        # What it has is then no work of this hub's.
        if (server.record.joined_at if holds else now()) > restore.restored_at + AFTERMATH:
            return await hub.store.write(partial(_ask_no_more, server.id))
        with hub.bus.watching(Topic("servers")) as changed:
            while not server.online:  # the ledger then has its GPUs
                await changed.wait()
        within_s = max(0, round((now() - restore.knows_until).total_seconds())) + MARGIN_S
        digest = await hub.store.read(lambda db: db.scalar(select(Server.credential_digest).filter_by(id=server.id)))
        teller = Teller(server, Signatures(hub.vault, digest), restore, self._left_alone)
        while True:
            try:
                return await self._take_pages(teller, link, within_s, on_adopted)
            except StoreTrouble:
                await asyncio.sleep(DISK_RETRY_S)
            except Conflict as error:  # it stays awaited, and is asked again on its next link
                return await hub.store.write(partial(_note_failure, server, error))

    async def _take_pages(
        self, teller: Teller, link: Link, within_s: int, on_adopted: Callable[[set[str]], None]
    ) -> None:
        store, server, after = self._hub.store, teller.server, None
        while True:
            if self._pages[server.id] >= MAX_PAGES:
                raise Conflict("bad-reply", f"It tells of more than {MAX_PAGES:,} pages, and the rest is not believed.")
            self._pages[server.id] += 1
            page = await link.call(Recall(removed_within_s=within_s, after=after), Recalled, ANSWER_TIMEOUT_S)
            for at in range(0, len(page.workloads), ADOPTED_AT_ONCE):
                on_adopted(
                    await store.write(partial(_adopt_quietly, teller, page.workloads[at : at + ADOPTED_AT_ONCE]))
                )
            if (after := page.next) is None:
                return await store.write(partial(self._note_told, teller, page.deeds))

    def _note_told(self, teller: Teller, deeds: dict[str, str], db: Session) -> None:
        server = teller.server
        told = db.merge(ToldServer(server_id=server.id, homes=true_homes(db, teller.signatures, deeds)))
        record_event(db, "restore.told", Target("server", server.id, server.name))
        if not held_since(db):
            adopt_homes(db, self._hub.fleet, [told])


def _adopt_quietly(teller: Teller, recollections: Sequence[Recollection], db: Session) -> set[str]:
    with telling_no_successes(db):
        return adopt(db, teller, recollections)


def _ask_no_more(server_id: str, db: Session) -> None:
    db.merge(ToldServer(server_id=server_id, homes={}))


def _note_failure(server: LiveServer, error: Conflict, db: Session) -> None:
    record_event(db, "restore.told", Target("server", server.id, server.name), str(error), "failed")
