"""The GPUs' neighbours, read when the set of GPUs changes and at no other time.

It takes NVML: on a server that is read through nvidia-smi alone, no GPU has a known neighbour.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from gpuyard.agent.edges import GpuSource
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.gpu.errors import GpuError
from gpuyard.gpu.topology import Neighbours


class Topology:
    def __init__(self, source: GpuSource, gpus: Gpus, on_change: Callable[[], None]) -> None:
        self._source, self._gpus, self._on_change = source, gpus, on_change
        self.woken = asyncio.Event()
        self.neighbours: dict[str, Neighbours] = {}

    async def run(self) -> None:
        read: set[str] = set()
        while True:
            await self.woken.wait()
            self.woken.clear()
            # MIG mode turns a GPU's NVLinks off.
            whole = [
                str(gpu.uuid) for gpu in self._gpus.rows if gpu.uuid and gpu.health == "ok" and not gpu.mig_enabled
            ]
            if len(whole) > 1 and not read.issuperset(whole):
                with suppress(GpuError):
                    self.neighbours, read = await self._source.topology(whole), set(whole)
                    self._on_change()
