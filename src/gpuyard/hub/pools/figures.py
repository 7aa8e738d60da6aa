"""Lays the readings of a node's watching agent over its slots.

Kubernetes does not tell which GPU a pod got, so a slot goes to the GPU on which its work is seen. The rows keep the
driver's order, and it is the slots that change places.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from gpuyard.gpu.reading import GpuProcess, GpuReading, GpuUuid
from gpuyard.hub.live.records import Holding
from gpuyard.protocol.link import Report

Devices = Mapping[str | None, str | None]  # a slot -> the driver's UUID


def profile_of(slot: str) -> str | None:
    return slot.removeprefix("slot-").rpartition("-")[0] or None


def with_figures(
    slots: Sequence[GpuReading], report: Report, holdings: Sequence[Holding], before: Devices
) -> tuple[tuple[GpuReading, ...], Devices]:
    holders: dict[str | None, str | None] = {slot: each.docker_id for each in holdings for slot in each.gpu_uuids}
    rows: list[GpuReading] = []
    paired: dict[str | None, str | None] = {}
    for profile, group in groupby(slots, lambda slot: profile_of(slot.uuid or "")):
        alike = list(group)
        devices = _devices(report.gpus, profile)[: len(alike)]
        for device, slot in zip(devices, _pair(alike, devices, holders, before), strict=True):
            rows.append(_laid_over(slot, device))
            paired[slot.uuid] = device.uuid
        rows += [slot for slot in alike if slot.uuid not in paired]  # as where each GPU is offered several times
    return tuple(replace(row, index=index) for index, row in enumerate(_each_process_once(rows, holders))), paired


def _devices(gpus: Sequence[GpuReading], profile: str | None) -> list[GpuReading]:
    if whole := [gpu for gpu in gpus if profile is None and gpu.allocatable and not gpu.mig_enabled]:
        return whole
    # Under the device plugin's `single` strategy, instances pass for whole GPUs. Use and power are the board's alone.
    return [
        replace(
            gpu,
            uuid=GpuUuid(instance.uuid),
            memory_total_mib=instance.memory_total_mib,
            memory_reserved_mib=None,
            memory_used_mib=instance.memory_used_mib,
            gpu_percent=None,
            power_w=None,
        )
        for gpu in gpus
        for instance in gpu.mig_instances
        if instance.uuid and profile in (None, instance.profile)
    ]


def _pair(
    slots: list[GpuReading], devices: list[GpuReading], holders: Mapping[str | None, str | None], before: Devices
) -> list[GpuReading]:
    """A slot for each device."""
    seen = [{process.container_id for process in device.processes or ()} for device in devices]
    known = set(filter(None, holders.values()))

    def likelihood(slot: GpuReading, place: int) -> tuple[bool, ...]:
        container, device = holders[slot.uuid], devices[place]
        is_seen = container is not None and container in seen[place]
        return is_seen, not seen[place], before.get(slot.uuid) == device.uuid, device.health == "ok"

    chosen: dict[int, GpuReading] = {}
    held = [slot for slot in slots if slot.uuid in holders]
    pairs = [(slot, place) for slot in held for place in range(len(devices))]
    for slot, place in sorted(pairs, key=lambda pair: likelihood(*pair), reverse=True):
        if place not in chosen and slot in held:
            chosen[place] = slot
            held.remove(slot)
    # Of the other slots, a node counts the last as taken by others' pods, and those before them as unhealthy.
    rest = [place for place in range(len(devices)) if place not in chosen]
    rest.sort(key=lambda place: (bool(seen[place] - known), devices[place].health != "ok"))
    unheld = [slot for slot in slots if slot.uuid not in holders]
    chosen |= zip(reversed(rest), reversed(unheld), strict=False)
    return [chosen[place] for place in range(len(devices))]


def _laid_over(slot: GpuReading, device: GpuReading) -> GpuReading:
    """What the scheduler goes by stays the cluster's word."""
    size_mib = slot.memory_total_mib if slot.mig_enabled else device.memory_total_mib
    return replace(
        device,
        uuid=slot.uuid,
        name=slot.name,
        driver=slot.driver or device.driver,
        cuda=slot.cuda or device.cuda,
        memory_total_mib=size_mib,
        mig_enabled=slot.mig_enabled,
        mig_pending=None,
        mig_instances=(),
    )


def _each_process_once(rows: list[GpuReading], holders: Mapping[str | None, str | None]) -> list[GpuReading]:
    """A board's instances all came with its index and its processes. Each stays with its holder, or else the first."""
    places: dict[tuple[int, str | None], GpuReading] = {}  # by board and container
    for row in reversed(rows):
        if row.processes:
            places[row.index, None] = places[row.index, holders.get(row.uuid)] = row

    def place_of(process: GpuProcess, board: int) -> GpuReading:
        return places.get((board, process.container_id)) or places[board, None]

    return [
        replace(row, processes=tuple(each for each in row.processes if place_of(each, row.index) is row))
        if row.processes
        else row
        for row in rows
    ]
