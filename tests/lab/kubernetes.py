"""One test's part of the control plane: a pool's namespace, as the shipped manifest makes it, and its nodes."""

import contextlib
import json
import secrets
import socket
import threading

from gpuyard.kube.objects import rights
from tests.lab.control_plane import ControlPlane, Refused, path_of
from tests.lab.kubelet import Kubelet
from tests.lab.process import free_port
from tests.lab.waiting import wait_until

__all__ = ["Cluster", "ControlPlane", "Refused"]

_UNNAMESPACED = {"nodes", "namespaces", "persistentvolumes", "clusterroles", "clusterrolebindings", "runtimeclasses"}


class Cluster:
    """Its methods act as the cluster's admin, on plain dicts. `kubeconfig` has the shipped rights and no others."""

    def __init__(self, plane):
        self.plane, self.namespace = plane, f"pool-{secrets.token_hex(4)}"
        self.others = f"{self.namespace}-others"

    def __enter__(self):
        for body in rights.manifest(self.namespace):
            self.plane.create(body)
        self.plane.create({"kind": "Namespace", "metadata": {"name": self.others}})
        self.token = self.token_of(rights.ACCOUNT)
        for namespace in (self.namespace, self.others):
            wait_until(lambda name=namespace: self.get("serviceaccounts", "default", name), timeout_s=120)
        with self.plane.client(self.token) as pool:
            paths = [path_of("nodes"), path_of("jobs", self.namespace)]
            wait_until(lambda: all(pool.get(path).is_success for path in paths), "the rights to take effect")
        self._audited_from = self.plane.audit_log.stat().st_size
        with contextlib.ExitStack() as stack:
            stack.callback(self._clear)
            self._door = stack.enter_context(_Door(self.plane.port))
            self.kubelet = stack.enter_context(Kubelet(self))
            self._stack = stack.pop_all()
        self.url = f"https://127.0.0.1:{self._door.port}"
        self.kubeconfig = self.plane.kubeconfig(self.token, self.url)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def token_of(self, account):
        path = path_of("serviceaccounts", self.namespace, f"{account}/token")
        return self.plane.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def create(self, body, **params):
        return self.plane.create(body, self._where(f"{body['kind'].lower()}s"), **params)

    def list(self, resource, namespace=None, **params):
        return self.plane.call("GET", path_of(resource, self._where(resource, namespace)), **params)["items"]

    def get(self, resource, name, namespace=None):
        """None where there is none."""
        try:
            return self.plane.call("GET", path_of(resource, self._where(resource, namespace), name))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def patch(self, resource, name, body, namespace=None):
        return self.plane.call("PATCH", path_of(resource, self._where(resource, namespace), name), body)

    def delete(self, resource, name, namespace=None, **params):
        """As kubectl does it, so what a Job owns goes with it."""
        path = path_of(resource, self._where(resource, namespace), name)
        return self.plane.call("DELETE", path, **{"propagationPolicy": "Background"} | params)

    def drain(self, pod):
        """Evicts one pod through the API, as `kubectl drain` does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
        self.plane.call("POST", path_of("pods", self.namespace, f"{pod['metadata']['name']}/eviction"), eviction)

    def bound_pods(self, count=1, **params):
        """Waits until the scheduler has placed that many pods that have not ended."""

        def placed():
            selector = "spec.nodeName!=,status.phase!=Failed,status.phase!=Succeeded"
            pods = self.list("pods", fieldSelector=selector, **params)
            return len(pods) >= count and pods

        return wait_until(placed, f"{count} bound pods", timeout_s=60)

    def add_foreign_pod(self, name, node, gpus=1, resource="nvidia.com/gpu", **amounts):
        """Someone else's, in another namespace."""
        container = {"name": "theirs", "image": "theirs", "resources": {"limits": {resource: gpus, **amounts}}}
        spec = {"nodeName": node, "containers": [container]}
        return self.create({"kind": "Pod", "metadata": {"name": name, "namespace": self.others}, "spec": spec})

    def leftovers(self):
        """All that work leaves in the namespace, apart from homes and network policies."""
        resources = ("jobs", "pods", "secrets", "services", "configmaps")
        names = [f"{resource}/{each['metadata']['name']}" for resource in resources for each in self.list(resource)]
        return [name for name in names if name != f"secrets/{rights.ACCOUNT}"]

    def requests(self):
        """(verb, resource, status) of what the pool's account has asked, from the audit log. None: just received."""
        return [request[:3] for request in self._audited()]

    def await_use_of(self, resource, verbs):
        """Shows that a shipped right is needed, and as widely as it is granted. Each must have such a call."""
        granted = {(verb, everywhere) for _, its, verb, everywhere in rights.RIGHTS if its == resource}
        wanted = {(verb, resource, everywhere) for verb, everywhere in granted if verb in verbs.split()}
        assert len(wanted) == len(verbs.split())

        def used():
            return {(verb, its, namespace is None) for verb, its, _, namespace in self._audited()}

        wait_until(lambda: wanted <= used(), f"the pool to {verbs} {resource}")

    def _audited(self):
        with self.plane.audit_log.open("rb") as log:
            log.seek(self._audited_from)
            events = [json.loads(line) for line in log if line.endswith(b"\n")]
        account, asked = f"system:serviceaccount:{self.namespace}:{rights.ACCOUNT}", {}
        for event in events:
            if event["user"]["username"] == account and (target := event.get("objectRef")):
                resource = "/".join(filter(None, [target.get("resource"), target.get("subresource")]))
                status = event.get("responseStatus", {}).get("code")
                asked[event["auditID"]] = (event["verb"], resource, status, target.get("namespace"))
        return [*asked.values()]

    @contextlib.contextmanager
    def cut_off(self, expire=False):
        """During the block `kubeconfig` reaches nothing. With `expire`, each watch that then resumes gets 410."""
        self._door.shut()
        try:
            yield
            if expire:
                self.plane.compact()
        finally:
            self._door.is_open = True

    def _where(self, resource, namespace=None):
        return None if resource in _UNNAMESPACED else namespace or self.namespace

    def _clear(self):
        """Deleting the namespaces would cost more than most tests."""
        for namespace in (self.namespace, self.others):
            for resource in ("jobs", "pods"):
                self.delete(resource, None, namespace, gracePeriodSeconds=0)
        self.delete("nodes", None)


class _Door:
    """Carries TCP to the API server, so that a test can cut the pool off and nobody else."""

    def __init__(self, target):
        self.port, self.is_open, self._target, self._ends = free_port(), True, target, set()
        self._listener, self._lock = socket.create_server(("127.0.0.1", self.port)), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.shut()

    def shut(self):
        with self._lock:
            self.is_open = False
            _hang_up(*self._ends)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as far:
            with self._lock:
                if not self.is_open:
                    return
                self._ends.add(near)
            back = threading.Thread(target=_carry, args=[far, near], daemon=True)
            back.start()
            _carry(near, far)
            back.join()
            with self._lock:
                self._ends.remove(near)


def _carry(source, target):
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    _hang_up(source, target)


def _hang_up(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
