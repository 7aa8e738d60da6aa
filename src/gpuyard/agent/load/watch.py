"""Looks at each running workload every second."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.agent.gpus import Gpus
from gpuyard.agent.journal import Entry
from gpuyard.agent.load.gpu_use import gpu_use
from gpuyard.agent.load.kernels import kernels
from gpuyard.agent.load.run import Run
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
        self._runs: dict[str, Run] = {}  # by workload id; an ended one stays, for its chart
        self.woken = asyncio.Event()
        self.share_grace_s: int | None = None
        self.activities = Activities(workloads=())

    def note_use(self, workload_id: str) -> None:
        if run := self._runs.get(workload_id):
            run.active_at_s = time.monotonic()

    def run_of(self, workload_id: str, attempt_id: str) -> Run | None:
        run = self._runs.get(workload_id)
        return run if run and run.attempt_id == attempt_id else None

    def series_of(self, workload_id: str, only_latest: bool = False) -> LoadSeries:
        if (run := self._runs.get(workload_id)) is None:
            return LoadSeries()
        samples, idle_s = run.series.samples, int(time.monotonic() - run.active_at_s)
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

    def _running(self) -> dict[str, Run]:
        runs, running = {}, {}
        for container_id, entry in self._entries().items():
            workload_id, status = entry.order.workload_id, entry.status
            if status.phase == "running":
                run = self.run_of(workload_id, status.attempt_id)
                running[workload_id] = run or Run(status.attempt_id, container_id, entry.order.spec, time.monotonic())
            elif workload_id in self._runs:
                runs[workload_id] = self._runs[workload_id]
        self._runs = runs | running
        return running

    async def _look(self, run: Run) -> None:
        now_s = time.monotonic()
        use = gpu_use(run.container_id, run.spec, self._gpus.rows)
        run.take_gpus(use, now_s)
        if run.guard:
            news, pid, force = run.guard.judge(use, self.share_grace_s, now_s)
            try:
                if pid:
                    await self._engine.end_process(run.container_id, pid, force)
            except EdgeError as error:
                news = news and Problem(code="over-share", detail=f"It exceeds its share of GPU memory. {error}")
            if news:
                run.tell(news)
        if now_s >= run.meter_at_s:
            meters = None
            with suppress(EdgeError):
                meters = await self._engine.meters(run.container_id)
            run.take_meters(meters, time.monotonic())
            if (app := run.spec.app) and app.kind == "jupyter" and run.active_at_s < now_s:
                run.take_kernels(await kernels(self._engine, run.container_id, app), now_s)

    def _publish(self, running: Mapping[str, Run]) -> None:
        now_s = time.monotonic()
        activities = Activities(
            workloads=tuple(
                Activity(workload_id=workload_id, attempt_id=run.attempt_id, idle_s=run.idle_s(now_s), news=run.news)
                for workload_id, run in running.items()
                if run.news or run.idle_s(now_s)
            )
        )
        if activities != self.activities:
            self.activities = activities
            self._changed()
