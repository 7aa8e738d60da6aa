"""A restored hub asks each server what it did after the backup."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy.orm import Session

from gpuyard.hub.backups.adopting import Adopted, Teller, adopt
from gpuyard.hub.backups.credit import Credit
from gpuyard.hub.backups.homes import adopt_homes, recover_owners
from gpuyard.hub.backups.old_news import telling_no_successes
from gpuyard.hub.backups.tables import AFTERMATH, RESTORE, Restore, ToldServer, held_since
from gpuyard.hub.errors import Conflict, DiskFull
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.protocol.recall import Recall, Recalled, Recollection

MAX_PUT_OFF_BYTES = 16 * 2**20
MARGIN_S = 3600  # for clocks that were set
ANSWER_TIMEOUT_S = 120
ADOPTED_AT_ONCE = 20
DISK_RETRY_S = 5
_STATUS_BYTES = 4096  # a generous guess


class _Answer(NamedTuple):
    """A server's, read to its end. It counts as told once nothing of it is put off."""

    teller: Teller
    on_adopted: Callable[[set[str]], None]
    put_off: list[Recollection]
    home_uids: dict[str, int]


class Asking:
    def __init__(self, hub: Hub, restore: Restore) -> None:
        self._hub, self._restore = hub, restore
        self._credits: defaultdict[str, Credit] = defaultdict(Credit)  # these two by server id
        self.open: dict[str, _Answer] = {}

    async def ask(self, server: LiveServer, link: Link, on_adopted: Callable[[set[str]], None], holds: bool) -> None:
        hub, restore = self._hub, self._restore
        if await hub.store.read(lambda db: db.get(ToldServer, server.id) is not None):
            return None
        # What it has is then no work of this hub's.
        if (server.record.joined_at if holds else now()) > restore.restored_at + AFTERMATH:
            return await hub.store.write(partial(_ask_no_more, server.id, {}))
        with hub.bus.watching(Topic("servers")) as changed:
            while not server.online:  # the ledger then has its GPUs
                await changed.wait()
        within_s = max(0, round((now() - restore.knows_until).total_seconds())) + MARGIN_S
        teller = Teller(server, self._credits[server.id], hub.vault, restore.knows_until, self.open)
        while True:
            try:
                return await self._take_pages(_Answer(teller, on_adopted, [], {}), link, within_s)
            except DiskFull:
                await asyncio.sleep(DISK_RETRY_S)
            except Conflict as error:  # it stays awaited, and is asked again on its next link
                return await hub.store.write(partial(_note_failure, server, error))

    async def _take_pages(self, answer: _Answer, link: Link, within_s: int) -> None:
        server, after = answer.teller.server, None
        self.open.pop(server.id, None)
        while True:
            answer.teller.credit.spend("pages")
            page = await link.call(Recall(removed_within_s=within_s, after=after), Recalled, ANSWER_TIMEOUT_S)
            answer.put_off.extend(await self._adopt(answer, page.workloads))
            if sum(len(each.order) + _STATUS_BYTES for each in answer.put_off) > MAX_PUT_OFF_BYTES:
                raise Conflict("bad-reply", "It tells of too many tasks that other servers were running.")
            if (after := page.next) is None:
                break
        answer.home_uids.update(page.home_uids)
        if answer.put_off:
            self.open[server.id] = answer
            self._hub.bus.publish([RESTORE])
        else:
            await self._hub.store.write(partial(self._note_told, answer))

    async def _adopt(self, answer: _Answer, recollections: Sequence[Recollection]) -> list[Recollection]:
        """Answers those that are put off."""
        put_off = []
        for at in range(0, len(recollections), ADOPTED_AT_ONCE):
            # A Raw is a view, which would keep its whole page in memory.
            some = [replace(each, order=each.order.copy()) for each in recollections[at : at + ADOPTED_AT_ONCE]]
            adopted = await self._hub.store.write(partial(_adopt_quietly, answer.teller, some))
            answer.on_adopted(adopted.own_ids)
            put_off += adopted.put_off
        return put_off

    async def go_on_with_open(self) -> None:
        for server_id, answer in list(self.open.items()):
            try:
                if self._hub.fleet.find(server_id):
                    answer.put_off[:] = await self._adopt(answer, answer.put_off)
                    if answer.put_off:
                        continue
                    await self._hub.store.write(partial(self._note_told, answer))
            except Conflict as error:
                await self._hub.store.write(partial(_note_failure, answer.teller.server, error))
            if self.open.get(server_id) is answer:
                del self.open[server_id]

    def _note_told(self, answer: _Answer, db: Session) -> None:
        server = answer.teller.server
        _ask_no_more(server.id, recover_owners(db, answer.teller.credit, answer.home_uids), db)
        record_event(db, "restore.told", Target("server", server.id, server.name))
        if answer.home_uids and not held_since(db):
            adopt_homes(db, self._hub.fleet)


def _adopt_quietly(teller: Teller, recollections: Sequence[Recollection], db: Session) -> Adopted:
    with telling_no_successes(db):
        return adopt(db, teller, recollections)


def _ask_no_more(server_id: str, home_uids: dict[str, int], db: Session) -> None:
    db.merge(ToldServer(server_id=server_id, home_uids=home_uids))


def _note_failure(server: LiveServer, error: Conflict, db: Session) -> None:
    record_event(db, "restore.told", Target("server", server.id, server.name), str(error), "failed")
