"""What the scheduler is given, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from gpuyard.protocol.workloads import MigPlacement
from gpuyard.scheduler.slices import Slices

WHOLE = 1000  # thousandths in one GPU

# `shared`: in service and partly held by shares, so it takes only more shares. `mig`: in service, for MIG instances
# only. `outside`: unallocated, but in use by work that gpuyard did not start.
Availability = Literal["free", "allocated", "shared", "mig", "outside", "cordoned", "unavailable"]


@dataclass(frozen=True, slots=True)
class Gpu:
    uuid: str
    model: str | None
    availability: Availability
    visible_to_others: bool = False  # a container that was started by hand could begin to use it
    slices: Slices | None = None  # None: it cannot do MIG
    memory_mib: int | None = None
    allocated: int = 0  # thousandths held by shares


@dataclass(frozen=True, slots=True)
class Server:
    id: str
    name: str
    gpus: tuple[Gpu, ...]
    cpus: int | None
    memory_mib: int | None
    reserved_cpus: float = 0
    reserved_memory_mib: int = 0
    workload_count: int = 0
    images: frozenset[str] = frozenset()
    closed: str | None = None  # why it takes no work, worded to follow its name: "is offline"
    cuda: tuple[int, int] | None = None  # the newest that its driver supports; unknown excludes nothing
    driver: str | None = None  # its version, for reasons
    driver_branch: str | None = None
    home_root: str | None = None  # the id of the shared root that holds its homes; None for a local disk
    folders: frozenset[str] = frozenset()  # the shared folders that it offers


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    image: str
    gpus: int
    gpu_models: tuple[str, ...] = ()
    mig_profile: str | None = None  # then `gpus` is 1
    cpus: float | None = None  # a stated amount is reserved; None gets a fair part as a limit, and reserves nothing
    memory_mib: int | None = None
    server_id: str | None = None
    previous_gpu_uuids: tuple[str, ...] = ()
    gpu_share: float | None = None  # a part of one GPU, between 0 and 1; then `gpus` is 1
    gpu_memory_mib: int | None = None  # the same, as an amount of the GPU's memory
    cuda: tuple[int, int] | None = None  # the least that the image needs
    driver_branches: frozenset[str] = frozenset()  # older ones that the image accepts all the same
    home_server_id: str | None = None  # the owner's home is on this server's own disk
    home_root: str | None = None  # the owner's home is on this shared root
    folders: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Start:
    server_id: str
    gpu_uuids: tuple[str, ...]
    cpus: float | None  # the limits; None where the server's size is unknown
    memory_mib: int | None
    mig: MigPlacement | None = None
    thousandths: int = WHOLE  # of each GPU; for a MIG instance, its part of the memory slices


@dataclass(frozen=True, slots=True)
class Wait:
    code: str
    reason: str
    never: bool = False  # no server of this fleet could hold it, even when empty
    elsewhere_server_id: str | None = None  # where it would start now, were the owner's home there


@dataclass(frozen=True, slots=True)
class Plan:
    starts: dict[str, Start] = field(default_factory=dict)
    waits: dict[str, Wait] = field(default_factory=dict)
