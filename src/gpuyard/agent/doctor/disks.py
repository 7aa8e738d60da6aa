"""Disk space: which disks work depends on, when one is too full, and who fills it."""

import math
import shlex
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from gpuyard.agent.doctor.findings import fault, ok, warning
from gpuyard.agent.edges import EdgeError, Edges
from gpuyard.agent.setups import EngineSetup, HostSetup
from gpuyard.protocol.health import DISK_FULL_PERCENT, Disk, DiskUser, Finding
from gpuyard.protocol.workloads import ContainerSpec

FILLING_PERCENT = 80
_MOST_USERS = 30
_LEAST_SHARE = 0.001  # of the used space
_MAX_NAME_LENGTH = 300


class Places(Struct, frozen=True, kw_only=True):
    data: str
    docker: str | None = None
    images: str | None = None  # with the containers' own files

    @classmethod
    def of(cls, data: str, host: HostSetup, engine: EngineSetup | None) -> "Places":
        if engine is None:
            return cls(data=data)
        store = host.containerd_root if engine.uses_containerd_store else None
        return cls(data=data, docker=engine.root, images=store or engine.root)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.docker, self.images, self.data])))


def level(disk: Disk) -> int:
    return (disk.percent >= FILLING_PERCENT) + (disk.percent >= DISK_FULL_PERCENT)


async def fillers(
    edges: Edges, places: Places, disks: Mapping[str, Disk], disk: Disk, specs: Mapping[str, ContainerSpec]
) -> tuple[DiskUser, ...]:
    """Who and what fills `disk`, which can take minutes. `disks` is by place, and `specs` by container id.

    The sizes are estimates, since images share layers.
    """
    here = {place for place, each in disks.items() if each.path == disk.path}
    # A containerd that Docker runs itself keeps its store under Docker's root.
    images = places.images if places.images in disks else places.docker
    users: list[DiskUser] = []
    measured: set[str] = set()
    with suppress(EdgeError):
        if engine_places := here & {places.docker, images}:
            for each in await edges.engine.stored():
                if (places.docker if each.kind == "volume" else images) in here:
                    spec = specs.get(each.container_id or "")
                    name = spec.name if spec and each.kind == "container" else each.name
                    owner = spec.owner.username if spec else None
                    users.append(DiskUser(kind=each.kind, name=name, size_bytes=each.size_bytes, owner=owner))
            measured = engine_places
    users += await edges.host.large_folders(disk.path, measured)
    large = [user for user in users if user.size_bytes > _LEAST_SHARE * disk.used_bytes]
    return tuple(sorted(large, key=lambda user: -user.size_bytes)[:_MOST_USERS])


def disk_findings(disks: tuple[Disk, ...], unread: str | None) -> list[Finding]:
    """`unread` is Docker's root, where its disk cannot be read."""
    found = list(map(_finding, disks))
    if unread or not disks:
        detail = f"The free space of {unread or 'the data folder'} cannot be read from here."
        cure = "Run the agent as root on Docker's own host, outside any container."
        found.append(warning("disk", "disk-unknown", detail, cure, f"sudo df -h {shlex.quote(unread or '/')}"))
    return found


def _finding(disk: Disk) -> Finding:
    state = f"The disk at {disk.path} is {math.floor(disk.percent)}% full, with {size_text(disk.free_bytes)} free"
    if not level(disk):
        return ok("disk", f"{state}.")
    cure = "Clear unused images, delete stopped containers, or ask the owners of large folders to free some space."
    command = f"sudo docker system df; sudo du -xh --max-depth=2 {shlex.quote(disk.path)} | sort -h | tail -20"
    if disk.users:
        largest = disk.users[0]
        owner = f" of {largest.owner}" if largest.owner else ""
        what = "build cache" if largest.kind == "build-cache" else f"{largest.kind} {largest.name[:_MAX_NAME_LENGTH]}"
        cure = f"The largest is the {what}{owner}, at {size_text(largest.size_bytes)}. {cure}"
        if largest.kind == "build-cache":
            command = "sudo docker builder prune --all"
        # Any user can name a folder, and a terminal obeys a pasted control character even between quotes.
        elif largest.kind == "folder" and largest.name.isprintable():
            command = f"sudo du -xah --max-depth=2 {shlex.quote(largest.name)} | sort -h | tail -20"
    if disk.percent >= DISK_FULL_PERCENT:
        return fault("disk", "disk-full", f"{state}.", cure, command, "all-work")
    detail = f"{state}; at {DISK_FULL_PERCENT}% the server takes no new work."
    return warning("disk", "disk-filling", detail, cure, command)


def size_text(size_bytes: int) -> str:
    return f"{size_bytes / 2**30:,.1f} GiB" if size_bytes >= 2**30 else f"{size_bytes / 2**20:.0f} MiB"
