"""An owner's one volume claim. It holds the home and the outputs of runs, and nothing owns it."""

import hashlib
import re
from typing import Any

from gpuyard.kube.launch import Launch, Settings
from gpuyard.protocol.workloads import ContainerSpec, Owner

HOME_PATH, OUTPUTS_PATH = "home", "outputs"
CLAIM_LABEL = "gpuyard.io/claim"  # of the pods that mount it


def owner_name(owner: Owner) -> str:
    """Fit for a name and a label. The hash tells a.b from a-b, and a user from a former one of that name."""
    readable = re.findall(r"[a-z0-9]+", owner.username[:32])
    return "-".join([*readable, hashlib.sha256(f"{owner.username}:{owner.uid}".encode()).hexdigest()[:16]])


def claim_name(owner: Owner) -> str:
    return f"home-{owner_name(owner)}"


def outputs_path(workload_id: str, rank: int | str | None = None) -> str:
    """The members of a task share one template, so theirs go by the first member's id and their rank."""
    return f"{OUTPUTS_PATH}/{workload_id}" + ("" if rank is None else f"-{rank}")


def has_keeper(launch: Launch) -> bool:
    return launch.spec.task is not None and not takes_outputs(launch.spec, launch.servers, launch.settings)


def takes_outputs(spec: ContainerSpec, servers: int, settings: Settings) -> bool:
    """A claim that only one node can mount would hold a whole sweep to that node, so it takes asking for the home."""
    has_home = spec.home is not None and servers == 1
    return spec.task is not None and (has_home or settings.home_access == "ReadWriteMany")


def uses_claim(launch: Launch) -> bool:
    return launch.spec.home is not None or takes_outputs(launch.spec, launch.servers, launch.settings)


def claim(owner: Owner, settings: Settings) -> dict[str, Any]:
    spec = {"accessModes": [settings.home_access], "resources": {"requests": {"storage": f"{settings.home_gib}Gi"}}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": claim_name(owner), "annotations": {"gpuyard.io/username": owner.username}},
        "spec": spec | ({"storageClassName": settings.storage_class} if settings.storage_class else {}),
    }
