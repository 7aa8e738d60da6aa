"""The DaemonSet of agents that only watch. It needs the nodes' PIDs, which the pool's own namespace forbids."""

from typing import Any

from gpuyard.kube.launch import Settings
from gpuyard.kube.objects.confinement import CONTAINER_SECURITY, placement

ACCOUNT = "gpuyard-watcher"
DEFAULT_IMAGE = "gpuyard:latest"
GPU_NODES = {"nvidia.com/gpu.present": "true"}
_TOKENS = "/var/run/gpuyard"
_TOKEN_LIFE_S = 3600
_UID = 1_847_000_000  # among the node's PIDs, it could enter any process that had the same


def namespace_of(pool_namespace: str) -> str:
    return f"{pool_namespace[:54]}-watchers"


def audience_of(pool_id: str) -> str:
    """Neither the cluster nor another pool takes a token that is made out to this."""
    return f"gpuyard:{pool_id}"


def manifest(
    pool_id: str, pool_namespace: str, settings: Settings, image: str, hub_flags: list[str], ca_pem: str | None
) -> list[dict[str, Any]]:
    namespace, labels = namespace_of(pool_namespace), {"app.kubernetes.io/name": ACCOUNT}
    own, level = {"name": ACCOUNT, "namespace": namespace}, {"pod-security.kubernetes.io/enforce": "privileged"}
    token = {"path": "token", "audience": audience_of(pool_id), "expirationSeconds": _TOKEN_LIFE_S}
    variables = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "utility"}
    variables |= {"HOME": "/"}  # its UID has no account in the image
    variables |= {"GPUYARD_HUB_CA": ca_pem} if ca_pem else {}
    container = {
        "name": "agent",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "args": ["agent", *hub_flags, "--watch-pool", pool_id, "--token-file", f"{_TOKENS}/token"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {"requests": {"cpu": "20m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": CONTAINER_SECURITY | {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "token", "mountPath": _TOKENS, "readOnly": True}],
    }
    user = {"runAsNonRoot": True, "runAsUser": _UID, "runAsGroup": _UID}
    pod = placement(settings) | {
        "nodeSelector": GPU_NODES | settings.node_selector,
        "serviceAccountName": ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostPID": True,  # the driver names processes by the node's PIDs
        "securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": token}]}}],
    }
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": level}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": own},
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": own, "spec": daemons},
    ]
