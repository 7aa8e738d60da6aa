"""The conversation. The agent dials LINK_PATH with its credential as a bearer token, and says Hello.

The hub answers Welcome or Refused. The agent then sends a Checkup, Statuses and an Inventory, each again whenever it
changes, and a Report each second. The hub sends Orders once it has the first Statuses, and whenever they change.
Each message is whole, never a difference, so one that is lost or repeated does no harm.
"""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from gpuyard.gpu.reading import Figure, GpuReading, Moment
from gpuyard.gpu.topology import Neighbours
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.facts import (
    ContainerFacts,
    DockerFacts,
    HostFacts,
    HostLoad,
    ImageFacts,
    Interface,
    MigProfile,
    Problem,
)
from gpuyard.protocol.gangs import GangSupport
from gpuyard.protocol.health import Disk, Finding
from gpuyard.protocol.images import Login
from gpuyard.protocol.load import Activity
from gpuyard.protocol.mounts import Storage
from gpuyard.protocol.workloads import Order, WorkloadStatus

VERSION = 1
LINK_PATH = "/api/v1/agents/link"
WATCH_PATH = "/api/v1/pools/{id}/watchers"  # for an agent that only watches: Hello, and then only Reports
MAX_MESSAGE_BYTES = 8 * 1024 * 1024
REFUSED_EXIT_STATUS = 3  # of an agent that got a final Refused; whatever supervises it leaves it stopped
MAX_GPUS = 64
REPORT_INTERVAL_S = 1.0
SILENCE_LIMIT_S = 10.0


class Hello(Struct, frozen=True, kw_only=True, tag="hello"):
    protocol: int
    agent_version: str
    instance_id: str  # random for each run of the agent: it tells a reconnection from a clone
    ip_address: str | None  # the agent's end of this connection
    host: HostFacts
    allows_power: bool = False  # it will obey ShutDown
    interfaces: tuple[Interface, ...] = ()


class Report(Struct, frozen=True, kw_only=True, tag="report", gc=False):
    """Also the heartbeat, so after the first one it is sent on time even while the driver hangs."""

    at: Moment
    load: HostLoad
    gpus: Annotated[tuple[GpuReading, ...], Meta(max_length=MAX_GPUS)]
    gpu_problem: Problem | None = None  # nothing could be read; `gpus` then holds the known rows, not `ok`


class Inventory(Struct, frozen=True, kw_only=True, tag="inventory"):
    docker: DockerFacts | None
    docker_problem: Problem | None = None  # set where `docker` is None
    isolation_problem: Problem | None = None  # why owners' networks cannot be fenced off here
    containers: tuple[ContainerFacts, ...] = ()
    images: tuple[ImageFacts, ...] = ()
    awaited_builds: Annotated[tuple[str, ...], Meta(max_length=10_000)] = ()  # own images that work here waits for
    storage: Storage = Storage()
    gangs: GangSupport = GangSupport()
    topology: Annotated[dict[str, Neighbours], Meta(max_length=MAX_GPUS)] = {}  # by GPU UUID
    mig_profiles: dict[str, tuple[MigProfile, ...]] = {}  # by GPU UUID, wherever the driver gives them


class Checkup(Struct, frozen=True, kw_only=True, tag="checkup"):
    """It comes before the first Statuses, so that no work is placed on a full disk. The hub checks the clock."""

    findings: Annotated[tuple[Finding, ...], Meta(max_length=100)]
    disks: Annotated[tuple[Disk, ...], Meta(max_length=16)] = ()
    drills: tuple[Drill, ...] | None = None  # those under way; None where the server offers none


class Statuses(Struct, frozen=True, kw_only=True, tag="statuses"):
    """Every workload in the agent's journal. A removed one is listed for as long as the hub still orders it."""

    workloads: tuple[WorkloadStatus, ...]


class Activities(Struct, frozen=True, kw_only=True, tag="activities"):
    """Of the running workloads that are idle or have news."""

    workloads: tuple[Activity, ...]


class Reply(Struct, frozen=True, kw_only=True, tag="reply"):
    call_id: int
    result: Raw = Raw(b"null")
    problem: Problem | None = None


class Welcome(Struct, frozen=True, kw_only=True, tag="welcome"):
    server_id: str
    name: str


class Refused(Struct, frozen=True, kw_only=True, tag="refused"):
    """Possible at any time, and the last message of its connection."""

    problem: Problem
    final: bool = True  # the server was deleted, or this is a clone: the agent exits. Otherwise it tries again later


class Orders(Struct, frozen=True, kw_only=True, tag="orders"):
    """The orders that are running or not yet confirmed. Absence from this list orders nothing."""

    orders: tuple[Order, ...]
    share_grace_s: Figure | None = None  # how long work may exceed its share of GPU memory; None: it is only warned
    logins: dict[str, Login] = {}  # by workload id. Apart from the orders, since those are journalled
    paths: tuple[str, ...] = ()  # of shared folders and existing homes, for the agent to look for


class NetworkRules(Struct, frozen=True, kw_only=True, tag="network-rules"):
    """For containers, beside the agent's own. They come before the first Orders, and the agent remembers them."""

    reachable: tuple[str, ...] = ()  # IPv4 networks
    closed: tuple[str, ...] = ()  # the addresses of BMCs, which stay closed inside a reachable network


class Call(Struct, frozen=True, kw_only=True, tag="call"):
    call_id: int
    request: Raw  # a `calls.Request`, decoded apart so that an older agent can answer that it does not know it


FromAgent = Hello | Report | Inventory | Checkup | Statuses | Activities | Reply
FromHub = Welcome | Refused | NetworkRules | Orders | Call
