"""A container's variables often hold tokens, so they are stored encrypted, apart from the rest of its request."""

from contextlib import suppress

import msgspec

from gpuyard.hub.errors import Conflict
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.tables import Workload


def seal_env(vault: Vault, env: dict[str, str]) -> str | None:
    return vault.seal(msgspec.json.encode(env).decode()) if env else None


def require_env(vault: Vault, workload: Workload | Task) -> dict[str, str]:
    return msgspec.json.decode(vault.unseal(workload.sealed_env), type=dict[str, str]) if workload.sealed_env else {}


def env_of(vault: Vault, workload: Workload | Task) -> dict[str, str]:
    """With a lost key it is empty, so that the container can still be listed, stopped and deleted."""
    with suppress(Conflict):
        return require_env(vault, workload)
    return {}
