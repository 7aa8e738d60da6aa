"""What an agent tells the hub about its server."""

from typing import Annotated

from msgspec import Meta, Struct

from gpuyard.gpu.reading import Figure, Moment, Slices
from gpuyard.protocol.cuda import CudaNeed


class Problem(Struct, frozen=True, kw_only=True):
    code: str  # stable, for programs
    detail: str  # one sentence with the cause and the cure


class HostFacts(Struct, frozen=True, kw_only=True):
    hostname: str
    machine_id: str | None = None
    os: str | None = None
    kernel: str | None = None
    architecture: str | None = None
    cpu_model: str | None = None
    cpu_count: Figure | None = None
    memory_total_mib: Figure | None = None
    booted_at: Moment | None = None
    simulated: bool = False


class HostLoad(Struct, frozen=True, kw_only=True, gc=False):
    cpu_percent: float | None = None
    memory_percent: float | None = None


class Interface(Struct, frozen=True, kw_only=True):
    """A physical network interface, for Wake-on-LAN. A simulated server has none."""

    name: str
    mac_address: str | None = None  # in lower case, with colons
    addresses: tuple[str, ...] = ()  # IPv4, each with its prefix length: 192.0.2.11/24


class MigProfile(Struct, frozen=True, kw_only=True):
    name: str  # such as 1g.5gb
    memory_mib: Figure
    slice_count: Annotated[int, Meta(ge=1, le=8)]  # memory slices
    starts: Annotated[tuple[Slices, ...], Meta(max_length=8)]  # the slices at which an instance can begin
    instance_count: Figure  # the most that one GPU holds
    compute_slices: Figure  # a GPU has one fewer of these than of memory slices, so they can run out first

    def __post_init__(self) -> None:
        if max(self.starts, default=0) + self.slice_count > 8:
            raise ValueError("a placement must lie within eight slices")


class DockerFacts(Struct, frozen=True, kw_only=True):
    version: str
    api_version: str
    live_restore: bool = False


class ContainerFacts(Struct, frozen=True, kw_only=True):
    """Any container on the engine, whoever made it."""

    id: str  # Docker's, in full
    name: str
    image: str  # as it was asked for
    image_id: str
    running: bool
    gpu_uuids: tuple[str, ...] = ()  # the GPUs that it can see, however it asked for them
    workload_id: str | None = None  # only where this agent's journal says that it made the container


class ImageFacts(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    tags: tuple[str, ...] = ()  # each `repository:tag`
    digests: tuple[str, ...] = ()  # each `repository@sha256:…`
    size_bytes: Figure | None = None  # with shared layers, so a sum overstates
    created_at: Moment | None = None
    saved: bool = False  # gpuyard saved or built it here, so it may exist nowhere else
    own: bool = False  # someone's own image, or one that is built on it or on the way to it
    cuda: CudaNeed | None = None
    last_used_at: Moment | None = None  # by any container, or a pull; None if not since the agent came
