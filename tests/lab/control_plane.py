"""The real etcd, API server, scheduler and controller manager, on loopback."""

import base64
import contextlib
import json
import secrets
import signal
import ssl

import httpx
import yaml

from gpuyard.hub.auth.certificates import OwnAuthority
from tests.lab import conda
from tests.lab.process import Process, free_port, run
from tests.lab.requirements import need_programs
from tests.lab.waiting import listening

_CONTROLLERS = (
    "job,garbagecollector,namespace,podgc,ttl-after-finished,serviceaccount,serviceaccount-token,"
    "persistentvolume-binder,pvc-protection"
)
_GO = {"GOGC": "400", "GOMAXPROCS": "2"}  # they are short-lived, and CPU is scarcer than memory
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}
_GROUPS = {
    "batch": ["jobs"],
    "apps": ["daemonsets", "deployments", "statefulsets"],
    "networking.k8s.io": ["networkpolicies", "ingresses"],
    "node.k8s.io": ["runtimeclasses"],
    "rbac.authorization.k8s.io": ["roles", "rolebindings", "clusterroles", "clusterrolebindings"],
    "scheduling.k8s.io": ["priorityclasses"],
    "storage.k8s.io": ["storageclasses"],
}


class Refused(AssertionError):
    def __init__(self, answer):
        super().__init__(f"{answer.request.method} {answer.url.path}: {answer.status_code} {answer.text}")
        self.status = answer.status_code


def path_of(resource, namespace=None, name=None):
    group = next((f"apis/{group}" for group, resources in _GROUPS.items() if resource in resources), "api")
    return "/".join(filter(None, [f"/{group}/v1", namespace and f"namespaces/{namespace}", resource, name]))


def resource_of(kind):
    word = kind.lower()
    return f"{word[:-1]}ies" if word.endswith("y") else f"{word}es" if word.endswith("s") else f"{word}s"


class ControlPlane:
    """Without the watch cache, a compaction of etcd expires watches. A cluster in real use has the cache."""

    def __init__(self, folder, watch_cache=False):
        need_programs("micromamba")
        self.folder, self.programs, self._watch_cache = folder, conda.installed(*conda.KUBERNETES), watch_cache
        self.tls, self.token = OwnAuthority(folder / "tls", ["127.0.0.1"]), secrets.token_hex(16)
        self.port, self._etcd_port = free_port(), free_port()
        self.url, self._etcd = f"https://127.0.0.1:{self.port}", f"http://127.0.0.1:{self._etcd_port}"
        self.audit_log, self.admin_kubeconfig = folder / "audit.log", folder / "kubeconfig"
        self.admin_kubeconfig.write_text(self.kubeconfig(self.token))
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        (folder / "audit.json").write_text(json.dumps(_AUDIT))
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack as stack:
            self.api = stack.enter_context(self.client(self.token))
            self._start_etcd()
            self.start_api_server()
            self._start_controllers()
            default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
            self.create({"kind": "StorageClass", "metadata": {"name": "lab", **default}, "provisioner": "lab"})
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def rest(self):
        """Freezes all four."""
        self._signal(signal.SIGSTOP)

    def wake(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        for process in (self._etcd_process, self._api_server, *self._controllers):
            process.signal(number)

    def client(self, token):
        trust, headers = ssl.create_default_context(cafile=self.tls.ca_file), {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=self.url, verify=trust, headers=headers, timeout=60, trust_env=False)

    def call(self, method, path, body=None, **params):
        """As the cluster's admin. A PATCH merges."""
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        answer = self.api.request(method, path, json=body, params=params, headers=headers)
        if answer.is_error:
            raise Refused(answer)
        return answer.json()

    def create(self, body, namespace=None, **params):
        path = path_of(resource_of(body["kind"]), body["metadata"].get("namespace", namespace))
        return self.call("POST", path, body, fieldValidation="Strict", **params)

    def kubectl(self, *words, stdin=None):
        own = ["--kubeconfig", self.admin_kubeconfig, "--cache-dir", self.folder / "kubectl"]
        return run(self.programs / "kubectl", *own, *words, input=stdin and stdin.encode())

    def kubeconfig(self, token, url=None):
        cluster = {"server": url or self.url, "certificate-authority-data": base64.b64encode(self.tls.pem).decode()}
        parts = {"cluster": cluster, "user": {"token": token}, "context": {"cluster": "lab", "user": "lab"}}
        lists = {f"{part}s": [{"name": "lab", part: value}] for part, value in parts.items()}
        return yaml.safe_dump({"apiVersion": "v1", "kind": "Config", "current-context": "lab", **lists})

    def compact(self):
        """etcd forgets all that has happened, so a watch that resumes from before now gets 410."""
        with httpx.Client(base_url=f"{self._etcd}/v3/kv", trust_env=False, timeout=60) as etcd:
            for _ in range(2):  # a watch resumes one revision after the last that it saw
                revision = etcd.post("/put", json={"key": "bGFi"}).json()["header"]["revision"]
            etcd.post("/compaction", json={"revision": revision, "physical": True}).raise_for_status()

    @contextlib.contextmanager
    def api_server_down(self):
        """Kills it, and starts it again after the block. So do the controllers, which would back off for long."""
        for process in (self._api_server, *self._controllers):
            process.kill()
        try:
            yield
        finally:
            self.start_api_server()
            self._start_controllers()

    def start_api_server(self):
        self._api_server = self._start(
            "kube-apiserver",
            etcd_servers=self._etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/16",
            tls_cert_file=self.tls.certificate_file,
            tls_private_key_file=self.tls.key_file,
            token_auth_file=self.folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer="lab",
            service_account_key_file=self.tls.certificate_file,
            service_account_signing_key_file=self.tls.key_file,
            kubelet_preferred_address_types="InternalIP",
            allow_privileged="true",
            enable_admission_plugins="OwnerReferencesPermissionEnforcement",
            disable_admission_plugins="TaintNodesByCondition",  # no controller here would lift its taint
            enable_priority_and_fairness="false",
            watch_cache=str(self._watch_cache).lower(),
            audit_policy_file=self.folder / "audit.json",
            audit_log_path=self.audit_log,
        )
        self._api_server.wait_until(self._is_ready, timeout_s=180)

    def _is_ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self.api.get("/readyz").is_success

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._etcd_process = self._start(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=self._etcd,
            advertise_client_urls=self._etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
            unsafe_no_fsync="true",
        )
        self._etcd_process.wait_until(lambda: listening(self._etcd_port))

    def _start_controllers(self):
        alike = {"kubeconfig": self.admin_kubeconfig, "secure_port": 0, "leader_elect": "false"}
        alike |= {"kube_api_qps": 1000, "kube_api_burst": 1000}
        tokens = {"service_account_private_key_file": self.tls.key_file, "root_ca_file": self.tls.ca_file}
        self._controllers = [
            self._start("kube-scheduler", **alike),
            self._start("kube-controller-manager", controllers=_CONTROLLERS, **alike, **tokens),
        ]

    def _start(self, program, **flags):
        argv = [self.programs / program, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
        process = Process(argv, self.folder / f"{program}.log", _GO)
        self._stack.callback(lambda: process.running and process.kill())
        return process
