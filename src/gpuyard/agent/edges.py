"""The agent's whole view of the outside world. A simulated server replaces these edges and nothing else."""

from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from ipaddress import IPv4Network
from typing import Literal, Protocol

from aiohttp import TCPConnector
from msgspec import Struct

from gpuyard.agent.builds.maker import Maker
from gpuyard.agent.gangs.edge import Overlay
from gpuyard.agent.setups import EngineSetup, HostSetup, Stored
from gpuyard.errors import GpuyardError
from gpuyard.gpu.device import Device
from gpuyard.gpu.reading import GpuReading, ModeChange
from gpuyard.gpu.topology import Neighbours
from gpuyard.protocol.calls import LogText
from gpuyard.protocol.cuda import CudaNeed
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.exec import Exec, Size
from gpuyard.protocol.facts import DockerFacts, HostFacts, HostLoad, ImageFacts, Interface, Problem
from gpuyard.protocol.health import Disk, DiskUser
from gpuyard.protocol.images import Login
from gpuyard.protocol.link import NetworkRules
from gpuyard.protocol.workloads import ContainerSpec, Owner, PullProgress


class EdgeError(GpuyardError):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.problem = Problem(code=code, detail=detail)


class EngineUnreachable(EdgeError):
    """No answer came, so nothing is known: the request may or may not have been carried out."""


class EngineRefused(EdgeError):
    """The engine answered that it did not do it."""


class IsolationError(EdgeError):
    """The firewall rules are not in place."""


