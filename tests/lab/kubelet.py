"""Stands in for the kubelets, at their edge: it writes the statuses that they would, and runs nothing."""

import base64
import contextlib
import json
import re
import socket
import threading
from datetime import UTC, datetime

import httpx

from tests.lab.control_plane import Refused, path_of

_ENDED = ("Succeeded", "Failed")
_NEVER_RAN = {
    "exitCode": 137,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
}
LOW_ON_MEMORY = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 51200Ki. "
NO_HEALTHY_GPU = (
    "Allocate failed due to no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu, "
    "which is unexpected"
)


class Kubelet:
    """Each method takes a pod or its name, and `container` names one other than the first.

    By itself it binds volume claims, calls `on_bound(pod)` once for each pod that is placed and has its Secrets, and
    `on_deleted(pod)` for each that is being deleted. Set either to None to play that part by hand.
    """

    def __init__(self, cluster):
        self.cluster, self.plane = cluster, cluster.plane
        self.on_bound, self.on_deleted = self.run, self.confirm_deletion
        self.started = []  # each pod whose first container was started, as it was then
        self._greeted, self._lock, self._over, self._errors = set(), threading.RLock(), threading.Event(), []

    def __enter__(self):
        self._closed = socket.socket()  # the API server dials a node for logs, and must reach nobody else's port
        self._closed.bind(("127.0.0.1", 0))
        watches = {"pods": self._see_pod, "secrets": self._see_secret, "persistentvolumeclaims": self._provide}
        for watch in watches.items():
            threading.Thread(target=self._watch, args=watch, daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._lock:
            self._over.set()
        self._closed.close()
        if self._errors:
            raise self._errors[0]

    def add_node(self, name, gpus=4, model="NVIDIA-A100-SXM4-80GB", *, labels=None, taints=(), port=None, **amounts):
        """With the labels of NVIDIA's feature discovery, unless `model` is None. `amounts` adds to its capacity."""
        capacity = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110"}
        capacity |= ({"nvidia.com/gpu": str(gpus)} if gpus else {}) | amounts
        found = {"gpu.present": "true", "gpu.product": model, "gpu.count": str(gpus), "gpu.memory": "81920"}
        known = {f"nvidia.com/{key}": value for key, value in found.items() if model and gpus}
        known |= {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        status = {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [_node_condition(ready=True)],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],  # the API server dials it
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port or self._closed.getsockname()[1]}},
            "nodeInfo": {"kubeletVersion": "v1.34.3", "osImage": "Ubuntu 24.04.3 LTS", "architecture": "amd64"},
        }
        metadata = {"name": name, "labels": known | (labels or {})}
        return self.plane.create({"kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status})

    def set_ready(self, name, ready):
        """What the node controller makes of a kubelet that falls silent, or is back."""
        self.cluster.patch("nodes", f"{name}/status", {"status": {"conditions": [_node_condition(ready)]}})
        key = "node.kubernetes.io/unreachable"
        taints = [each for each in self.cluster.get("nodes", name)["spec"].get("taints", []) if each["key"] != key]
        taints += [] if ready else [{"key": key, "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        self.cluster.patch("nodes", name, {"spec": {"taints": taints}})

    def wait(self, pod, reason="ContainerCreating", message=None, container=None):
        """The next container to start waits. While an image is pulled, the reason is still ContainerCreating."""
        with self._changing(pod) as (pod, states):
            states[container or _next_to_start(pod, states)] = {"waiting": {"reason": reason, "message": message}}

    def fail_pull(self, pod, back_off=False, cause="not found"):
        """A kubelet goes back and forth between these two for ever."""
        image = self._fresh(pod)["spec"]["containers"][0]["image"]
        said = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}": {cause}'
        if back_off:
            self.wait(pod, "ImagePullBackOff", f'Back-off pulling image "{image}": ErrImagePull: {said}')
        else:
            self.wait(pod, "ErrImagePull", said)

    def initialize(self, pod):
        """The next init container runs, and the rest wait for it."""
        with self._changing(pod) as (pod, states):
            states[_next_to_start(pod, states)] = _running()

    def run(self, pod):
        """Its init containers have succeeded, apart from sidecars, and all else runs."""
        with self._changing(pod) as (pod, states):
            if "waiting" in states[_first(pod)]:
                self.started.append(pod)
            for each in pod["spec"].get("initContainers", []):
                states[each["name"]] = _running() if _is_sidecar(each) else _ended(states[each["name"]], 0)
            states |= {each["name"]: _running() for each in pod["spec"]["containers"]}

    def end(self, pod, code=0, reason=None, message=None, container=None):
        with self._changing(pod) as (pod, states):
            name = container or _first(pod)
            states[name] = _ended(states[name], code, reason, message)

    def run_out_of_memory(self, pod):
        self.end(pod, 137, "OOMKilled")

    def fail_to_start(self, pod, program="nonesuch"):
        said = f'unable to start container process: exec: "{program}": executable file not found in $PATH: unknown'
        self.end(pod, 128, "StartError", f"failed to create containerd task: OCI runtime create failed: {said}")

    def evict(self, pod, message=LOW_ON_MEMORY):
        """For want of memory or disk on its node. The pod stays, as failed."""
        disruption = _condition("DisruptionTarget", True, "TerminationByKubelet", message)
        self._kill(pod, 137, phase="Failed", reason="Evicted", message=message, conditions=[disruption])

    def pass_deadline(self, pod):
        message = "Pod was active on the node longer than the specified deadline"
        self._kill(pod, 143, phase="Failed", reason="DeadlineExceeded", message=message)

    def reject(self, pod, reason="UnexpectedAdmissionError", message=NO_HEALTHY_GPU):
        """The node turns down a pod that the scheduler gave it. No container has a status."""
        status = {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {message}", "startTime": _now()}
        self.cluster.patch("pods", f"{_name(pod)}/status", {"status": status | {"conditions": None}})

    def confirm_deletion(self, pod, code=143):
        """What still runs ends with `code`, and the pod goes."""
        with self._lock:
            pod = self._fresh(pod)
            if pod["status"]["phase"] not in _ENDED:
                self._kill(pod, code)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            with _unless_gone():
                self.plane.call("DELETE", path_of("pods", self.cluster.namespace, _name(pod)), options)

    def environment(self, pod, container=None):
        """The variables that the container would get, apart from its image's."""
        pod, values = self._fresh(pod), {}
        container = _container(pod, container)
        for source in container.get("envFrom", []):
            values |= self._secret(source["secretRef"]["name"])
        for each in container.get("env", []):
            source = each.get("valueFrom", {})
            if secret := source.get("secretKeyRef"):
                values[each["name"]] = self._secret(secret["name"])[secret["key"]]
            elif field := source.get("fieldRef"):
                part, key, entry = re.fullmatch(r"(\w+)\.(\w+)(?:\['(.*)'\])?", field["fieldPath"]).groups()
                values[each["name"]] = pod[part][key].get(entry, "") if entry else pod[part][key]
            else:
                values[each["name"]] = _expand(each.get("value", ""), values)
        return values

    def command(self, pod, container=None):
        """Its `command` and `args`, with $(NAME) filled in."""
        values, container = self.environment(pod, container), _container(self._fresh(pod), container)
        return [_expand(word, values) for word in container.get("command", []) + container.get("args", [])]

    def _secret(self, name):
        data = self.cluster.get("secrets", name).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _kill(self, pod, code, **status):
        with self._changing(pod, **status) as (pod, states):
            for name, state in states.items():
                states[name] = {"terminated": _NEVER_RAN} if "waiting" in state else _ended(state, code)

    def _fresh(self, pod):
        return self.plane.call("GET", path_of("pods", self.cluster.namespace, _name(pod)))

    @contextlib.contextmanager
    def _changing(self, pod, **status):
        """The block changes the containers' states, from which all else follows."""
        with self._lock:
            pod = self._fresh(pod)
            assert pod["spec"].get("nodeName"), f"{_name(pod)} is on no node"
            inits, old = pod["spec"].get("initContainers", []), pod["status"]
            waiting = {"waiting": {"reason": "PodInitializing" if inits else "ContainerCreating"}}
            states = {each["name"]: waiting for each in inits + pod["spec"]["containers"]}
            for each in old.get("initContainerStatuses", []) + old.get("containerStatuses", []):
                states[each["name"]] = each["state"]
            yield pod, states
            if old["phase"] not in _ENDED:
                self.cluster.patch("pods", f"{_name(pod)}/status", {"status": _status(pod, states, status)})

    def _watch(self, resource, see):
        path = path_of(resource, self.cluster.namespace)
        with self.plane.client(self.plane.token) as api:
            while not self._over.is_set():
                with (
                    contextlib.suppress(httpx.TransportError),  # the API server is down
                    api.stream("GET", path, params={"watch": "true", "timeoutSeconds": 30}) as answer,
                ):
                    for event in map(json.loads, answer.iter_lines()):
                        if event.get("type") in ("ADDED", "MODIFIED"):
                            self._handle(see, event["object"])
                self._over.wait(0.2)

    def _handle(self, see, thing):
        with self._lock:
            try:
                with _unless_gone():
                    self._over.is_set() or see(thing)
            except httpx.TransportError:
                raise
            except Exception as error:
                self._errors.append(error)

    def _see_secret(self, _):
        for pod in self.cluster.list("pods", fieldSelector="status.phase=Pending"):
            with _unless_gone():
                self._see_pod(pod)

    def _see_pod(self, pod):
        metadata = pod["metadata"]
        if not pod["spec"].get("nodeName"):
            return
        if metadata.get("deletionTimestamp"):
            if self.on_deleted and (metadata["deletionGracePeriodSeconds"] or pod["status"]["phase"] not in _ENDED):
                self.on_deleted(pod)
        elif self.on_bound and metadata["uid"] not in self._greeted and pod["status"]["phase"] == "Pending":
            if missing := [name for name in _secrets_of(pod) if not self.cluster.get("secrets", name)]:
                self.wait(pod, "CreateContainerConfigError", f'secret "{missing[0]}" not found')
            else:
                self.on_bound(pod)
                self._greeted.add(metadata["uid"])

    def _provide(self, claim):
        """A storage driver's part."""
        metadata, spec = claim["metadata"], claim["spec"]
        if not spec.get("volumeName") and not self.cluster.get("persistentvolumes", name := f"pvc-{metadata['uid']}"):
            volume = {key: spec.get(key) for key in ("accessModes", "storageClassName")}
            volume |= {"capacity": spec["resources"]["requests"], "csi": {"driver": "lab", "volumeHandle": name}}
            volume["claimRef"] = {key: metadata[key] for key in ("namespace", "name", "uid")}
            self.plane.create({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume})


def _status(pod, states, given):
    inits, mains = pod["spec"].get("initContainers", []), pod["spec"]["containers"]
    phase = given.get("phase") or _phase(pod, states)
    if phase in _ENDED:
        states |= {name: _ended(state, 143) for name, state in states.items() if "running" in state}
    unready = [each["name"] for each in mains if "running" not in states[each["name"]]]
    why = {"Succeeded": ["PodCompleted"], "Failed": ["PodFailed"]}.get(phase, [])
    if unready and not why:
        why = ["ContainersNotReady", f"containers with unready status: [{' '.join(unready)}]"]
    initialized = all(_is_through(each, states[each["name"]]) for each in inits)
    conditions = [
        _condition("PodReadyToStartContainers", phase not in _ENDED),
        _condition("Initialized", initialized, *([] if initialized else ["ContainersNotInitialized"])),
        *(_condition(kind, not unready, *why) for kind in ("Ready", "ContainersReady")),
        *given.get("conditions", []),
    ]
    old = {each["type"]: each for each in pod["status"].get("conditions", [])}
    for each in conditions:
        if old.get(each["type"], {}).get("status") == each["status"]:
            each["lastTransitionTime"] = old[each["type"]]["lastTransitionTime"]
    return given | {
        "phase": phase,
        "conditions": list((old | {each["type"]: each for each in conditions}).values()),
        "startTime": pod["status"].get("startTime", _now()),
        "hostIP": "127.0.0.1",
        "podIP": "127.0.0.1",
        "initContainerStatuses": [_container_status(pod, each, states[each["name"]]) for each in inits] or None,
        "containerStatuses": sorted(
            (_container_status(pod, each, states[each["name"]]) for each in mains), key=lambda each: each["name"]
        ),
    }


def _phase(pod, states):
    """Of a pod that never restarts."""
    inits = [states[each["name"]] for each in pod["spec"].get("initContainers", []) if not _is_sidecar(each)]
    mains = [states[each["name"]] for each in pod["spec"]["containers"]]
    if any(state.get("terminated", {}).get("exitCode") for state in inits):
        return "Failed"
    if any("waiting" in state for state in mains):
        return "Pending"
    if any("running" in state for state in mains):
        return "Running"
    return "Failed" if any(state["terminated"]["exitCode"] for state in mains) else "Succeeded"


def _container_status(pod, container, state):
    is_running, existed = "running" in state, any("startedAt" in detail for detail in state.values())
    own_id = f"{pod['metadata']['uid'].replace('-', '')}{container['name'].encode().hex():0>32.32}"
    return {
        "name": container["name"],
        "state": state,
        "ready": is_running,
        "started": is_running,
        "restartCount": 0,
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{'0' * 64}" if existed else "",
        "containerID": f"containerd://{own_id}" if existed else None,
    }


def _running():
    return {"running": {"startedAt": _now()}}


def _ended(state, code, reason=None, message=None):
    if "terminated" in state:
        return state
    began = "1970-01-01T00:00:00Z" if reason == "StartError" else state.get("running", {}).get("startedAt", _now())
    reason = reason or ("Error" if code else "Completed")
    times = {"startedAt": began, "finishedAt": _now()}
    return {"terminated": {"exitCode": code, "reason": reason, "message": message, **times}}


def _is_sidecar(container):
    return container.get("restartPolicy") == "Always"


def _is_through(init, state):
    return "waiting" not in state if _is_sidecar(init) else state.get("terminated", {}).get("exitCode") == 0


def _next_to_start(pod, states):
    inits = pod["spec"].get("initContainers", [])
    return next((each["name"] for each in inits if not _is_through(each, states[each["name"]])), _first(pod))


def _first(pod):
    return pod["spec"]["containers"][0]["name"]


def _container(pod, name):
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return next(each for each in containers if name in (None, each["name"]))


def _secrets_of(pod):
    container = _container(pod, None)
    sources = [each.get("secretRef") for each in container.get("envFrom", [])]
    sources += [each.get("valueFrom", {}).get("secretKeyRef") for each in container.get("env", [])]
    return sorted({source["name"] for source in sources if source and not source.get("optional")})


def _expand(text, values):
    """$$ is a dollar, and $(NAME) is a variable where there is one."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda found: values.get(found[1], found[0]) if found[1] is not None else "$", text
    )


def _condition(kind, holds, reason=None, message=None):
    return {"type": kind, "status": str(holds), "reason": reason, "message": message, "lastTransitionTime": _now()}


def _node_condition(ready):
    if ready:
        return _condition("Ready", True, "KubeletReady", "kubelet is posting ready status")
    return _condition("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")


@contextlib.contextmanager
def _unless_gone():
    try:
        yield
    except Refused as refusal:
        if refusal.status not in (404, 409):
            raise


def _name(pod):
    return pod if isinstance(pod, str) else pod["metadata"]["name"]


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
