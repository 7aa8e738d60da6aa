"""Keeping each message within the hub's limit, whatever users run on the server."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.protocol import bounds
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import MAX_GPUS, FromAgent, Inventory, Reply, Report, Statuses

MAX_PROCESSES = bounds.MAX_COUNTS["processes"]  # on one GPU
MAX_COMMAND_LENGTH = 2048
MAX_XIDS = bounds.MAX_COUNTS["xids"]

T = TypeVar("T")


def bounded(gpus: Sequence[GpuReading]) -> tuple[GpuReading, ...]:
    return tuple(_cut(gpu, MAX_PROCESSES, MAX_COMMAND_LENGTH) for gpu in gpus[:MAX_GPUS])


def encode(message: FromAgent) -> bytes:
    while _lists_too_many(message) or bounds.is_too_large(data := bounds.encode(message)):
        message = _smaller(message)
    return data


def _lists_too_many(message: FromAgent) -> bool:
    """Trimming would keep the first ones, and not those that run."""
    lists = ("workloads",) if isinstance(message, Statuses) else ("containers", "images")
    return any(len(getattr(message, name, ())) > bounds.MAX_COUNTS[name] for name in lists)


def _smaller(message: FromAgent) -> FromAgent:
    match message:
        case Report():
            return replace(message, gpus=tuple(_cut(gpu, 16, 128) for gpu in message.gpus))
        case Inventory():
            containers = _halved(message.containers, first=lambda container: container.running)
            return replace(message, containers=containers, images=_halved(message.images, lambda i: bool(i.tags)))
        case Statuses():
            return Statuses(workloads=_halved(message.workloads, first=lambda status: status.ended_at is None))
    assert isinstance(message, Reply)
    return Reply(call_id=message.call_id, problem=Problem(code="too-large", detail="The answer is too large to send."))


def _halved(items: Sequence[T], first: Callable[[T], bool]) -> tuple[T, ...]:
    return tuple(sorted(items, key=first, reverse=True)[: len(items) // 2])


def _cut(gpu: GpuReading, count: int, length: int) -> GpuReading:
    if not gpu.processes and not gpu.xids:
        return gpu
    return replace(
        gpu,
        processes=gpu.processes and _largest(gpu.processes, count, length),
        xids=tuple(replace(xid, suspects=_largest(xid.suspects, count // 8, length)) for xid in gpu.xids[-MAX_XIDS:]),
    )


def _largest(processes: Sequence[GpuProcess], count: int, length: int) -> tuple[GpuProcess, ...]:
    if len(processes) > count:
        processes = sorted(processes, key=lambda process: process.used_memory_mib or 0, reverse=True)[:count]
    return tuple(
        replace(p, name=p.name and p.name[:length], command=p.command and p.command[:length]) for p in processes
    )