class Container(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    image: str  # as it was asked for
    image_id: str
    state: Literal["created", "running", "exited"]  # a paused container is running: it holds its GPUs
    started_at: datetime | None = None  # of its latest run; each start changes it
    ended_at: datetime | None = None
    exit_code: int | None = None
    out_of_memory: bool = False
    gpus: tuple[str, ...] = ()  # each `all`, a UUID, an index such as `0`, or a device node such as `/dev/nvidia0`


class Mount(Struct, frozen=True, kw_only=True):
    source: str
    target: str
    read_only: bool


class NewContainer(Struct, frozen=True, kw_only=True):
    name: str
    workload_id: str
    image: str  # the spec's, or the id that `commit` gave
    network: str
    spec: ContainerSpec
    device_nodes: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()
    unmounted: tuple[str, ...] = ()  # targets that `volumes_from` would bring back
    volumes_from: str | None = None  # the container that it replaces: a commit leaves volumes out


class Meters(Struct, frozen=True, kw_only=True):
    """All but the memory count up."""

    cpu_s: float
    memory_mib: float | None
    moved_bytes: int = 0  # over its network, and to and from local disks
    out_of_memory_count: int = 0  # the times that the kernel has ended one of its processes


class Image(Struct, frozen=True, kw_only=True):
    facts: ImageFacts
    parent_id: str | None = None


class Network(Struct, frozen=True, kw_only=True):
    name: str  # of the agent's own networks, also the name of the bridge
    subnets: tuple[IPv4Network, ...]


class GpuSource(Protocol):
    """Any method can raise GpuError."""

    async def read(self) -> list[GpuReading]: ...

    async def devices(self) -> dict[int, list[Device]]:
        """By GPU index: the whole GPU, then each MIG placement."""

    async def topology(self, uuids: Sequence[str]) -> dict[str, Neighbours]: ...

    async def set_mig_mode(self, uuid: str, enabled: bool) -> ModeChange: ...

    async def create_mig(self, uuid: str, profile: str, slice_start: int) -> str:
        """The MIG device's UUID. Asking again gives the same device."""

    async def destroy_mig(self, uuid: str, slice_start: int) -> None: ...

    async def close(self) -> None: ...


class Execution(Protocol):
    """A program in a container. Once it has ended, input is dropped."""

    def output(self) -> AsyncIterator[tuple[bytes, bytes]]:
        """Standard output and error, as they come."""

    async def write(self, data: bytes) -> None: ...

    def end_input(self) -> None: ...

    async def resize(self, size: Size) -> None: ...

    async def exit_code(self) -> int: ...


class Engine(Protocol):
    """Any method can raise EngineUnreachable or EngineRefused. To stop or remove what is gone is no error."""

    @property
    def maker(self) -> Maker: ...

    async def facts(self) -> DockerFacts: ...

    async def setup(self) -> EngineSetup: ...

    async def stored(self) -> list[Stored]:
        """All that takes space in it. This can take minutes."""

    def changes(self) -> AsyncGenerator[str | None, None]:
        """None as soon as it listens; then the id of each container that changes, or None for anything else."""

    async def containers(self) -> list[Container]: ...

    async def container(self, id_or_name: str) -> Container | None: ...

    async def create(self, new: NewContainer) -> str:
        """The new container's id."""

    async def add_account(self, container: Container, spec: ContainerSpec) -> None:
        """Put the owner into /etc/passwd and /etc/group, before its first start. It can be repeated."""

    async def start(self, container_id: str) -> None: ...

    async def stop(self, container_id: str, grace_s: int) -> None:
        """SIGTERM, and SIGKILL after the grace period. Returns once it has exited."""

    async def remove(self, container_id: str) -> None:
        """With its anonymous volumes."""

    async def commit(self, container_id: str, spec: ContainerSpec) -> str:
        """The id of a new, untagged, `saved` image with the container's files and none of the spec's variables."""

    async def read_log(self, container_id: str, tail: int, after: str | None) -> LogText: ...

    def follow_log(self, container_id: str, after: str | None) -> AsyncGenerator[tuple[bytes, str], None]:
        """UTF-8 as it is printed, each batch with the cursor after it, until it has stopped. Not for a terminal's."""

    async def last_words(self, container_id: str, lines: int, after: datetime | None) -> str:
        """The end of its log, with nothing from before that time."""

    async def meters(self, container_id: str) -> Meters | None:
        """None once it has stopped."""

    async def end_process(self, container_id: str, pid: int, force: bool) -> None:
        """SIGTERM, or with `force` SIGKILL, if that PID of the host is still a process of this container."""

    async def connect(self, container_id: str, port: int) -> tuple[StreamReader, StreamWriter]:
        """To a TCP port on the container's own loopback."""

    def execute(self, container_id: str, errand: Exec) -> AbstractAsyncContextManager[Execution]:
        """Leaving the context hangs the program up."""

    async def images(self) -> list[Image]: ...

    async def has_image(self, name: str) -> bool: ...

    async def pull(self, name: str, progress: Callable[[PullProgress], None], login: Login | None = None) -> None:
        """Cancelling the call ends the pull."""

    async def try_login(self, login: Login) -> None: ...

    async def cuda_need(self, image: str) -> CudaNeed | None: ...

    def image_uses(self) -> dict[str, datetime]:
        """When images were pulled or run since the last call, by whichever name or id was used."""

    async def remove_image(self, tag_or_id: str) -> None:
        """Never by force. An image goes with its last tag."""

    async def reclaimable_bytes(self, image_ids: Collection[str]) -> int:
        """The space that removing all of these images would free."""

    async def networks(self) -> list[Network]: ...

    async def create_network(
        self, name: str, subnet: IPv4Network, gateway: str | None = None, mtu: int | None = None
    ) -> None: ...

    async def rejoin_network(self, container_id: str, name: str) -> None:
        """A stopped container remembers its network by id, so it would not find one that was made again."""

    async def remove_network(self, name: str) -> None: ...

    async def close(self) -> None: ...


class Host(Protocol):
    def facts(self) -> HostFacts: ...

    def load(self) -> HostLoad: ...

    async def logins(self) -> int | None: ...

    def boot_id(self) -> str:
        """New at each boot. The boot's time would not do, as it moves when the clock is set."""

    def interfaces(self) -> tuple[Interface, ...]: ...

    async def setup(self) -> HostSetup: ...

    async def disks(self, paths: Sequence[str]) -> dict[str, Disk]:
        """The file system of each path that can be read. A disk's own path is its mount point."""

    async def large_folders(self, mount_point: str, skipped: Collection[str]) -> list[DiskUser]:
        """On that one file system. This can take a minute."""

    @property
    def allows_power(self) -> bool: ...

    async def shut_down(self, reboot: bool) -> None:
        """Raises EdgeError."""

    async def refresh_device_specs(self) -> None:
        """Have CDI, where it is used, learn of a new MIG instance."""

    def address(self, link_address: str | None) -> str | None:
        """The address to report, given that of this end of the link."""

    def device_nodes(self, minors: Sequence[int]) -> tuple[str, ...]:
        """The device nodes that a container with these GPUs needs, as far as they exist."""

    def routes(self) -> list[IPv4Network]:
        """The destinations that a new subnet must not hide."""

    async def fence(self, bridges: Sequence[str], rules: NetworkRules) -> None:
        """Make these bridges' firewall rules right. With none, check that it could be done. Raises IsolationError."""

    async def unfence(self, bridge: str) -> None: ...


class Drills(Protocol):
    def under_way(self) -> tuple[Drill, ...]: ...

    async def set(self, drill: Drill, active: bool) -> None:
        """Raises EdgeError."""


class FileWorker(Protocol):
    """It takes and gives the frames of `protocol.files`. Either method raises TunnelCut once it has ended."""

    async def send(self, frame: bytes) -> None: ...

    async def receive(self) -> bytes: ...


class FileWorkers(Protocol):
    def in_container(self, container_id: str) -> AbstractAsyncContextManager[FileWorker]: ...

    def in_home(self, folder_fd: int, owner: Owner) -> AbstractAsyncContextManager[FileWorker]: ...


@dataclass(frozen=True)
class Edges:
    gpus: GpuSource
    engine: Engine
    host: Host
    connector: Callable[..., TCPConnector] = TCPConnector  # the network to the hub
    drills: Drills | None = None
    files: FileWorkers | None = None
    overlay: Overlay | None = None
