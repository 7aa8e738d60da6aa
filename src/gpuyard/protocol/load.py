"""What running workloads use, and whether anyone is using them. None is a figure that could not be read."""

from typing import Annotated

from msgspec import Meta, Struct

from gpuyard.gpu.reading import Figure, Moment
from gpuyard.protocol.facts import Problem

BUSY_FROM_PERCENT = 5  # a GPU below this is idle
MAX_NEWS = 5
MAX_SAMPLES = 360


class Load(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    cpus: float | None = None
    memory_mib: float | None = None  # without the file cache
    gpu_percent: float | None = None  # the mean of its GPUs; unknown for a share, as its neighbours count too
    gpu_memory_mib: float | None = None  # on the fullest of its GPUs


class Used(Struct, frozen=True, kw_only=True):
    """Of a whole attempt."""

    mean: Load
    peak: Load
    busy_gpus: Figure | None = None  # how many of its GPUs ever worked


class Sample(Struct, frozen=True, gc=False):
    at: Moment
    load: Load


class News(Struct, frozen=True, kw_only=True):
    """For the owner of a workload that goes on running."""

    at: Moment
    problem: Problem


class Activity(Struct, frozen=True, kw_only=True):
    workload_id: str
    attempt_id: str
    idle_s: Figure = 0  # in whole minutes, so that the message seldom changes
    news: Annotated[tuple[News, ...], Meta(max_length=MAX_NEWS)] = ()  # the latest


class ReadLoad(Struct, frozen=True, kw_only=True, tag="read-load"):
    workload_id: str
    only_latest: bool = False


class LoadSeries(Struct, frozen=True, kw_only=True):
    """Of its latest attempt. The longer that is, the further apart the samples."""

    samples: Annotated[tuple[Sample, ...], Meta(max_length=MAX_SAMPLES)] = ()
    idle_s: int | None = None
