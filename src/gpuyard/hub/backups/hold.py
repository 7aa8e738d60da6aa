"""A restored hub asks each server what it did after the backup, and until then starts nothing that was waiting."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.backups.adopting import Teller, adopt
from gpuyard.hub.backups.credit import Credit
from gpuyard.hub.backups.homes import adopt_homes, recover_owners
from gpuyard.hub.backups.schedule import THE_HUB
from gpuyard.hub.backups.tables import AFTERMATH, RESTORE, Restore, ToldServer, held_since
from gpuyard.hub.errors import Conflict, DiskFull
from gpuyard.hub.health.troubles import Trouble
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.protocol.recall import Recall, Recalled, Recollection

CALLING_IN_S = 6  # an agent dials every 4 s, so by then one that joined after the backup has called
MAX_STRANGERS = 100
MAX_PUT_OFF_BYTES = 16 * 2**20
MARGIN_S = 3600  # for clocks that were set
ANSWER_TIMEOUT_S = 120
ADOPTED_AT_ONCE = 20
DISK_RETRY_S = 5
ALERT_AFTER = timedelta(minutes=10)
_STATUS_BYTES = 4096  # a generous guess
_MOST_NAMED = 10


class _Answer(NamedTuple):
    """A server's, read to its end. It counts as told once nothing of it is put off."""

    teller: Teller
    on_adopted: Callable[[set[str]], None]
    put_off: list[Recollection]
    home_uids: dict[str, int]


class Hold:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._restore = restore = hub.store.read_here(lambda db: db.scalar(select(Restore)))
        self._holds = restore is not None and restore.released_at is None
        self._awaited = hub.store.read_here(_awaited_now) if self._holds else []
        self._called: set[str] = set()
        self._credits: defaultdict[str, Credit] = defaultdict(Credit)  # these two by server id
        self._open: dict[str, _Answer] = {}

    def trouble(self, at: datetime) -> Trouble | None:
        if not (self._restore and self._awaited) or at - self._restore.restored_at < ALERT_AFTER:
            return None
        more = len(self._awaited) - _MOST_NAMED
        names = ", ".join(self._awaited[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
        return Trouble(
            key="restore",
            kind="restore",
            server_id=THE_HUB,
            server_name="the hub",
            cause=f"Since a restore, old work and new homes wait to hear from {names}.",
            cure="Bring them back or delete them, or stop waiting.",
            command="gpuyard backups held",
        )

    async def ask(self, server: LiveServer, link: Link, on_adopted: Callable[[set[str]], None]) -> None:
        """Before its first orders. `on_adopted` gets the ids of workloads."""
        hub, restore = self._hub, self._restore
        if restore is None or await hub.store.read(lambda db: db.get(ToldServer, server.id) is not None):
            return None
        # What it has is then no work of this hub's.
        if (server.record.joined_at if self._holds else now()) > restore.restored_at + AFTERMATH:
            return await hub.store.write(partial(_ask_no_more, server.id, {}))
        with hub.bus.watching(Topic("servers")) as changed:
            while not server.online:  # the ledger then has its GPUs
                await changed.wait()
        within_s = max(0, round((now() - restore.knows_until).total_seconds())) + MARGIN_S
        teller = Teller(server, self._credits[server.id], hub.vault, restore.knows_until, self._open)
        while True:
            try:
                return await self._take_pages(_Answer(teller, on_adopted, [], {}), link, within_s)
            except DiskFull:
                await asyncio.sleep(DISK_RETRY_S)
            except Conflict as error:  # it stays awaited, and is asked again on its next link
                return await hub.store.write(partial(_note_failure, server, error))

    async def _take_pages(self, answer: _Answer, link: Link, within_s: int) -> None:
        server, after = answer.teller.server, None
        self._open.pop(server.id, None)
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
            self._open[server.id] = answer
            self._hub.bus.publish([RESTORE])
        else:
            await self._hub.store.write(partial(self._note_told, answer))

    async def _adopt(self, answer: _Answer, recollections: Sequence[Recollection]) -> list[Recollection]:
        """Answers those that are put off."""
        put_off = []
        for at in range(0, len(recollections), ADOPTED_AT_ONCE):
            # A Raw is a view, which would keep its whole page in memory.
            some = [replace(each, order=each.order.copy()) for each in recollections[at : at + ADOPTED_AT_ONCE]]
            adopted = await self._hub.store.write(partial(adopt, teller=answer.teller, recollections=some))
            answer.on_adopted(adopted.own_ids)
            put_off += adopted.put_off
        return put_off

    async def _go_on_with_open(self) -> None:
        for server_id, answer in list(self._open.items()):
            try:
                if self._hub.fleet.find(server_id):
                    answer.put_off[:] = await self._adopt(answer, answer.put_off)
                    if answer.put_off:
                        continue
                    await self._hub.store.write(partial(self._note_told, answer))
            except Conflict as error:
                await self._hub.store.write(partial(_note_failure, answer.teller.server, error))
            if self._open.get(server_id) is answer:
                del self._open[server_id]

    def _note_told(self, answer: _Answer, db: Session) -> None:
        server = answer.teller.server
        _ask_no_more(server.id, recover_owners(db, answer.teller.credit, answer.home_uids), db)
        record_event(db, "restore.told", Target("server", server.id, server.name))
        if answer.home_uids and not held_since(db):
            adopt_homes(db, self._hub.fleet)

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
        if self._restore is None:
            await self._hub.stopping.wait()
            return
        with self._hub.bus.watching(RESTORE, Topic("servers")) as changed:
            if self._holds and not self._restore.knows_every_server:
                await asyncio.sleep(CALLING_IN_S)
            while True:
                if self._holds or self._open:
                    await self._go_on_with_open()
                    self._awaited = await self._hub.store.write(partial(_release_if_told, self._hub.fleet))
                    self._holds = bool(self._awaited)
                    await asyncio.sleep(0.2)  # a whole fleet tells at once
                await changed.wait()


def _ask_no_more(server_id: str, home_uids: dict[str, int], db: Session) -> None:
    db.merge(ToldServer(server_id=server_id, home_uids=home_uids))


def _note_failure(server: LiveServer, error: Conflict, db: Session) -> None:
    record_event(db, "restore.told", Target("server", server.id, server.name), str(error), "failed")


def awaited(db: Session, restore: Restore) -> tuple[list[str], list[str]]:
    """The names of the servers that have yet to tell, and the addresses of the agents that have yet to join again."""
    untold = select(Server.name).where(Server.deleted_at.is_(None), Server.id.not_in(select(ToldServer.server_id)))
    joined = set(db.scalars(select(Server.credential_digest).where(Server.credential_digest.in_(restore.strangers))))
    strangers = [address for key, address in restore.strangers.items() if key not in joined]
    return sorted(db.scalars(untold)), sorted(strangers)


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
