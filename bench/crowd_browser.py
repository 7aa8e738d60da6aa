"""One open page, as the hub meets it: the live stream, the page's polls, and the fetches that the stream causes."""

import asyncio
import random
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import aiohttp
import msgspec

ROWS_ON_SCREEN = 20
RETRY_S = 1.5
_NEXT = re.compile(rb'"next":"([^"]+)"}$')


class Query(NamedTuple):
    topic: str | None
    path: str
    every_s: float | None = None
    every_page: bool = False


class Frame(msgspec.Struct):
    changed: list[str]


# As in the queries.ts files under web/src.
_SHELL = (Query("users", "/me"), Query("notices", "/notices?limit=20"))
_CONTAINERS = Query("containers", "/containers?limit=1000", every_page=True)
PAGES = {
    "servers": (Query("servers", "/fleet?limit=1000", 10, every_page=True), Query("servers", "/servers?limit=40", 10)),
    "overview": (Query(None, "/overview", 1), Query(None, "/history?range=5m", 3), _CONTAINERS),
    "server": (Query("servers", "/servers/{id}"), Query(None, "/servers/{id}/gpus", 1)),
    "tasks": (Query("tasks", "/tasks?limit=50", 15), Query("tasks", "/sweeps?limit=50")),
    "containers": (_CONTAINERS,),
}
WATCHED = {"servers": ROWS_ON_SCREEN, "server": 1}


class CrowdBrowser:
    def __init__(self, session, token, page, server_ids):
        self.page, self.failures, self.frames = page, Counter(), 0
        self._session, self._token = session, token
        first = random.randrange(max(1, len(server_ids) - ROWS_ON_SCREEN))
        self._ids = server_ids[first : first + ROWS_ON_SCREEN]
        self._stale = {query: asyncio.Event() for query in (*_SHELL, *PAGES[page])}
        self._tasks = [asyncio.create_task(each) for each in (self._stream(), *map(self._keep_fresh, self._stale))]

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def _stream(self):
        while True:
            with suppress(aiohttp.ClientError, OSError):
                async with self._session.ws_connect("/api/v1/live") as socket:
                    await socket.send_json({"token": self._token})
                    await socket.send_json({"watch": self._ids[: WATCHED.get(self.page, 0)]})
                    async for frame in socket:
                        self.frames += 1
                        changed = msgspec.json.decode(frame.data, type=Frame).changed
                        for query, stale in self._stale.items():
                            if query.topic in changed:
                                stale.set()
            await asyncio.sleep(RETRY_S)

    async def _keep_fresh(self, query):
        await asyncio.sleep(random.uniform(0, min(query.every_s or 1, 10)))  # people do not open their pages in step
        while True:
            self._stale[query].clear()
            try:
                await self._fetch(query)
            except (aiohttp.ClientError, OSError) as error:
                self.failures[query.path, type(error).__name__] += 1
            with suppress(TimeoutError):
                async with asyncio.timeout(query.every_s):
                    await self._stale[query].wait()

    async def _fetch(self, query):
        path, more = "/api/v1" + query.path.format(id=self._ids[0]), {}
        headers = {"Authorization": f"Bearer {self._token}"}
        while True:
            async with self._session.get(path, params=more, headers=headers) as answer:
                cursor = _NEXT.search((await answer.read())[-300:])
            if not answer.ok:
                self.failures[query.path, answer.status] += 1
            if not (cursor and query.every_page):
                return
            more = {"cursor": cursor[1].decode()}
