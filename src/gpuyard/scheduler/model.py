"""What the scheduler is given, and what it answers. A moment is in seconds since the epoch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gpuyard.protocol.workloads import MigPlacement
from gpuyard.scheduler.slices import Slices

WHOLE = 1000  # thousandths in one GPU
BOOKINGS_AHEAD_S = 28 * 86400
AGENTS, AGENTS_NAME = "agents", "Agents"  # the pool of the servers that have one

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
    withdrawn: bool = False  # it takes no more work once its present work ends: cordoned, say, or unhealthy
    nvlink_group: str | None = None  # GPUs of one server with the same label are joined
    pcie_root: str | None = None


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
    images_unknown: bool = False  # it has been away since the hub started, and may have any
    closed: str | None = None  # why it takes no work, worded to follow its name: "is offline"
    cuda: tuple[int, int] | None = None  # the newest that its driver supports; unknown excludes nothing
    driver: str | None = None  # its version, for reasons
    driver_branch: str | None = None
    home_root: str | None = None  # the id of the shared root that holds its homes; None for a local disk
    folders: frozenset[str] = frozenset()  # the shared folders that it offers
    takes_gangs: bool = True
    pool_id: str = AGENTS
    pool_rank: int = 0  # work that names no pool takes the lowest that has room
    pool_limit: int | None = None  # how many whole GPUs all of its pool may hold at once
    leaving: "Place | None" = None  # what work that has ended still holds


@dataclass(frozen=True, slots=True)
class Booking:
    """One occurrence. From `start` until `end` its GPUs are for one user's work, or for the work in one project."""

    id: str
    name: str
    gpus: tuple[tuple[str, str], ...]  # server id and UUID
    start: float
    end: float
    owner: str | None = None
    project: str | None = None
    only_containers: bool = False  # the project's tasks are then like anyone else's
    contested: bool = False  # it is a member's and others wait, so it is no way for long work to pass them


class OwnNeed(NamedTuple):
    """What one server has said that an image needs. It holds there, in place of the request's own two fields."""

    server_id: str
    cuda: tuple[int, int]
    driver_branches: frozenset[str]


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
    own_needs: tuple[OwnNeed, ...] = ()
    local_image: str | None = None  # its image, where that cannot be pulled
    home_server_id: str | None = None  # the owner's home is on this server's own disk
    home_root: str | None = None  # the owner's home is on this shared root
    folders: frozenset[str] = frozenset()
    pool_id: str | None = None
    servers: int = 1  # above 1 it is a gang, and each member gets what the request asks for
    owner: str = ""
    project: str | None = None
    priority: int = 0  # higher goes first among its owner's work
    urgency: int = 0  # higher goes before everyone's work, so only an admin may raise it
    sweep_id: str | None = None
    max_running: int | None = None  # how many of its sweep may run at once
    container: bool = False
    preemptible: bool = False
    queued_at: float | None = None
    time_limit_s: float | None = None
    expected_s: float | None = None  # for estimates alone


# From a server's id to the GPUs there that a request must not take, by index, each with the booking that bars it.
Barred = Callable[[str], Mapping[int, Booking | None]]


class Part(NamedTuple):
    """What a request asks of one server's GPUs."""

    gpus: int
    gpu_models: tuple[str, ...] = ()
    mig_profile: str | None = None
    gpu_share: float | None = None
    gpu_memory_mib: int | None = None
    most_thousandths: int = WHOLE  # of each GPU; less where a quota has less left
    barred: Barred | None = None


class Shape(NamedTuple):
    """What a request asks of one server."""

    part: Part
    millicpus: int
    memory_mib: int


Mix = tuple[tuple[Shape, int], ...]  # shapes, and how often each was asked for


@dataclass(frozen=True, slots=True)
class Place:
    """What running work holds on one server."""

    server_id: str
    gpu_uuids: tuple[str, ...] = ()
    thousandths: int = WHOLE  # of each GPU, as its Start said
    mig: MigPlacement | None = None
    reserved_cpus: float = 0
    reserved_memory_mib: int = 0


