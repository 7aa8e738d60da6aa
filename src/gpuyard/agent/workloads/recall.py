"""Tells a restored hub what the journal holds, a page at a time: there can be a year of removed workloads."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice

import msgspec

from gpuyard.agent.homes.roots import LocalRoot
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.protocol.recall import MAX_HOMES, PAGE_LENGTH, Recall, Recalled, Recollection

_REMOVED, _LIVE = "removed/", "live/"
_PAGE_BYTES = 2**20


async def recall(
    request: Recall, journal: Journal, entries: Callable[[], Iterable[Entry]], homes: LocalRoot
) -> Recalled:
    after = request.after or _REMOVED
    if after.startswith(_REMOVED):
        after = after.removeprefix(_REMOVED)
        removed, last = await asyncio.to_thread(journal.tombstones, after, request.removed_within_s, PAGE_LENGTH)
        return Recalled(workloads=tuple(map(_told, removed)), next=_REMOVED + last if last else _LIVE)
    page: list[Recollection] = []
    size_bytes = 0
    for entry in sorted(entries(), key=lambda entry: entry.order.workload_id):
        if len(page) == PAGE_LENGTH or size_bytes > _PAGE_BYTES:
            return Recalled(workloads=tuple(page), next=_LIVE + page[-1].status.workload_id)
        if entry.order.workload_id > after.removeprefix(_LIVE):
            page.append(_told(entry))
            size_bytes += len(page[-1].order)
    deeds = await asyncio.to_thread(homes.deeds)
    return Recalled(workloads=tuple(page), deeds=dict(islice(deeds.items(), MAX_HOMES)))


def _told(entry: Entry) -> Recollection:
    order = msgspec.Raw(msgspec.json.encode(entry.order))
    return Recollection(order=order, status=entry.status, stopped=entry.stopped)
