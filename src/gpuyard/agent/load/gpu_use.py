"""One container's part in a reading of the GPUs."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.protocol.load import BUSY_FROM_PERCENT
from gpuyard.protocol.workloads import ContainerSpec


@dataclass(frozen=True)
class GpuUse:
    percent: float | None = None
    memory_mib: int | None = None
    working: frozenset[str | None] = frozenset()  # the UUIDs of those that work for it
    may_be_busy: bool = False
    processes: tuple[GpuProcess, ...] = ()


def gpu_use(container_id: str, spec: ContainerSpec, rows: Sequence[GpuReading]) -> GpuUse:
    gpus = [gpu for gpu in rows if gpu.uuid in spec.gpu_uuids]
    whole = not (spec.share or spec.mig)
    own = [[each for each in gpu.processes or () if each.container_id == container_id] for gpu in gpus]
    memories = [_memory_mib(gpu, processes, whole) for gpu, processes in zip(gpus, own, strict=True)]
    percents = [gpu.gpu_percent for gpu in gpus if gpu.gpu_percent is not None]
    return GpuUse(
        percent=sum(percents) / len(percents) if whole and percents else None,
        memory_mib=max((each for each in memories if each is not None), default=None),
        working=frozenset(gpu.uuid for gpu in gpus if (gpu.gpu_percent or 0) >= BUSY_FROM_PERCENT),
        # The driver does not say whose work keeps a shared GPU busy, nor whether a MIG instance is busy at all.
        may_be_busy=len(gpus) < len(spec.gpu_uuids)
        or any(
            (gpu.gpu_percent is None or gpu.gpu_percent >= BUSY_FROM_PERCENT)
            and (whole or bool(processes) or gpu.processes is None)
            for gpu, processes in zip(gpus, own, strict=True)
        ),
        processes=tuple(process for processes in own for process in processes),
    )


def _memory_mib(gpu: GpuReading, own: Sequence[GpuProcess], whole: bool) -> int | None:
    if whole and gpu.memory_used_mib is not None:
        return gpu.memory_used_mib
    if gpu.processes is None or any(process.used_memory_mib is None for process in own):
        return None
    return sum(process.used_memory_mib or 0 for process in own)
