"""What a workload uses. None is a figure that is unknown."""

from datetime import datetime

from gpuyard.client.connection import Record


class Load(Record, frozen=True, kw_only=True):
    cpus: float | None = None
    memory_mib: float | None = None
    gpu_percent: float | None = None
    gpu_memory_mib: float | None = None


class Sample(Record, frozen=True, kw_only=True):
    at: datetime
    load: Load


class LoadSeries(Record, frozen=True, kw_only=True):
    samples: tuple[Sample, ...]
    limits: Load
    idle_s: int | None = None  # since it was last in use, while it runs