@dataclass(frozen=True, slots=True)
class Running:
    """Work that holds room, from its placement until the room is free. The servers' figures include it already."""

    id: str
    places: tuple[Place, ...]
    owner: str = ""
    project: str | None = None
    sweep_id: str | None = None
    container: bool = False  # it ends only when someone stops it
    preemptible: bool = False
    on_loan: bool = False  # as its Start said
    started_at: float = 0
    ends_by: float | None = None  # from its time limit, or the end of its grace period
    expected_end: float | None = None
    stopping: bool = False  # it has been told to stop, for whatever cause
    stopped_for: str | None = None  # the request that it was preempted for


@dataclass(frozen=True, slots=True)
class Policy:
    user_quotas: Mapping[str, int] = field(default_factory=dict)  # thousandths at once; no entry, no quota
    project_quotas: Mapping[str, int] = field(default_factory=dict)
    half_life_s: float = 3 * 86400
    grace_s: float = 60  # between the signal to preempted work and its end
    patience_s: float = 6 * 3600  # after this, a large request is no longer passed by its owner's small ones
    forecast_depth: int = 200  # how many waiting requests are played forward; with 0, a pass makes no estimates
    start_and_stop_s: float = 0  # how much longer than its time limit work can hold its room
    pull_s: float = 0  # what is allowed for a pull ahead of a booking; with 0, a pull takes no time at all

    @property
    def notice_s(self) -> float:
        """From the decision to preempt work until its room is free."""
        return self.grace_s + self.start_and_stop_s


@dataclass(frozen=True, slots=True)
class Context:
    """All that a pass knows beside the fleet and the queue."""

    now: float = 0
    running: Sequence[Running] = ()
    policy: Policy = field(default_factory=Policy)
    usage: Mapping[str, float] = field(default_factory=dict)  # by owner, as of now: see fairness.use_after
    mix: Mix = ()  # see worth.learn
    bookings: Sequence[Booking] = ()  # those that begin within BOOKINGS_AHEAD_S


@dataclass(frozen=True, slots=True)
class Start:
    server_id: str
    gpu_uuids: tuple[str, ...]
    cpus: float | None  # the limits; None where the server's size is unknown
    memory_mib: int | None
    mig: MigPlacement | None = None
    thousandths: int = WHOLE  # of each GPU; for a MIG instance, its part of the memory slices
    on_loan: bool = False  # in room that is held for other work, which may preempt it
    others: tuple["Start", ...] = ()  # the further members of a gang
    leaves_at: float | None = None  # when someone else's booking will stop it

    @property
    def members(self) -> tuple["Start", ...]:
        return (self, *self.others)


@dataclass(frozen=True, slots=True)
class Wait:
    code: str
    reason: str
    never: bool = False  # no server of this fleet could hold it, even when empty, or it exceeds a whole quota
    elsewhere_server_id: str | None = None  # where it would start now, were the owner's home there
    booked_from: float | None = None  # it would start now, if it ended by then


@dataclass(frozen=True, slots=True)
class Estimate:
    at: float | None
    unknown: str | None = None  # why `at` is None, in a sentence


@dataclass(frozen=True, slots=True)
class Preemption:
    for_request_id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Hold:
    server_ids: tuple[str, ...]
    until: float | None  # the latest start that time limits promise


@dataclass(frozen=True, slots=True)
class Slot:
    """Where and when waiting work is likely to run. A gang has one for each member."""

    request_id: str
    server_id: str
    gpu_uuids: tuple[str, ...]
    thousandths: int
    start: float
    end: float | None


@dataclass(frozen=True, slots=True)
class Plan:
    starts: dict[str, Start] = field(default_factory=dict)
    waits: dict[str, Wait] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)  # of all that waits, in the order of their turns
    preemptions: dict[str, Preemption] = field(default_factory=dict)  # by the id of the work to stop
    holds: dict[str, Hold] = field(default_factory=dict)  # by the id of the request that room is kept for
    forecast: list[Slot] = field(default_factory=list)
    kept: set[tuple[str, str]] = field(default_factory=set)  # server id and UUID of the GPUs that wait for a request
    pulls: dict[tuple[str, str], str] = field(default_factory=dict)  # by server id and image, a request that it lets in
    moments: list[float] = field(default_factory=list)  # when the plan can change although nothing else has
