"""Pools: the agents' servers, and each Kubernetes cluster. A kubeconfig goes in, and never comes out again."""

from collections.abc import Mapping
from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find

AGENTS = "agents"  # the id of the pool that every hub has
_CHECK_TIMEOUT_S = 120


class PoolSettings(Record, frozen=True, kw_only=True):
    runtime_class: str | None = None
    storage_class: str | None = None
    priority_class: str | None = None
    home_gib: int
    home_access: str
    node_selector: dict[str, str]
    tolerations: tuple[str, ...]
    helper_image: str
    schedule_limit_s: int
    start_limit_s: int


class Pool(Record, frozen=True, kw_only=True):
    id: str
    name: str
    kind: str  # agents or kubernetes
    status: str  # online, connecting or offline
    problem: str | None = None
    warning: str | None = None  # of its kubeconfig, for admins
    server_count: int
    gpu_count: int
    free_gpu_count: int
    namespace: str | None = None
    address: str | None = None  # of the API server, for admins
    version: str | None = None
    settings: PoolSettings | None = None
    created_at: datetime | None = None


class _Manifest(Record, frozen=True):
    manifest: str


class Pools:
    """Wherever a pool is asked for, its name, its id or a `Pool` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, pool: Pool | str) -> Pool:
        if isinstance(pool, Pool):
            return self._connection.get(Pool, self._path(pool))
        return find("pool", pool, self.list(), lambda each: [each.name])

    def create(
        self, name: str, kubeconfig: str, namespace: str, *, settings: Mapping[str, object] | None = None
    ) -> Pool:
        """`kubeconfig` is the file's text. The hub first checks that it reaches the cluster, and has the rights."""
        body = {"name": name, "kind": "kubernetes", "kubeconfig": kubeconfig, "namespace": namespace}
        return self._send("POST", "/pools", body, settings)

    def change(
        self,
        pool: Pool | str,
        *,
        name: str | None = None,
        kubeconfig: str | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> Pool:
        """Only the named settings change, and None unsets one."""
        return self._send("PATCH", self._path(pool), {"name": name, "kubeconfig": kubeconfig}, settings)

    def delete(self, pool: Pool | str, *, force: bool = False) -> None:
        """Refused while it has work. `force` gives up the work of a pool that is offline."""
        self._connection.request("DELETE", self._path(pool), query={"force": "true" if force else None})

    def manifest(self, namespace: str = "gpuyard") -> str:
        """The namespace, and the hub's account with its rights, as YAML."""
        return self._connection.get(_Manifest, "/pool-manifest", namespace=namespace).manifest

    def watcher_manifest(self, pool: Pool | str, image: str) -> str:
        """The DaemonSet that reports its live figures, as YAML. `image` is gpuyard's own."""
        return self._connection.get(_Manifest, f"{self._path(pool)}/watcher-manifest", image=image).manifest

    def list(self) -> list[Pool]:
        return list(self._connection.pages(Pool, "/pools"))

    def _send(self, method: str, path: str, body: Mapping[str, object], settings: Mapping[str, object] | None) -> Pool:
        if body["kubeconfig"] is not None:
            self._connection.settings.check_safe_for_passwords()
        whole = {**body, "settings": dict(settings) if settings else None}
        return self._connection.parse(Pool, self._connection.request(method, path, whole, timeout_s=_CHECK_TIMEOUT_S))

    def _path(self, pool: Pool | str) -> str:
        return f"/pools/{(self.get(pool) if isinstance(pool, str) else pool).id}"
