"""The latest word on the GPUs, on time whatever the driver does."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from gpuyard.agent.edges import GpuSource
from gpuyard.agent.link.trimming import bounded
from gpuyard.gpu.errors import GpuError
from gpuyard.gpu.health import MISMATCH, UNRESPONSIVE, blank
from gpuyard.gpu.reading import GpuFault, GpuReading
from gpuyard.protocol.facts import Problem

_PATIENCE_S = 0.5  # a slower reading goes into the next report
_HUNG_AFTER_S = 8.0
_HUNG = Problem(code=UNRESPONSIVE.code, detail="The NVIDIA driver does not answer; reboot the server if that lasts.")


class Gpus:
    def __init__(self, source: GpuSource, on_change: Callable[[], None]) -> None:
        self._source = source
        self._on_change = on_change
        self._reading: asyncio.Task[None] | None = None
        self._asked_at = 0.0
        self._names: dict[str, tuple[str, ...]] = {}
        self.known = asyncio.Event()
        self.rows: tuple[GpuReading, ...] = ()
        self.problem: Problem | None = None
        self.layout: object = None  # changes with the driver's state and with the MIG modes and instances

    async def refresh(self) -> None:
        reading = self._begin()
        await asyncio.wait([reading], timeout=_PATIENCE_S if self.known.is_set() else None)
        if not reading.done() and time.monotonic() - self._asked_at > _HUNG_AFTER_S:
            self._blank(_HUNG)
            self._notice()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._asked_at

    async def read_now(self) -> None:
        """Returns with rows that were read after this call began."""
        if self._reading:
            await asyncio.wait([self._reading])
        await asyncio.wait([self._begin()])

    def row(self, uuid: str) -> GpuReading | None:
        return next((gpu for gpu in self.rows if gpu.uuid == uuid), None)

    def uuids(self, names: Iterable[str]) -> tuple[str, ...]:
        """The GPUs behind the names in `Container.gpus`, in the driver's order."""
        wanted = {name.partition(":")[0] for name in names}  # 0:1 is a MIG device on GPU 0
        return tuple(uuid for uuid, aliases in self._names.items() if not wanted.isdisjoint(aliases))

    def minors(self, uuids: Collection[str]) -> list[int]:
        return [gpu.minor for gpu in self.rows if gpu.uuid in uuids and gpu.minor is not None]

    def cancel(self) -> None:
        if self._reading:
            self._reading.cancel()

    def _begin(self) -> asyncio.Task[None]:
        if self._reading and self._reading.done():
            self._reading.result()
            self._reading = None
        if self._reading is None:
            self._reading, self._asked_at = asyncio.create_task(self._read()), time.monotonic()
        return self._reading

    async def _read(self) -> None:
        try:
            self.rows, self.problem = bounded(await self._source.read()), None
        except GpuError as error:
            self._blank(Problem(code=error.code, detail=str(error)))
        self.known.set()
        self._notice()

    def _notice(self) -> None:
        names = {str(gpu.uuid): _aliases(gpu) for gpu in self.rows if gpu.uuid}
        layout = (self.problem, names, [(gpu.mig_enabled, gpu.mig_pending) for gpu in self.rows])
        if layout != self.layout:
            self._names, self.layout = names, layout
            self._on_change()

    def _blank(self, problem: Problem) -> None:
        self.problem = problem
        self.rows = tuple(blank(gpu, UNRESPONSIVE) for gpu in self.rows)
        if problem.code != UNRESPONSIVE.code:
            fault = GpuFault(code=problem.code, cause=problem.detail, cure="Mend the driver, or reboot the server.")
            fault = MISMATCH if problem.code == MISMATCH.code else fault
            self.rows = tuple(replace(gpu, health="faulty", fault=fault) for gpu in self.rows)


def _aliases(gpu: GpuReading) -> tuple[str, ...]:
    parts = (instance.uuid for instance in gpu.mig_instances if instance.uuid)
    return ("all", str(gpu.uuid), str(gpu.index), f"/dev/nvidia{gpu.minor}", *parts)
