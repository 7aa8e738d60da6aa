"""One workload's journal entry: changed, written, and only then shown to the hub."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from gpuyard.agent.folder import FolderError
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ENDED, Order, Phase, WorkloadStatus

log = logging.getLogger("gpuyard.agent")


def first_status(order: Order) -> WorkloadStatus:
    return WorkloadStatus(
        workload_id=order.workload_id,
        generation=order.generation,
        attempt_id=order.attempt_id,
        phase="starting" if order.want == "running" else "stopping",
        gpu_uuids=order.spec.gpu_uuids,
        mig=order.spec.mig,
        share=order.spec.share,
    )


class Record:
    def __init__(self, entry: Entry, journal: Journal, on_change: Callable[[], None], *, written: bool) -> None:
        self.entry = entry
        self.written = written
        self._journal = journal
        self._on_change = on_change

    @property
    def ended(self) -> bool:
        return self.entry.status.phase in ENDED

    @property
    def at_rest(self) -> bool:
        """Nothing is left to do until the next order."""
        order, status = self.entry.order, self.entry.status
        fulfilled = order.attempt_id == status.attempt_id and (order.want != "removed" or status.phase == "removed")
        return self.ended and self.written and fulfilled and not (self.entry.creating or self.entry.replaced_ids)

    async def promise(self, **changes: Any) -> None:
        """For what must be on disk before the engine hears of it. Raises FolderError, and then changes nothing."""
        entry = replace(self.entry, **changes)
        await self._journal.write(entry)
        self.entry, self.written = entry, True
        self._on_change()

    async def save(self, **changes: Any) -> None:
        """Goes on without the disk: a full one must not block the removal that would free it."""
        entry = replace(self.entry, **changes)
        if entry == self.entry and self.written:
            return
        try:
            await self.promise(**changes)
        except FolderError as error:
            log.warning("%s", error)
            self.entry, self.written = entry, False
            self._on_change()

    def show(self, **changes: Any) -> None:
        """Change the status in a way that a restart may forget."""
        status = replace(self.entry.status, **changes)
        if status != self.entry.status:
            self.entry = replace(self.entry, status=status)
            self._on_change()

    async def end(self, phase: Phase, problem: Problem | None = None, **changes: Any) -> None:
        changes["ended_at"] = changes.get("ended_at") or datetime.now(UTC)
        await self.save(
            status=replace(self.entry.status, phase=phase, problem=problem, pull=None, mig_uuid=None, **changes)
        )

    async def adopt(self, order: Order | None) -> None:
        """Take a newer order, and move on to its attempt once the one before has ended."""
        entry = self.entry
        if order is None or order.generation < entry.order.generation:
            order = entry.order
        elif entry.order.want == "removed":
            order = replace(entry.order, generation=order.generation, attempt_id=order.attempt_id)
        elif order.want == "running" and order.attempt_id in entry.past_attempt_ids:
            order = replace(entry.order, generation=order.generation)
        if entry.status.phase == "removed":
            status = replace(entry.status, generation=order.generation, attempt_id=order.attempt_id)
            await self.save(order=order, status=status)
        elif order.attempt_id != entry.status.attempt_id and (self.ended or entry.launch is None):
            status = replace(first_status(order), docker_id=entry.status.docker_id)
            past = (*entry.past_attempt_ids, entry.status.attempt_id)
            await self.save(order=order, status=status, launch=None, past_attempt_ids=past)
        else:
            stopped = entry.stopped or (order.want == "stopped" and not self.ended)
            await self.save(order=order, status=replace(entry.status, generation=order.generation), stopped=stopped)
