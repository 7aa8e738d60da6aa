"""What an outlook calls for beside starts: a word to the owner of work that is stuck, and pulls for backfill."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Refusal
from gpuyard.hub.images.pulls import order_pull
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import Outlook, Waiter
from gpuyard.hub.notices.rules import tell_owner, withdraw
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.queue.dispatcher import QUEUE
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem

STUCK = "cannot-start"
MOST_TOLD_AT_ONCE = 50
PULL_AGAIN_AFTER_S = 3600  # the last one may have failed


class FollowUp:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._told: dict[str, str] = {}  # by sweep or workload, the workload that the notice is about
        self._pulled_at_s: dict[tuple[str, str], float] = {}

    async def serve(self) -> None:
        with self._hub.bus.watching(QUEUE) as changes:
            while True:
                await self._tell()
                await self._pull()
                await changes.wait()

    async def _tell(self) -> None:
        outlook, waiters = self._hub.queue.outlook, self._hub.queue.waiters
        stuck: dict[str, str] = {}
        for id_ in outlook.stuck:
            if id_ in waiters:
                stuck.setdefault(waiters[id_].wish.sweep_id or id_, id_)
        if over := [self._told.pop(key) for key in self._told.keys() - stuck.keys()]:
            await self._hub.store.write(partial(_withdraw, ids=over))
        new = [key for key in stuck if key not in self._told]
        while new:
            some, new = {key: stuck[key] for key in new[:MOST_TOLD_AT_ONCE]}, new[MOST_TOLD_AT_ONCE:]
            await self._hub.store.write(partial(_tell_owners, news={i: _news(outlook, i) for i in some.values()}))
            self._told |= some

    async def _pull(self) -> None:
        now_s, queue = time.monotonic(), self._hub.queue
        self._pulled_at_s = {key: at_s for key, at_s in self._pulled_at_s.items() if now_s - at_s < PULL_AGAIN_AFTER_S}
        for key, workload_id in queue.outlook.pulls.items():
            if key not in self._pulled_at_s and (waiter := queue.waiters.get(workload_id)):
                self._pulled_at_s[key] = now_s
                with suppress(Refusal):  # it then waits for its turn, and pulls for itself
                    await self._hub.store.write(partial(_pull, fleet=self._hub.fleet, waiter=waiter, server_id=key[0]))


def _news(outlook: Outlook, workload_id: str) -> str:
    return f"It is queued, but cannot start as it is. {outlook.stuck[workload_id]}"


def _tell_owners(db: Session, news: Mapping[str, str]) -> None:
    told_before = set(db.scalars(select(Notice.container_id).where(Notice.code == STUCK)))  # the hub has restarted
    for workload_id in news.keys() - told_before:
        tell_owner(db, workload_id, Problem(code=STUCK, detail=news[workload_id]))


def _withdraw(db: Session, ids: list[str]) -> None:
    for workload_id in ids:
        withdraw(db, workload_id, STUCK)


def _pull(db: Session, fleet: Fleet, waiter: Waiter, server_id: str) -> None:
    order_pull(db, fleet, db.get_one(User, waiter.profile.owner_id), waiter.wish.image, [server_id])


async def follow_up_the_queue(hub: Hub) -> None:
    await hub.service(FollowUp).serve()
