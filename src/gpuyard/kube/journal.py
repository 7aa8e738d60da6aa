"""The runs whose Jobs are gone, in a ConfigMap for each hour. A hub that is restored would otherwise run them again."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from gpuyard.kube.api import Api, ApiError, path_of
from gpuyard.kube.launch import POOL_LABEL
from gpuyard.kube.mirror import pages
from gpuyard.kube.seen import Identity

KEPT_DAYS = 30
HOUR_LABEL = "gpuyard.io/hour"  # since the epoch
_PAGE_LENGTH = 10  # each can be a megabyte
_Seconds = Annotated[int, Meta(ge=0, le=2**33)]


class Entry(Struct, frozen=True, kw_only=True, array_like=True):
    task_id: str
    attempt: Annotated[int, Meta(ge=1, le=2**20)]
    rank: int
    attempt_id: str
    started_s: _Seconds | None
    ended_s: _Seconds
    exit_code: Annotated[int, Meta(ge=-(2**31), lt=2**31)] | None
    reason_code: str | None
    was_cancelled: bool


class _Sheet(Struct):
    metadata: Identity
    data: dict[str, str] = {}  # by workload


class Journal:
    def __init__(self, api: Api, pool_id: str, namespace: str) -> None:
        self._api, self._pool_id, self._path = api, pool_id, path_of("configmaps", namespace)

    async def add(self, entries: Mapping[str, Entry]) -> None:
        hour = int(time.time() // 3600)
        name = f"gpuyard-{self._pool_id}-{hour}"
        body = {"data": {id_: msgspec.json.encode(entry).decode() for id_, entry in entries.items()}}
        try:
            await self._api.call("PATCH", f"{self._path}/{name}", body)
        except ApiError as error:
            if error.status != 404:
                raise
            metadata = {"name": name, "labels": {POOL_LABEL: self._pool_id, HOUR_LABEL: str(hour)}}
            await self.clear(f"<{hour - 24 * KEPT_DAYS}")  # first, as a quota may count them
            await self._api.create(self._path, {"metadata": metadata})
            await self._api.call("PATCH", f"{self._path}/{name}", body)

    async def since(self, moment_s: float) -> dict[str, Entry]:
        entries = {}
        for sheet in await self._sheets(f">{max(0, int(moment_s // 3600) - 1)}"):
            for id_, text in sheet.data.items():
                with suppress(msgspec.DecodeError):
                    entries[id_] = msgspec.json.decode(text, type=Entry)
        return entries

    async def clear(self, hours: str = "") -> None:
        for sheet in await self._sheets(hours):
            await self._api.call_unless(404, "DELETE", f"{self._path}/{sheet.metadata.name}")

    async def _sheets(self, hours: str) -> list[_Sheet]:
        selector = f"{POOL_LABEL}={self._pool_id},{HOUR_LABEL}{hours}"
        listed = pages(self._api, self._path, _Sheet, labelSelector=selector, limit=_PAGE_LENGTH)
        return [sheet async for page in listed for sheet in page.items or ()]
