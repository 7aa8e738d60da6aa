"""A copy of one list of a cluster's objects: read once, and then kept up by a watch."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from gpuyard.kube.api import Api, ApiError, Status, require_within
from gpuyard.kube.seen import Identity

Shape = TypeVar("Shape")
Kept = TypeVar("Kept")

PAGE_LENGTH = 500
MAX_EVENT_MIB = 16  # etcd takes objects of 1.5 by default
WATCH_S = 20  # then it is renewed, before a load balancer cuts it for being idle
SILENCE_S = 30  # a connection can die with no sign
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5
EXPIRED = 410


class _PageMeta(Struct):
    version: str = field(default="", name="resourceVersion")
    rest: str = field(default="", name="continue")


class Page(Struct, Generic[Shape]):
    metadata: _PageMeta
    items: list[Shape] | None = None


class _News(Struct):
    type: str
    object: Raw


class _Bookmark(Struct):
    """The rest of it is an empty object of the list's kind, with a null even for a pod's containers."""

    metadata: Identity


async def pages(api: Api, path: str, shape: Any, **query: str | int) -> AsyncIterator[Page[Any]]:
    while True:
        yield (page := await api.call("GET", path, None, Page[shape], **query))
        if not page.metadata.rest:
            return
        query["continue"] = page.metadata.rest


class Mirror(Generic[Kept]):
    """`keep` picks what is worth keeping of an object, or None. `follow(old, new)` hears of each change to that."""

    def __init__(
        self,
        api: Api,
        path: str,
        shape: Any,
        keep: Callable[[Any], Kept | None],
        follow: Callable[[Kept | None, Kept | None], None],
        **query: str,
    ) -> None:
        self.is_listed = False
        self.problem: str | None = None  # while it is set, the copy may be behind
        self._api, self._path, self._shape, self._query = api, path, shape, query
        self._keep, self._follow = keep, follow
        self._kept: dict[str, Kept] = {}  # by UID

    async def run(self, on_health: Callable[[], None]) -> None:
        pause_s, clock = FIRST_PAUSE_S, asyncio.get_running_loop().time
        while True:
            began_s = clock()
            try:
                # Anew after any failure: only a list shows what was deleted while no watch could tell of it.
                version = await self._list()
                self.is_listed, self.problem = True, None
                on_health()
                while True:
                    next_s = clock() + FIRST_PAUSE_S
                    version = await self._watch(version)
                    await asyncio.sleep(next_s - clock())
            except ApiError as error:
                if error.status != EXPIRED:
                    self.problem = error.reason
                    on_health()
            pause_s = FIRST_PAUSE_S if clock() - began_s > WATCH_S else pause_s
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    async def _list(self) -> str:
        listed: dict[str, Kept] = {}
        async for page in pages(self._api, self._path, self._shape, limit=PAGE_LENGTH, **self._query):
            listed |= {each.metadata.uid: kept for each in page.items or () if (kept := self._keep(each)) is not None}
        # What has gone comes first, as another object may have its name by now.
        for uid in [*(self._kept.keys() - listed.keys()), *listed]:
            self._set(uid, listed.get(uid))
        return page.metadata.version

    async def _watch(self, version: str) -> str:
        query: dict[str, Any] = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_S}
        query |= {"resourceVersion": version, **self._query}
        async with self._api.open("GET", self._path, silence_s=SILENCE_S, **query) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                require_within(MAX_EVENT_MIB, rest)
                for line in lines:
                    version = self._take(msgspec.json.decode(line, type=_News))
                await asyncio.sleep(0)  # what is buffered is read without waiting
        return version

    def _take(self, news: _News) -> str:
        if news.type == "ERROR":  # inside a stream that began with 200
            status = msgspec.json.decode(news.object, type=Status)
            raise ApiError(status.code, status.message)
        if news.type == "BOOKMARK":
            return msgspec.json.decode(news.object, type=_Bookmark).metadata.resource_version
        seen = msgspec.json.decode(news.object, type=self._shape)
        self._set(seen.metadata.uid, self._keep(seen))
        if news.type == "DELETED":  # after its last state
            self._set(seen.metadata.uid, None)
        return str(seen.metadata.resource_version)

    def _set(self, uid: str, new: Kept | None) -> None:
        old = self._kept.pop(uid, None)
        if new is not None:
            self._kept[uid] = new
        if new != old:
            self._follow(old, new)
