"""All of this server's workloads. Each goes at its own pace, so a slow pull delays no other."""

import asyncio
from collections.abc import Callable, Collection, Iterable

from gpuyard.agent.networks import number_of
from gpuyard.agent.workloads.journal import Entry
from gpuyard.agent.workloads.record import Record, first_status
from gpuyard.agent.workloads.workload import Context, Workload
from gpuyard.protocol.gangs import Gang
from gpuyard.protocol.images import NOT_PULLED
from gpuyard.protocol.workloads import Order, WorkloadStatus


class Reconciler:
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        self._context = context
        self._on_change = on_change
        self._workloads: dict[str, Workload] = {}
        self._ordered: set[str] = set()
        for entry in context.journal.entries_at_start:
            self._add(entry, written=True)
        for entry in context.journal.unwritten_tombstones:
            self._add(entry, written=False)

    def hear(self, orders: Iterable[Order]) -> None:
        # Being unknown to the hub is no reason to stop or remove. A hub restored from a backup has never heard of
        # the newest containers, and people's files are in them.
        self._ordered = set()
        for order in orders:
            self._ordered.add(order.workload_id)
            if order.workload_id not in self._workloads:
                tombstone = self._context.journal.tombstone(order.workload_id)
                self._add(tombstone or Entry(order=order, status=first_status(order)), written=tombstone is not None)
            self._workloads[order.workload_id].hear(order)
        for workload_id, workload in list(self._workloads.items()):
            if not self._listed(workload.record.entry) and not workload.work:
                if workload.record.written:  # with no tombstone, only this keeps an old order from starting it again
                    del self._workloads[workload_id]
            elif workload_id not in self._ordered and not workload.work and _turned_away(workload.record.entry):
                self._context.journal.forget(workload_id)
                del self._workloads[workload_id]
            elif workload_id not in self._ordered:
                workload.hear_none()
        self._on_change()

    def notice(self, container_id: str) -> None:
        for workload in self._workloads.values():
            made = workload.record.entry.container
            if made and made.id == container_id:
                workload.wake()

    def recheck(self, running_ids: Collection[str]) -> None:
        """For changes that no event told of. The many workloads that are at rest cost no request."""
        for workload in self._workloads.values():
            made = workload.record.entry.container
            if not workload.record.at_rest or (made and made.id in running_ids):
                workload.wake()

    async def settle(self, timeout_s: float) -> None:
        """So that the hub hears where a quick start has led, at once, and not of each step on the way."""
        if passes := [workload.work for workload in self._workloads.values() if workload.work]:
            await asyncio.wait(passes, timeout=timeout_s)

    def entry(self, workload_id: str) -> Entry | None:
        workload = self._workloads.get(workload_id)
        return workload.record.entry if workload else None

    def statuses(self) -> tuple[WorkloadStatus, ...]:
        return tuple(self._context.runs.added_to(entry) for entry in self.entries() if self._listed(entry))

    def unended(self) -> list[WorkloadStatus]:
        return [workload.record.entry.status for workload in self._workloads.values() if not workload.record.ended]

    def by_container(self) -> dict[str, Entry]:
        return {entry.container.id: entry for entry in self.entries() if entry.container}

    def network_numbers(self) -> list[int]:
        """Of those who have a container here, or are about to. Classes' stopped notebooks would use up the subnets."""
        records = (workload.record for workload in self._workloads.values())
        specs = (
            record.entry.order.spec
            for record in records
            if not record.ended or (record.entry.container and record.entry.order.spec.class_folder is None)
        )
        return [number_of(spec) for spec in specs if spec.gang is None]

    def gangs(self) -> list[Gang]:
        records = (workload.record for workload in self._workloads.values())
        return [gang for record in records if not record.ended and (gang := record.entry.order.spec.gang)]

    def needed_images(self) -> list[str]:
        records = (workload.record for workload in self._workloads.values())
        return [record.entry.order.spec.image for record in records if not (record.ended or record.entry.launch)]

    def entries(self) -> Iterable[Entry]:
        return (workload.record.entry for workload in self._workloads.values())

    def _listed(self, entry: Entry) -> bool:
        return entry.status.phase != "removed" or entry.order.workload_id in self._ordered

    def _add(self, entry: Entry, *, written: bool) -> None:
        record = Record(entry, self._context.journal, self._on_change, written=written)
        self._workloads[entry.order.workload_id] = Workload(record, self._context)


def _turned_away(entry: Entry) -> bool:
    """The hub places such work elsewhere, so no order to remove it will come. It has left nothing here."""
    status = entry.status
    if status.phase != "failed" or entry.container or entry.creating or status.docker_id:
        return False
    return status.cuda_need is not None or (status.problem is not None and status.problem.code in NOT_PULLED)
