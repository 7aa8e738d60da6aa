"""What every pod of gpuyard's has in common: where it may run, and what it may not do."""

from typing import Any

from gpuyard.kube.launch import WHOLE_GPU, Settings
from gpuyard.protocol.workloads import RESERVED_ENV, Owner

CONTAINER_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_VISIBLE = "NVIDIA_VISIBLE_DEVICES"


def placement(settings: Settings) -> dict[str, Any]:
    keys = dict.fromkeys([WHOLE_GPU, *settings.tolerations])
    given = {"runtimeClassName": settings.runtime_class, "nodeSelector": settings.node_selector}
    tolerations = [{"key": key, "operator": "Exists"} for key in keys]
    return {field: value for field, value in given.items() if value} | {"tolerations": tolerations}


def confined_to(owner: Owner) -> dict[str, Any]:
    """The fields of a pod that runs as its owner, once."""
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,  # PID 1 would ignore SIGTERM, and reap no orphans
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": owner.uid,
            "runAsGroup": owner.gid,
            "supplementalGroups": list(owner.groups),
            "fsGroup": owner.gid,  # a new volume belongs to root
            "fsGroupChangePolicy": "OnRootMismatch",  # or each start would change every file in the home
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def runtime_variables(*, has_gpus: bool) -> dict[str, str]:
    """They replace the image's. With GPUs the device plugin names them, and a value here would overrule it."""
    return dict.fromkeys(sorted(RESERVED_ENV - {_VISIBLE}), "") | ({} if has_gpus else {_VISIBLE: "void"})
