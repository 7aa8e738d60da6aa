"""A cluster's objects, with only the fields that are read. The rest is skipped as it is decoded."""

from datetime import datetime

from msgspec import Struct, field

from gpuyard.kube.launch import ATTEMPT_LABEL, GATE, KEEPER, LAUNCH_LABEL, MAIN, POOL_LABEL, RELEASED_ANNOTATION

Amounts = dict[str, str]


class Seen(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    pass


class Labels(Seen, frozen=True):
    pool: str | None = field(default=None, name=POOL_LABEL)
    launch: str | None = field(default=None, name=LAUNCH_LABEL)
    attempt: str | None = field(default=None, name=ATTEMPT_LABEL)


class Annotations(Seen, frozen=True):
    released: str | None = field(default=None, name=RELEASED_ANNOTATION)
    rank: str = field(default="0", name="batch.kubernetes.io/job-completion-index")


class Identity(Seen, frozen=True):
    name: str = ""
    uid: str = ""
    resource_version: str = ""


class Meta(Identity, frozen=True):
    namespace: str = ""
    labels: Labels = Labels()
    annotations: Annotations = Annotations()
    deletion_timestamp: datetime | None = None


class Condition(Seen, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


def condition_of(conditions: tuple[Condition, ...], kind: str, status: str = "True") -> Condition | None:
    return next((each for each in conditions if (each.type, each.status) == (kind, status)), None)


class Resources(Seen, frozen=True):
    requests: Amounts = {}  # the API server fills them in from the limits


class Container(Seen, frozen=True):
    resources: Resources = Resources()
    restart_policy: str | None = None


class Gate(Seen, frozen=True):
    name: str = ""


class PodSpec(Seen, frozen=True):
    node_name: str | None = None
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Amounts = {}
    scheduling_gates: tuple[Gate, ...] = ()


class Stage(Seen, frozen=True):
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    exit_code: int | None = None


class State(Seen, frozen=True):
    waiting: Stage | None = None
    running: Stage | None = None
    terminated: Stage | None = None


class ContainerStatus(Seen, frozen=True):
    name: str = ""
    state: State = State()
    container_id: str | None = field(default=None, name="containerID")


class PodStatus(Seen, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Seen, frozen=True):
    metadata: Meta = Meta()
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def rank(self) -> int:
        rank = self.metadata.annotations.rank
        return int(rank) if rank.isascii() and rank.isdigit() and len(rank) < 9 else 0

    @property
    def main(self) -> ContainerStatus:
        return next((each for each in self.status.container_statuses if each.name == MAIN), ContainerStatus())

    @property
    def keeper(self) -> ContainerStatus | None:
        """For as long as it has the outputs."""
        keeper = next((each for each in self.status.container_statuses if each.name == KEEPER), None)
        return None if keeper is None or keeper.state.terminated or self.is_finished or self.is_deleted else keeper

    @property
    def is_finished(self) -> bool:
        """Its node then counts it no longer."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_deleted(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_released(self) -> bool:
        return all(gate.name != GATE for gate in self.spec.scheduling_gates)


class JobSpec(Seen, frozen=True):
    suspend: bool = False


class JobStatus(Seen, frozen=True):
    conditions: tuple[Condition, ...] = ()
    failed: int = 0
    completed_indexes: str = ""  # such as 0,2-4
    completion_time: datetime | None = None


class Job(Seen, frozen=True):
    metadata: Meta = Meta()
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def is_released(self) -> bool:
        return self.metadata.annotations.released is not None


class Taint(Seen, frozen=True):
    key: str = ""
    effect: str = ""


class NodeSpec(Seen, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Address(Seen, frozen=True):
    type: str = ""
    address: str = ""


class NodeInfo(Seen, frozen=True):
    os_image: str = ""
    kernel_version: str = ""
    architecture: str = ""


class NodeStatus(Seen, frozen=True):
    capacity: Amounts = {}
    allocatable: Amounts = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[Address, ...] = ()
    node_info: NodeInfo = NodeInfo()


class NodeMeta(Identity, frozen=True):
    labels: dict[str, str] = {}


class Node(Seen, frozen=True):
    metadata: NodeMeta = NodeMeta()
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class QuotaSpec(Seen, frozen=True):
    hard: Amounts = {}
    scopes: tuple[str, ...] = ()
    scope_selector: dict[str, object] | None = None


class Quota(Seen, frozen=True):
    metadata: Identity = Identity()
    spec: QuotaSpec = QuotaSpec()


class Event(Seen, frozen=True):
    metadata: Identity = Identity()
    involved_object: Identity = Identity()
    reason: str = ""
    message: str = ""
