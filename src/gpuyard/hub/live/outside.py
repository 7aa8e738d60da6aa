"""Unallocated is not free: this decides whether a GPU is in use by work that gpuyard did not start."""

from collections.abc import Container
from posixpath import basename

from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.scheduler.model import WHOLE

# A desktop's windows take a few hundred MiB. More than this is someone's work, even where no process is listed.
UNEXPLAINED_LIMIT_MIB = 1024
# These open a compute context on some desktops, and still only draw the screen.
_DESKTOP = frozenset(
    {"X", "Xorg", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon", "kwin_wayland", "kwin_x11"}
)


def has_outside_work(gpu: GpuReading, own_container_ids: Container[str | None], held_thousandths: int) -> bool:
    """Where the driver does not say what gpuyard's work uses, the part that it holds counts as its use."""
    explained_mib = 0
    if gpu.processes is None or any(each.used_memory_mib is None for each in gpu.processes):
        explained_mib = (gpu.memory_total_mib or 0) * held_thousandths // WHOLE
    for process in gpu.processes or ():
        if process.container_id in own_container_ids or _is_desktop(process):
            explained_mib += process.used_memory_mib or 0
        elif process.type != "G":
            return True
    return (gpu.memory_used_mib or 0) - explained_mib > UNEXPLAINED_LIMIT_MIB


def outside_processes(gpu: GpuReading, own_container_ids: Container[str | None]) -> list[GpuProcess]:
    """Of a GPU that has outside work. None may be listed, or only such as draw."""
    others = [each for each in gpu.processes or () if not (each.container_id in own_container_ids or _is_desktop(each))]
    return [each for each in others if each.type != "G"] or others


def _is_desktop(process: GpuProcess) -> bool:
    return "G" in (process.type or "") and basename(process.name or "") in _DESKTOP
