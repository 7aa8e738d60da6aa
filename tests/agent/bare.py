"""An agent's workloads with nothing around them but its journal and the simulator's engine."""

import asyncio
import time
from unittest.mock import AsyncMock, Mock

from gpuyard.agent.workloads.journal import Journal
from gpuyard.agent.workloads.reconciler import Reconciler
from gpuyard.sim.blueprint import PYTORCH, Blueprint
from gpuyard.sim.disk import Disk
from gpuyard.sim.engine import SimEngine
from gpuyard.sim.hardware import A100_NODE
from gpuyard.sim.images import published


class Bare:
    def __init__(self, data):
        self.data, self.boot_id, self.behind_s = data, "boot-1", 0  # how far the engine dates things back
        self.disk = Disk(booted_s=0, images={published(PYTORCH).id: published(PYTORCH)})
        blueprint = Blueprint(name="gpu-01", number=1, machine=A100_NODE, gpu_count=1)
        self.engine = SimEngine(blueprint, self.disk, lambda: None, lambda: time.time() - self.behind_s)
        self._tasks = []
        self.restart()

    def restart(self):
        for task in self._tasks:
            task.cancel()
        context = AsyncMock(
            engine=self.engine,
            journal=Journal(self.data),
            spawn=self._spawn,
            host=Mock(boot_id=lambda: self.boot_id),
            networks=AsyncMock(**{"provide_unfenced.return_value": "none"}),
            runs=AsyncMock(follow=Mock(), **{"provide.return_value": ()}),
            loads=Mock(**{"attempt_of.return_value": None}),
            on_gpu_start=Mock(),
        )
        self.reconciler = Reconciler(context, lambda: None)

    async def hear(self, *orders):
        """Answers the first one's status, once nothing is left to do."""
        self.reconciler.hear(orders)
        await self.reconciler.settle(30)
        return self.reconciler.entry(orders[0].workload_id).status if orders else None

    def _spawn(self, work):
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]
