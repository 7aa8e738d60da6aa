"""Containers of the pool's helper image, which only wait: the gateway starts programs in them to move files."""

import hashlib
from typing import Any

import msgspec
from msgspec.structs import replace

from gpuyard.kube.launch import KEEPER, MAIN, Settings
from gpuyard.kube.objects import homes
from gpuyard.kube.objects.confinement import CONTAINER_SECURITY, confined_to, placement, runtime_variables
from gpuyard.kube.objects.network import CIRCLE_LABEL
from gpuyard.protocol.mounts import HOMES_INSIDE
from gpuyard.protocol.results import CODE_INSIDE, OUTPUTS_INSIDE
from gpuyard.protocol.workloads import Owner

HELPER_LABEL = "gpuyard.io/helper"  # the pool's id
RECEIVER = "code"
VERDICT_FILE = "/tmp/verdict"  # empty once the code is whole, or why it never will be
WANTED_FILE = "/tmp/wanted"
CODE_PATIENCE_S = 600  # the run holds its GPUs meanwhile
UNWANTED_AFTER_S = 300
KEPT_FOLDER = "kept"  # among a keeper's outputs, which are laid out as a claim's

# With no dollar sign, which a kubelet would read.
_RECEIVE = f"""
(sleep {CODE_PATIENCE_S}; echo The hub did not send the code within {CODE_PATIENCE_S} s >{VERDICT_FILE}) &
trap 'exit 143' TERM
until [ -e {VERDICT_FILE} ]; do sleep 0.1; done
cat {VERDICT_FILE} >/dev/termination-log; [ ! -s {VERDICT_FILE} ]
"""
_WAIT = f"while sleep {UNWANTED_AFTER_S} && rm {WANTED_FILE}; do :; done"
_KEEP = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"


def code_receiver(settings: Settings, mount: dict[str, Any]) -> dict[str, Any]:
    """An init container. `mount` is the task's own of its code folder."""
    return _container(RECEIVER, settings, _RECEIVE, {CODE_INSIDE: mount})


def outputs_keeper(settings: Settings, mount: dict[str, Any]) -> dict[str, Any]:
    """A node empties a pod's folders when its last container ends, and ends a sidecar with the command."""
    return _container(KEEPER, settings, _KEEP, {f"{OUTPUTS_INSIDE}/{KEPT_FOLDER}": mount})


def files_pod(pool_id: str, settings: Settings, owner: Owner, class_folder: str | None = None) -> dict[str, Any]:
    """With the home and all outputs. For a class it has that folder alone, so that no link there leads out of it."""
    home = f"{HOMES_INSIDE}/{owner.username}"
    parts = {home: homes.HOME_PATH, OUTPUTS_INSIDE: homes.OUTPUTS_PATH}
    if class_folder is not None:
        parts = {home: f"{homes.HOME_PATH}/{class_folder}"}
    container = _container(
        MAIN, settings, _WAIT, {at: {"name": "claim", "subPath": part} for at, part in parts.items()}
    )
    container["env"].append({"name": "HOME", "value": home})
    claim = homes.claim_name(owner)
    beside = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {homes.CLAIM_LABEL: claim}}}
    spec = {
        **confined_to(owner),
        **placement(replace(settings, runtime_class=None)),  # it may get a node that lacks NVIDIA's
        # Most volumes are mounted on one node at a time.
        "affinity": {
            "podAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": beside}]
            }
        },
        "terminationGracePeriodSeconds": 0,
        "containers": [container],
        "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": claim}}],
    }
    name = f"files-{hashlib.sha256(msgspec.json.encode([pool_id, spec])).hexdigest()[:20]}"
    labels = {HELPER_LABEL: pool_id, CIRCLE_LABEL: "helper", homes.CLAIM_LABEL: claim}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def _container(name: str, settings: Settings, script: str, mounts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "name": name,
        "image": settings.helper_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["/bin/sh", "-c", script],
        "env": [{"name": name, "value": value} for name, value in runtime_variables(has_gpus=False).items()],
        # It asks for nothing, so that it fits on a node that is full.
        "resources": {"limits": {"cpu": "1", "memory": "256Mi"}, "requests": {"cpu": "0", "memory": "0"}},
        "securityContext": CONTAINER_SECURITY,
        "volumeMounts": [{"mountPath": path, **mount} for path, mount in mounts.items()],
    }
