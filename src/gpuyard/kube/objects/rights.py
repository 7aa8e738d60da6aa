"""What the hub may do in a cluster, and the manifest that grants it."""

from typing import Any, NamedTuple

ACCOUNT = "gpuyard"
DEFAULT_NAMESPACE = "gpuyard"
_RBAC = "rbac.authorization.k8s.io"


class Grant(NamedTuple):
    group: str
    resource: str
    verbs: str
    purpose: str
    everywhere: bool = False  # else in the pool's namespace alone


GRANTS = (
    Grant("", "nodes", "get list watch", "Show the GPU nodes", everywhere=True),
    Grant("", "pods", "list watch", "Follow its own pods, and count the GPUs of others", everywhere=True),
    Grant("authentication.k8s.io", "tokenreviews", "create", "Learn which node a watcher is on", everywhere=True),
    Grant("batch", "jobs", "get list watch create patch delete", "Run tasks"),
    Grant("", "pods", "get create patch delete", "Run containers"),
    Grant("", "pods/log", "get", "Read logs"),
    # From Kubernetes 1.35, a WebSocket needs create as well as get.
    Grant("", "pods/exec", "get create", "Open terminals, and copy files"),
    Grant("", "pods/portforward", "get create", "Reach notebooks"),
    Grant("", "events", "list watch", "Tell why a pod does not start"),
    Grant("", "resourcequotas", "list watch", "Start no more than the namespace may hold"),
    Grant("", "configmaps", "list create patch delete", "Note how runs ended, for a hub that is restored"),
    Grant("", "secrets", "create", "Hand over variables and registries' passwords"),
    Grant("", "services", "create", "Name the members of a task"),
    Grant("", "persistentvolumeclaims", "get create", "Make homes"),
    Grant("networking.k8s.io", "networkpolicies", "create patch", "Keep owners apart"),
)
RIGHTS = tuple((each.group, each.resource, verb, each.everywhere) for each in GRANTS for verb in each.verbs.split())


def manifest(namespace: str = DEFAULT_NAMESPACE) -> list[dict[str, Any]]:
    own = {"name": ACCOUNT, "namespace": namespace}
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": own, "automountServiceAccountToken": False},
        # To revoke its token, delete the ServiceAccount too: the same account can get the same token again.
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": own | {"annotations": {"kubernetes.io/service-account.name": ACCOUNT}},
            "type": "kubernetes.io/service-account-token",
        },
        *_granted("Role", own, namespace),
        *_granted("ClusterRole", {"name": f"{ACCOUNT}:{namespace}"}, namespace),
    ]


def _granted(kind: str, metadata: dict[str, str], namespace: str) -> list[dict[str, Any]]:
    rules = [
        {"apiGroups": [grant.group], "resources": [grant.resource], "verbs": grant.verbs.split()}
        for grant in GRANTS
        if grant.everywhere == (kind == "ClusterRole")
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}],
    }
    return [
        {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules},
        {"apiVersion": f"{_RBAC}/v1", "kind": f"{kind}Binding", "metadata": metadata, **binding},
    ]
