"""What a container has used, by Docker's count."""

from msgspec import Struct

from gpuyard.agent.docker.api import Api
from gpuyard.agent.edges import Meters


class _CpuUsage(Struct):
    total_usage: int = 0


class _Cpu(Struct):
    cpu_usage: _CpuUsage


class _Memory(Struct):
    usage: int | None = None
    stats: dict[str, int] | None = None


class _Interface(Struct):
    rx_bytes: int = 0
    tx_bytes: int = 0


class _Transfer(Struct):
    op: str = ""
    value: int = 0


class _Disks(Struct):
    io_service_bytes_recursive: list[_Transfer] | None = None


class _Stats(Struct):
    cpu_stats: _Cpu
    memory_stats: _Memory
    networks: dict[str, _Interface] | None = None
    blkio_stats: _Disks | None = None


async def read(api: Api, container_id: str, out_of_memory_count: int) -> Meters | None:
    # Without one-shot, Docker takes a second to sample twice.
    stats = await api.ask(_Stats, "GET", f"containers/{container_id}/stats", {"stream": "0", "one-shot": "1"})
    if not stats.cpu_stats.cpu_usage.total_usage:
        return None
    memory, parts = stats.memory_stats.usage, stats.memory_stats.stats or {}
    # Shared memory counts as cache too, but cannot be dropped. The names are those of cgroup v1, then of v2.
    droppable = sum(parts.get(f"total_{name}", parts.get(name, 0)) for name in ("active_file", "inactive_file"))
    transfers = stats.blkio_stats.io_service_bytes_recursive if stats.blkio_stats else None
    disk_bytes = sum(each.value for each in transfers or () if each.op.lower() in ("read", "write"))
    return Meters(
        cpu_s=stats.cpu_stats.cpu_usage.total_usage / 1e9,
        memory_mib=memory and max(0, memory - droppable) / 2**20,
        moved_bytes=disk_bytes + sum(each.rx_bytes + each.tx_bytes for each in (stats.networks or {}).values()),
        out_of_memory_count=out_of_memory_count,
    )
