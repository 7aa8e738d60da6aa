"""Carries out the pulls in the database, a few servers at a time. An agent goes on with its part while it is away."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.images import pulls
from gpuyard.hub.images.tables import PULLS, PULLS_WANTED, Pull, PullPart
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.protocol.calls import CancelPull, PullImage, PullState
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import Login
from gpuyard.protocol.workloads import PullProgress

AT_ONCE_ON_A_SERVER = 2
OFFLINE_PATIENCE = timedelta(hours=24)
_CALL_TIMEOUT_S = 30
_RECHECK_S = 600
_GATHER_S = 0.2


class _Part(NamedTuple):
    pull_id: str
    server_id: str
    image: str
    at_once: int
    created_at: datetime


def _unfinished(db: Session) -> list[_Part]:
    query = select(Pull.id, PullPart.server_id, Pull.image, Pull.at_once, Pull.created_at).join(PullPart)
    return [_Part(*row) for row in db.execute(query.where(PullPart.outcome.is_(None)).order_by(Pull.number))]


class Puller:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._wanted: set[_Part] = set()
        self._running: set[_Part] = set()
        self.progress: dict[tuple[str, str], PullProgress | None] = {}  # of those under way, by pull and server

    async def run(self) -> None:
        with self._hub.bus.watching(PULLS_WANTED, Topic("servers")) as changes:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    running = set(self._running)  # before the read, or one that ends meanwhile would begin again
                    parts = await self._hub.store.read(_unfinished)
                    self._wanted = set(parts)
                    await self._begin(tasks, parts, running)
                    await asyncio.sleep(_GATHER_S)
                    await changes.wait(_RECHECK_S)

    async def _begin(self, tasks: asyncio.TaskGroup, parts: list[_Part], running: set[_Part]) -> None:
        busy = Counter(key for part in running for key in (part.pull_id, part.server_id))
        for part in (part for part in parts if part not in running):
            server = self._hub.fleet.find(part.server_id)
            if server is None:
                await self._finish(part, Problem(code="server-gone", detail="The server was deleted."))
            elif not (server.online and server.link):
                if now() - part.created_at > OFFLINE_PATIENCE:
                    await self._finish(part, Problem(code="server-offline", detail="The server stayed offline."))
            elif busy[part.pull_id] < part.at_once and busy[part.server_id] < AT_ONCE_ON_A_SERVER:
                busy.update((part.pull_id, part.server_id))
                self._running.add(part)
                tasks.create_task(self._carry_out(part, server, server.link))

    async def _carry_out(self, part: _Part, server: LiveServer, link: Link) -> None:
        self.progress[part.pull_id, part.server_id] = None
        try:
            await self._finish(part, _full_disk(server) or await self._fetch(part, link))
        except Conflict as error:
            if error.code not in ("server-offline", "server-slow"):
                await self._finish(part, Problem(code=error.code, detail=str(error)))
        finally:
            self._running.remove(part)
            del self.progress[part.pull_id, part.server_id]
            self._hub.bus.publish([PULLS, PULLS_WANTED])

    async def _fetch(self, part: _Part, link: Link) -> Problem | None:
        def login(db: Session) -> Login | None:
            return login_for(db, self._hub.vault, pulls.find(db, part.pull_id).user, part.image)

        request = PullImage(pull_id=part.pull_id, name=part.image, login=await self._hub.store.read(login))
        while part in self._wanted:
            self._hub.bus.publish([PULLS])
            state = await link.call(request, PullState, _CALL_TIMEOUT_S)
            if state.ended:
                return state.problem
            self.progress[part.pull_id, part.server_id] = state.progress
        with suppress(Conflict):
            await link.call(CancelPull(pull_id=part.pull_id), type(None), _CALL_TIMEOUT_S)
        return None

    async def _finish(self, part: _Part, problem: Problem | None) -> None:
        await self._hub.store.write_shared(lambda db: pulls.finish(db, part.pull_id, part.server_id, problem))


def _full_disk(server: LiveServer) -> Problem | None:
    if any(finding.check == "disk" and finding.blocks for finding in server.checkup.findings):
        return Problem(code="disk-full", detail="The server's disk is nearly full; clear some images first.")
    return None


async def pull_images(hub: Hub) -> None:
    await hub.service(Puller).run()
