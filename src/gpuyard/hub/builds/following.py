"""Follows each save and build on its server, keeping the log in memory until the end."""

import asyncio
from contextlib import suppress

from gpuyard.hub.builds import rules
from gpuyard.hub.builds.tables import OWN_IMAGES, Build
from gpuyard.hub.errors import Conflict
from gpuyard.hub.state import Hub
from gpuyard.protocol.builds import MAX_LOG_LENGTH, BeginBuild, BuildNews, CancelBuild, FollowBuild, Outcome, Tail
from gpuyard.protocol.facts import Problem
from gpuyard.shared.race import race

CALL_TIMEOUT_S = 30
PAUSE_S = 0.2
_SERVER_GONE = Problem(code="server-gone", detail="The server that was making it has been deleted.")


class Following:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.logs: dict[str, Tail] = {}  # by build id, of those that are followed
        self._unbegun: set[str] = set()

    def expect(self, build_id: str) -> None:
        """Call it before the row is committed, or its server would be asked about a build that it has yet to get."""
        self._unbegun.add(build_id)

    def expect_no_more(self, build_ids: set[str]) -> None:
        self._unbegun -= build_ids
        self._hub.bus.publish([OWN_IMAGES])

    async def begin(self, server_id: str, order: BeginBuild) -> None:
        hub = self._hub
        try:
            await hub.fleet.get(server_id).require_link().call(order, type(None), CALL_TIMEOUT_S)
        except Conflict as refusal:
            failed = Outcome(problem=refusal.problem)
            await hub.store.write(lambda db: rules.finish(db, order.build_id, failed, Tail()))
            raise

    async def run(self) -> None:
        self.logs.clear()
        with self._hub.bus.watching(OWN_IMAGES) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    known = {*self.logs}  # one can end while the rows are read
                    for build in await self._hub.store.read(lambda db: db.scalars(rules.WORKING).all()):
                        if build.id not in known and build.id not in self._unbegun:
                            self.logs[build.id] = Tail()
                            tasks.create_task(self._follow(build.id, build.server_id))
                    await changed.wait()

    async def _follow(self, build_id: str, server_id: str) -> None:
        await race(self._listen(build_id, server_id), self._pass_on_cancel(build_id, server_id))
        del self.logs[build_id]

    async def _listen(self, build_id: str, server_id: str) -> None:
        outcome = None
        while outcome is None:
            server = self._hub.fleet.find(server_id)
            if server is None:
                outcome = Outcome(problem=_SERVER_GONE)
                break
            with suppress(Conflict):
                log = self.logs[build_id]
                asking = FollowBuild(build_id=build_id, after=log.end)
                news = await server.require_link().call(asking, BuildNews, CALL_TIMEOUT_S)
                self.logs[build_id] = Tail(text=(log.text + news.log.text)[-MAX_LOG_LENGTH:], end=news.log.end)
                outcome = news.outcome
            await asyncio.sleep(0 if outcome else PAUSE_S)
        ending = outcome
        await self._hub.store.write(lambda db: rules.finish(db, build_id, ending, self.logs[build_id]))

    async def _pass_on_cancel(self, build_id: str, server_id: str) -> None:
        hub = self._hub
        with hub.bus.watching(OWN_IMAGES) as changed:
            while await hub.store.read(lambda db: db.get_one(Build, build_id).state) != "cancelled":
                await changed.wait()
        while True:
            if server := hub.fleet.find(server_id):
                with suppress(Conflict):
                    await server.require_link().call(CancelBuild(build_id=build_id), type(None), CALL_TIMEOUT_S)
            await asyncio.sleep(5)


async def follow_builds(hub: Hub) -> None:
    await hub.service(Following).run()
