"""The tables of `gpuyard smi` and `gpuyard devices`. Every cell is a `Text`, so no name is read as markup."""

import sys
from collections.abc import Iterator
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from gpuyard.cli.terminal import console
from gpuyard.cli.text import printable
from gpuyard.gpu.device import Device, WholeGpu
from gpuyard.gpu.reading import GpuReading

ORANGE_FROM, RED_FROM = 70, 80
MAX_PROGRAM_CHARS = 100


def show(view: RenderableType) -> None:
    console().print(view)


def plain(value: object, style: str = "") -> Text:
    return Text("unknown", "red") if value is None else Text(printable(str(value)), style)


def gpu_view(gpus: list[GpuReading]) -> RenderableType:
    table = _table("GPU>", "Name~", "Health", "Use>", "Memory (MiB)>", "Temp>", "Power (W)>")
    for gpu in gpus:
        memory = f"{gpu.memory_used_mib} / {gpu.memory_total_mib}"
        power = " / ".join(f"{watts:.0f}" for watts in (gpu.power_w, gpu.power_limit_w) if watts is not None)
        table.add_row(
            plain(gpu.index),
            plain(gpu.name),
            plain(gpu.health, "green" if gpu.health == "ok" else "bold red"),
            plain("MIG") if gpu.mig_enabled else _meter(f"{gpu.gpu_percent}%", gpu.gpu_percent),
            _meter(memory, gpu.memory_percent),
            _meter(f"{gpu.temperature_c}°C", gpu.temperature_c),
            plain(None if gpu.power_w is None else power),
        )
    driver = next((gpu.driver for gpu in gpus if gpu.driver), None)
    cuda = next((gpu.cuda for gpu in gpus if gpu.cuda), None)
    heading = Text.assemble("Driver ", plain(driver), ", CUDA ", plain(cuda))
    notes = [note for gpu in gpus for note in _notes(gpu)]
    parts = [heading, table, _mig_table(gpus), _process_table(gpus), Group(*notes) if notes else None]
    return Group(*[piece for part in parts if part is not None for piece in (Text(), part)][1:])


def device_view(listed: dict[int, list[Device]]) -> RenderableType:
    wholes = _table("GPU>", "Name~", "MiB>", "MIG", "UUID")
    parts = _table("GPU>", "MIG profile", "MiB>", "At most>", "Memory slices of each placement~")
    for index, devices in listed.items():
        for gpu in (device.gpu for device in devices if device.gpu):
            mib = None if gpu.memory_bytes is None else gpu.memory_bytes // 2**20
            wholes.add_row(plain(index), plain(gpu.product_name), plain(mib), _mig_mode(gpu), plain(gpu.uuid))
        for profile, group in groupby((device.mig for device in devices if device.mig), lambda mig: mig.profile):
            migs = list(group)
            spans = [(mig.memory_slices.start, mig.memory_slices.start + mig.memory_slices.size - 1) for mig in migs]
            places = "  ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
            info = migs[0].profile_info
            parts.add_row(*map(plain, (index, profile, info.memory_size_mb, info.instance_count, places)))
    return Group(wholes, Text(), parts) if parts.row_count else wholes


def _table(*headings: str) -> Table:
    """A heading that ends in > is of numbers. One that ends in ~ gives way in a narrow terminal."""
    columns = [
        Column(
            heading.rstrip(">~"),
            justify="right" if heading.endswith(">") else "left",
            no_wrap=not heading.endswith("~"),
            overflow="fold",
        )
        for heading in headings
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _meter(text: str, level: float | None) -> Text:
    if level is None:
        return plain(None)
    return plain(text, "red" if level >= RED_FROM else "dark_orange" if level >= ORANGE_FROM else "green")


def _mig_mode(gpu: WholeGpu) -> Text:
    if gpu.mig_capable is None:
        return plain(None)
    return plain("on", "green") if gpu.mig_enabled else plain("off" if gpu.mig_capable else "-")


def _mig_table(gpus: list[GpuReading]) -> Table | None:
    table = _table("GPU>", "MIG profile", "Used MiB>", "Total MiB>", "UUID~")
    for gpu in gpus:
        for mig in gpu.mig_instances:
            table.add_row(*map(plain, (gpu.index, mig.profile, mig.memory_used_mib, mig.memory_total_mib, mig.uuid)))
    return table if table.row_count else None


def _process_table(gpus: list[GpuReading]) -> Table | None:
    table = _table("GPU>", "PID>", "Type", "User", "Container", "MiB>", "Program~")
    for gpu in gpus:
        for process in gpu.processes or ():
            program = plain(process.name)
            if sys.stdout.isatty():
                program.truncate(MAX_PROGRAM_CHARS, overflow="ellipsis")
            container = (process.container_id or "-")[:12]
            cells = (gpu.index, process.pid, process.type, process.user, container, process.used_memory_mib)
            table.add_row(*map(plain, cells), program)
    return table if table.row_count else None


def _notes(gpu: GpuReading) -> Iterator[Text]:
    label = f"GPU {gpu.index}:"
    for fault in filter(None, (gpu.fault, *gpu.warnings)):
        yield plain(f"{label} {fault.cause} {fault.cure}", "red" if fault is gpu.fault else "dark_orange")
        if fault.command:
            yield plain(f"  {fault.command}")
    for throttle in gpu.throttles:
        yield plain(f"{label} slowed by its {throttle} limit.", "dark_orange")
    for event in gpu.xids:
        yield plain(f"{label} Xid {event.xid}. {event.meaning}", "dark_orange")
    if gpu.mig_pending is not None and gpu.mig_pending != gpu.mig_enabled:
        yield plain(f"{label} MIG will be {'on' if gpu.mig_pending else 'off'} after a reset or a reboot.")
    if gpu.processes is None and gpu.fault is None:
        yield plain(f"{label} its processes cannot be listed.", "red")
