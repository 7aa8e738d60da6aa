"""What a pool knows of its cluster: the nodes, what each pod takes of them, and its own Jobs and Pods."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from gpuyard.kube.api import Api, path_of, sentence
from gpuyard.kube.launch import LAUNCH_LABEL, POOL_LABEL, Settings
from gpuyard.kube.mirror import Mirror
from gpuyard.kube.nodes import Machine, Use, gpu_limit_of, machine_of, use_of
from gpuyard.kube.seen import Event, Job, Node, Pod, Quota
from gpuyard.shared.race import race


class Tenant(NamedTuple):
    uid: str
    use: Use | None
    pod: Pod | None  # only of the pool's own
    containers: tuple[tuple[str, str], ...] = ()  # of someone else's pod with GPUs: each one's id, and namespace/pod


class Follower(Protocol):
    def node_changed(self, name: str) -> None: ...
    def launch_changed(self, name: str) -> None: ...
    def pod_changed(self, pod: Pod, is_gone: bool) -> None: ...


class Cluster:
    """Its lists are watched apart, so one can be ahead of another. Absence from one is no proof."""

    def __init__(self, api: Api, pool_id: str, namespace: str, settings: Settings, follower: Follower) -> None:
        self.machines: dict[str, Machine] = {}
        self.tenants: dict[str, dict[str, Tenant]] = {}  # by node, then by UID
        self.jobs: dict[str, Job] = {}
        self.pods: dict[str, dict[str, Pod]] = {}  # by launch, then by UID
        self._warnings: dict[str, Event] = {}  # the latest, by the UID that it is about
        self._gpu_limits: list[int] = []  # of the namespace's quotas
        self._pool_id, self._namespace, self._follower = pool_id, namespace, follower

        def machine(node: Node) -> Machine:
            return machine_of(node, settings)

        own = f"{POOL_LABEL}={pool_id},{LAUNCH_LABEL}"
        jobs, events = path_of("jobs", namespace), path_of("events", namespace)
        self._mirrors: list[Mirror[Any]] = [
            Mirror(api, path_of("nodes"), Node, machine, self._follow_node),
            Mirror(api, path_of("pods"), Pod, self._tenant, self._follow_pod),
            Mirror(api, jobs, Job, lambda job: job, self._follow_job, labelSelector=own),
            Mirror(api, events, Event, lambda event: event, self._follow_event, fieldSelector="type=Warning"),
            Mirror(api, path_of("resourcequotas", namespace), Quota, gpu_limit_of, self._follow_quota),
        ]

    async def watch(self, on_health: Callable[[], None]) -> None:
        await race(*(mirror.run(on_health) for mirror in self._mirrors))

    @property
    def problem(self) -> str | None:
        return next((mirror.problem for mirror in self._mirrors if mirror.problem), None)

    @property
    def is_current(self) -> bool:
        return all(mirror.is_listed and not mirror.problem for mirror in self._mirrors)

    @property
    def gpu_limit(self) -> int | None:
        return min(self._gpu_limits, default=None)

    def warning_about(self, uid: str) -> str | None:
        """Only an event tells why a Job makes no pod, or why a pod's volume does not mount."""
        event = self._warnings.get(uid)
        return sentence(event.message) if event else None

    def _tenant(self, pod: Pod) -> Tenant | None:
        meta, use = pod.metadata, use_of(pod)
        is_own = (meta.labels.pool, meta.namespace) == (self._pool_id, self._namespace) and meta.labels.launch
        statuses = pod.status.container_statuses if use and use.gpus and not is_own else ()
        ids = (each.container_id.rpartition("/")[2] for each in statuses if each.container_id)
        containers = tuple((id_, f"{meta.namespace}/{meta.name}") for id_ in ids)
        return Tenant(meta.uid, use, pod if is_own else None, containers) if use or is_own else None

    def _follow_node(self, old: Machine | None, new: Machine | None) -> None:
        if old:
            self.machines.pop(old.name, None)
        if new:
            self.machines[new.name] = new
        for name in {each.name for each in (old, new) if each}:
            self._follower.node_changed(name)
            for tenant in self.tenants.get(name, {}).values():
                if tenant.pod:
                    self._follower.launch_changed(_launch(tenant.pod))

    def _follow_pod(self, old: Tenant | None, new: Tenant | None) -> None:
        if old and old.use:
            _drop(self.tenants, old.use.node, old.uid)
            self._follower.node_changed(old.use.node)
        if old and old.pod:
            _drop(self.pods, _launch(old.pod), old.uid)
            if not (new and new.pod):
                self._follower.pod_changed(old.pod, is_gone=True)
        if new and new.use:
            self.tenants.setdefault(new.use.node, {})[new.uid] = new
            self._follower.node_changed(new.use.node)
        if new and new.pod:
            self.pods.setdefault(_launch(new.pod), {})[new.uid] = new.pod
            self._follower.pod_changed(new.pod, is_gone=False)

    def _follow_job(self, old: Job | None, new: Job | None) -> None:
        if old:
            self.jobs.pop(old.metadata.name, None)
        if new:
            self.jobs[new.metadata.name] = new
        for name in {each.metadata.name for each in (old, new) if each}:
            self._follower.launch_changed(name)

    def _follow_quota(self, old: int | None, new: int | None) -> None:
        if old is not None:
            self._gpu_limits.remove(old)
        if new is not None:
            self._gpu_limits.append(new)
        for name in self.machines:
            self._follower.node_changed(name)

    def _follow_event(self, old: Event | None, new: Event | None) -> None:
        if old and self._warnings.get(old.involved_object.uid) == old:
            del self._warnings[old.involved_object.uid]
        if new and new.reason != "FailedScheduling":  # the pod itself says that, and only while it is so
            self._warnings[new.involved_object.uid] = new
            name = new.involved_object.name
            for launch in (name.rsplit("-", cuts)[0] for cuts in range(3)):  # a Job's pod adds an index and a suffix
                if launch in self.jobs or launch in self.pods:
                    self._follower.launch_changed(launch)


def _launch(pod: Pod) -> str:
    return pod.metadata.labels.launch or ""


def _drop(index: dict[str, dict[str, Any]], key: str, uid: str) -> None:
    del index[key][uid]
    if not index[key]:
        del index[key]
