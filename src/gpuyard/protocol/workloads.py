"""What the hub wants of each workload, and what became of it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gpuyard.gpu.reading import Figure, Moment, Slices
from gpuyard.protocol.cuda import CudaNeed
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import Gang, Step
from gpuyard.protocol.load import Used
from gpuyard.protocol.mounts import HOMES_INSIDE, OWN_HOMES_INSIDE, HomePlace, SharedFolder
from gpuyard.protocol.results import CODE_ID, Left

# The container runtime obeys these, so a user who set them could claim GPUs that are not theirs.
RESERVED_ENV = frozenset(
    {"NVIDIA_VISIBLE_DEVICES", "NVIDIA_MIG_CONFIG_DEVICES", "NVIDIA_MIG_MONITOR_DEVICES", "NVIDIA_IMEX_CHANNELS"}
)


TIME_LIMIT, SWITCHED = "time-limit", "server-switched"

# The fields of a request that say how much GPU it gets. Whoever overrides one overrides them all.
PARTS_OF_A_GPU = ("gpu_share", "gpu_memory_mib", "mig_profile")
GPU_FIELDS = frozenset({"gpus", *PARTS_OF_A_GPU})
STOP_GRACE_S = 10
DEFAULT_SHM_MIB = 8192


class Owner(Struct, frozen=True, kw_only=True):
    username: str
    uid: Figure
    gid: Figure
    groups: tuple[Figure, ...] = ()


class MigPlacement(Struct, frozen=True, kw_only=True):
    profile: str
    slice_start: Slices
    slice_count: Annotated[int, Meta(ge=1, le=8)]


class App(Struct, frozen=True, kw_only=True):
    """The web app that a template starts, on the container's own loopback."""

    port: Annotated[int, Meta(ge=1, le=65535)]
    base_path: str  # where the gateway shows it; it begins and ends with a slash
    keep_prefix: bool  # whether the app itself answers under `base_path`, or under /
    kind: str | None = None  # "jupyter": its kernels tell whether it is busy


class GpuShare(Struct, frozen=True, kw_only=True):
    """A part of one GPU that no hardware fences off."""

    thousandths: Annotated[int, Meta(ge=1, le=1000)]
    memory_mib: Figure | None = None  # that part of its memory, where the GPU's size is known


class TaskRun(Struct, frozen=True, kw_only=True):
    """It starts once, and is removed when the hub has its log and outputs."""

    task_id: str
    attempt: Figure  # from 1
    code_id: Annotated[str, Meta(pattern=rf"^{CODE_ID}\Z")] | None = None
    log_cap_bytes: Annotated[int, Meta(ge=10**6)] = 50 * 10**6


class ContainerSpec(Struct, frozen=True, kw_only=True):
    """All that a hub can ask for. The agent composes Docker's request from it and passes nothing through.

    An older agent drops a field that it does not know: it runs the work without it, and the order that it gives a
    restored hub no longer fits its signature. So for a new field, here or in any type within, raise `link.VERSION`,
    and leave the field at its default for an agent whose Hello has a lower one. A signature omits defaults, so none
    may change.
    """

    name: str  # the user's own text
    owner: Owner
    image: str
    content_id: str | None = None  # where `image` is an own image that the hub lets the owner use
    command: tuple[str, ...] | None = None  # None: the image's own
    skip_entrypoint: bool = False  # the command is then not handed to the image's ENTRYPOINT
    app: App | None = None
    env: dict[str, str] = {}
    gpu_uuids: tuple[str, ...] = ()
    cpus: float | None = None
    memory_mib: Figure | None = None
    mig: MigPlacement | None = None  # on the one GPU in `gpu_uuids`: made before the start, and removed after the end
    share: GpuShare | None = None  # of the one GPU in `gpu_uuids`
    time_limit_s: Figure | None = None  # from its start; the agent stops it, with the code TIME_LIMIT
    task: TaskRun | None = None
    gang: Gang | None = None  # for a task on several servers
    home: HomePlace | None = None
    # Of a class's notebook, which others open: all that it gets of `home`. It also has a network of its own.
    class_folder: str | None = None
    folders: tuple[SharedFolder, ...] = ()
    root: bool = False  # it runs as root, not as its owner

    @property
    def home_inside(self) -> str:
        """Its $HOME."""
        return f"{HOMES_INSIDE if self.home else OWN_HOMES_INSIDE}/{self.owner.username}"

    @property
    def shm_bytes(self) -> int:
        return (self.memory_mib or 0) * 2**20 // 2 or DEFAULT_SHM_MIB * 2**20


class Order(Struct, frozen=True, kw_only=True):
    """The wanted state of one workload. An agent ignores a generation lower than one that it has seen."""

    workload_id: str
    generation: Figure  # rises with each start, stop and delete
    attempt_id: str  # new with each start; an attempt starts at most once
    want: Literal["running", "stopped", "removed"]
    spec: ContainerSpec
    # The container that the hub has heard of. An agent that has lost its journal makes no second one beside it.
    docker_id: str | None = None
    grace_s: Figure = STOP_GRACE_S  # between SIGTERM and SIGKILL
    # The agent only keeps these two, for a hub that is restored from a backup.
    project_id: str | None = None
    signature: str | None = None


class PullProgress(Struct, frozen=True, kw_only=True):
    done_bytes: Figure
    total_bytes: Figure | None  # grows as the registry names more layers


Phase = Literal["pulling", "starting", "running", "stopping", "exited", "failed", "removed"]
ENDED: frozenset[Phase] = frozenset({"exited", "failed", "removed"})


class WorkloadStatus(Struct, frozen=True, kw_only=True):
    """In the phases `exited`, `failed` and `removed` the attempt holds no GPU, and never will again.

    `exited`: it ended or was stopped, perhaps before it began (then `exit_code` is None).
    `failed`: it could not start, or its container vanished; `problem` says why.
    """

    workload_id: str
    generation: Figure  # the highest that the agent has seen
    attempt_id: str
    phase: Phase
    gpu_uuids: tuple[str, ...] = ()
    mig: MigPlacement | None = None
    mig_uuid: str | None = None
    share: GpuShare | None = None
    docker_id: str | None = None
    pull: PullProgress | None = None
    gang_step: Step | None = None  # the last that it has done
    cuda_need: CudaNeed | None = None  # of its image, where the driver is too old for that
    started_at: Moment | None = None
    ended_at: Moment | None = None
    exit_code: Figure | None = None
    used: Used | None = None  # once it has ended
    awaits_code: str | None = None  # of a task's run, as are the next two
    has_log: bool = False
    left: Left | None = None  # with its end, or soon after
    problem: Problem | None = None  # also with `exited` (out of memory), and where a stop or a removal is stuck
