"""One start of work in a cluster: all that its objects are made from, and the marks by which they are known."""

from typing import Any, Literal

from msgspec import Struct

from gpuyard.protocol.images import Login
from gpuyard.protocol.link import NetworkRules
from gpuyard.protocol.workloads import ContainerSpec

POOL_LABEL = "gpuyard.io/pool"  # the pool's id, which no other installation has
LAUNCH_LABEL = "gpuyard.io/launch"  # the name of the Job, or of a container's Pod
ATTEMPT_LABEL = "gpuyard.io/attempt"  # its first member's
RECORD_ANNOTATION = "gpuyard.io/record"  # encrypted, for a hub that is restored from a backup
RELEASED_ANNOTATION = "gpuyard.io/released"
GATE = "gpuyard.io/recorded"
MAIN = "main"
KEEPER = "outputs"  # the container that keeps those of a task with no claim until the hub has them
WHOLE_GPU = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"
_LEEWAY_S = 600


class Settings(Struct, frozen=True, kw_only=True):
    runtime_class: str | None = None
    storage_class: str | None = None
    priority_class: str | None = None
    home_gib: int = 20
    home_access: Literal["ReadWriteOnce", "ReadWriteMany"] = "ReadWriteOnce"
    node_selector: dict[str, str] = {}
    tolerations: tuple[str, ...] = ()  # keys of taints, beside nvidia.com/gpu
    helper_image: str = "busybox:1.37"
    schedule_limit_s: int = 300
    start_limit_s: int = 3600


def resource_for(mig_profile: str | None) -> str:
    return MIG_PREFIX + mig_profile.replace("+", ".") if mig_profile else WHOLE_GPU


class Launch(Struct, frozen=True, kw_only=True):
    pool_id: str
    namespace: str
    settings: Settings = Settings()
    name: str
    attempt_id: str
    workload_ids: tuple[str, ...]  # by rank
    spec: ContainerSpec  # of rank 0
    login: Login | None = None
    rules: NetworkRules = NetworkRules()
    reserved_cpus: float = 0
    reserved_memory_mib: int = 0
    record: str = ""
    planned_nodes: tuple[str, ...] = ()
    only_node: str | None = None
    avoided_nodes: tuple[str, ...] = ()
    products: tuple[str, ...] = ()  # as nodes' labels spell the models that were asked for

    @property
    def servers(self) -> int:
        return len(self.workload_ids)

    @property
    def gpus(self) -> int:
        return len(self.spec.gpu_uuids)

    @property
    def resource(self) -> str:
        return resource_for(self.spec.mig.profile if self.spec.mig else None)

    @property
    def labels(self) -> dict[str, str]:
        return {POOL_LABEL: self.pool_id, LAUNCH_LABEL: self.name, ATTEMPT_LABEL: self.attempt_id}

    @property
    def annotations(self) -> dict[str, str]:
        return {RECORD_ANNOTATION: self.record}

    @property
    def deadline_s(self) -> int | None:
        """For a hub that is away. A pod's deadline counts its pull, which a time limit does not."""
        limit_s = self.spec.time_limit_s
        return limit_s and limit_s + self.settings.start_limit_s + _LEEWAY_S

    def affinity(self) -> dict[str, Any] | None:
        """Kubernetes chooses the node. It is only kept from those that the work must not have."""

        def named(operator: str, node: str) -> dict[str, Any]:
            return {"key": "metadata.name", "operator": operator, "values": [node]}  # a field takes only one

        required: dict[str, Any] = {}
        if self.only_node or self.avoided_nodes:
            only = [named("In", self.only_node)] if self.only_node else []
            required["matchFields"] = only or [named("NotIn", node) for node in self.avoided_nodes]
        if self.products:
            key = f"{self.resource}.product"
            required["matchExpressions"] = [{"key": key, "operator": "In", "values": list(self.products)}]
        affinity: dict[str, Any] = {}
        if required:
            affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": [required]}
        if self.planned_nodes:
            affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [
                {"weight": 100, "preference": {"matchFields": [named("In", node)]}} for node in self.planned_nodes
            ]
        return affinity or None
