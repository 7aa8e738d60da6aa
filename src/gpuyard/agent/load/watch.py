"""Looks at each running workload every second."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.load.attempt import Attempt
from gpuyard.agent.load.gpu_use import gpu_use
from gpuyard.agent.load.kernels import kernels
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import Activities
from gpuyard.protocol.load import Activity, LoadSeries

INTERVAL_S = 1.0


class LoadWatch:
    def __init__(
        self,
        engine: Engine,
        gpus: Gpus,
        entries: Callable[[], Mapping[str, Entry]],  # by container id
        changed: Callable[[], None],
    ) -> None:
        self._engine, self._gpus, self._entries, self._changed = engine, gpus, entries, changed
        self._attempts: dict[str, Attempt] = {}  # by workload id; an ended one stays, for its chart
        self.woken = asyncio.Event()
        self.share_grace_s: int | None = None  # until the hub has said, no process is ended
        self.activities = Activities(workloads=())

    def note_use(self, workload_id: str) -> None:
        if attempt := self._attempts.get(workload_id):
            attempt.active_at_s = time.monotonic()

    def attempt_of(self, workload_id: str, attempt_id: str) -> Attempt | None:
        attempt = self._attempts.get(workload_id)
        return attempt if attempt and attempt.attempt_id == attempt_id else None

    def series_of(self, workload_id: str, only_latest: bool = False) -> LoadSeries:
        if (attempt := self._attempts.get(workload_id)) is None:
            return LoadSeries()
        samples, idle_s = attempt.series.samples, int(time.monotonic() - attempt.active_at_s)
        return LoadSeries(samples=tuple(samples[-1:] if only_latest else samples), idle_s=idle_s)

    async def run(self) -> None:
        while True:
            self.woken.clear()
            running = self._running()
            if running and self._gpus.age_s > 2 * INTERVAL_S:  # the reports read them, but only while there is a link
                await self._gpus.refresh()
            await asyncio.gather(*map(self._look, running.values()))
            self._publish(running)
            if not running:
                await self.woken.wait()
            await asyncio.sleep(INTERVAL_S)

    def _running(self) -> dict[str, Attempt]:
        attempts, running = {}, {}
        for container_id, entry in self._entries().items():
            workload_id, status = entry.order.workload_id, entry.status
            if status.phase == "running":
                attempt = self.attempt_of(workload_id, status.attempt_id)
                running[workload_id] = attempt or Attempt(
                    status.attempt_id, container_id, entry.order.spec, time.monotonic()
                )
            elif workload_id in self._attempts:
                attempts[workload_id] = self._attempts[workload_id]
        self._attempts = attempts | running
        return running

    async def _look(self, attempt: Attempt) -> None:
        now_s = time.monotonic()
        use = gpu_use(attempt.container_id, attempt.spec, self._gpus.rows)
        attempt.take_gpus(use, now_s)
        if attempt.guard:
            news, pid, force = attempt.guard.judge(use, self.share_grace_s, now_s)
            try:
                if pid:
                    await self._engine.end_process(attempt.container_id, pid, force)
            except EdgeError as error:
                news = news and Problem(code="over-share", detail=f"It exceeds its share of GPU memory. {error}")
            if news:
                attempt.tell(news)
        if now_s >= attempt.meter_at_s:
            meters = None
            with suppress(EdgeError):
                meters = await self._engine.meters(attempt.container_id)
            attempt.take_meters(meters, time.monotonic())
            if (app := attempt.spec.app) and app.kind == "jupyter" and attempt.active_at_s < now_s:
                attempt.take_kernels(await kernels(self._engine, attempt.container_id, app), now_s)

    def _publish(self, running: Mapping[str, Attempt]) -> None:
        now_s = time.monotonic()
        activities = Activities(
            workloads=tuple(
                Activity(
                    workload_id=workload_id,
                    attempt_id=attempt.attempt_id,
                    idle_s=attempt.idle_s(now_s),
                    news=attempt.news,
                )
                for workload_id, attempt in running.items()
                if attempt.news or attempt.idle_s(now_s)
            )
        )
        if activities != self.activities:
            self.activities = activities
            self._changed()
