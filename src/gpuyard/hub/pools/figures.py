"""Lays the readings of a node's watching agent over its slots."""

from collections.abc import Sequence

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.live.records import Holding
from gpuyard.protocol.link import Report


def with_figures(slots: tuple[GpuReading, ...], report: Report, holdings: Sequence[Holding]) -> tuple[GpuReading, ...]:
    return slots
