"""A user's variables often hold tokens, so they are kept out of the pod, which many may read."""

import json
from base64 import b64encode
from typing import Any

from gpuyard.kube.launch import Launch
from gpuyard.protocol.images import DOCKER_HUB


def login_name(launch: Launch) -> str:
    return f"{launch.name}-login"


def references(launch: Launch) -> dict[str, dict[str, Any]]:
    """By number, as a Secret's keys allow less than a variable's name."""
    return {
        name: {"valueFrom": {"secretKeyRef": {"name": launch.name, "key": str(number)}}}
        for number, name in enumerate(sorted(launch.spec.env))
    }


def secrets(launch: Launch) -> list[dict[str, Any]]:
    made = []
    if env := launch.spec.env:
        made.append(_secret(launch.name, "Opaque", {str(number): env[name] for number, name in enumerate(sorted(env))}))
    if login := launch.login:
        address = "index.docker.io" if login.address == DOCKER_HUB else login.address
        auths = json.dumps({"auths": {address: {"username": login.username, "password": login.password}}})
        made.append(_secret(login_name(launch), "kubernetes.io/dockerconfigjson", {".dockerconfigjson": auths}))
    return made


def _secret(name: str, kind: str, values: dict[str, str]) -> dict[str, Any]:
    data = {key: b64encode(value.encode()).decode() for key, value in values.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "type": kind,
        "immutable": True,
        "data": data,
    }
