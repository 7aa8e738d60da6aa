"""Containers on GPUs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Unpack

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import AmbiguousName, ContainerFailed, NotFound
from gpuyard.client.load import LoadSeries
from gpuyard.client.lookup import find, may_be_id
from gpuyard.client.pools import AGENTS
from gpuyard.client.previews import Preview
from gpuyard.client.templates import Template, Templates
from gpuyard.client.waiting import Limit, changes, looks, until
from gpuyard.client.work_request import WorkOptions, body_of, places

MAX_LOG_LINES = 100_000


class Pull(Record, frozen=True, kw_only=True):
    done_bytes: int
    total_bytes: int | None = None


class App(Record, frozen=True, kw_only=True):
    port: int
    base_path: str
    keep_prefix: bool
    kind: str | None = None


class Mount(Record, frozen=True, kw_only=True):
    kind: str  # home or folder
    path: str
    read_only: bool


class Container(Record, frozen=True, kw_only=True):
    id: str
    name: str
    owner: str
    image: str
    state: str  # queued, starting, running, stopping, stopped, failed, or unknown while its server is offline
    reason: str | None = None
    reason_code: str | None = None
    command: tuple[str, ...] | None = None
    env: dict[str, str] | None = None
    gpus: int = 0
    gpu_models: tuple[str, ...] = ()
    gpu_share: float | None = None
    gpu_memory_mib: int | None = None
    mig_profile: str | None = None
    template_id: str | None = None
    template_name: str | None = None
    app: App | None = None
    home: bool = False
    root: bool = False
    mounts: tuple[Mount, ...] = ()
    project_id: str | None = None
    project_name: str | None = None
    cpus: float | None = None
    memory_mib: int | None = None
    time_limit_s: int | None = None
    priority: int = 0
    preemptible: bool = False
    pool_id: str | None = None  # the one asked for
    assigned_pool_id: str | None = None
    pool_name: str | None = None
    server_id: str | None = None  # the one asked for
    assigned_server_id: str | None = None
    server_name: str | None = None
    gpu_uuids: tuple[str, ...] = ()
    mig_uuid: str | None = None
    docker_id: str | None = None
    exit_code: int | None = None
    pull: Pull | None = None
    deleting: bool = False
    simulated: bool = False
    created_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    idle_stop_at: datetime | None = None
    kept_until: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.state in ("stopped", "failed")

    @property
    def in_cluster(self) -> bool:
        """There, a stop keeps only the home."""
        return self.assigned_pool_id not in (None, AGENTS)


class ContainerOptions(WorkOptions, total=False):
    template: Template | str | None
    wait: bool | None


def _names(container: Container) -> list[str]:
    return [container.name, f"{container.owner}/{container.name}"]


class Containers:
    """Wherever a container is asked for, its name, `owner/name`, its id or a `Container` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(
        self,
        image: str | None = None,
        command: Sequence[str] | None = None,
        *,
        unique_name: bool = False,  # refuse a name that another of your containers has
        idempotency_key: str | None = None,
        **options: Unpack[ContainerOptions],
    ) -> Container:
        """Returns once the hub has accepted it. Where nothing fits now it is refused, or with `wait` it queues."""
        body = self._body(image, command, options) | {"unique_name": unique_name}
        return self._connection.create(Container, "/containers", body, idempotency_key)

    def preview(
        self, image: str | None = None, command: Sequence[str] | None = None, **options: Unpack[ContainerOptions]
    ) -> Preview:
        """When it would start, and what would start sooner. Nothing is started."""
        body = self._body(image, command, options)
        answer = self._connection.request("POST", "/queue/preview", body, query={"kind": "container"})
        return self._connection.parse(Preview, answer)

    def get(self, container: Container | str) -> Container:
        if isinstance(container, Container):
            return self._connection.get(Container, self._path(container))
        if may_be_id(container):
            with contextlib.suppress(NotFound):
                return self._connection.get(Container, f"/containers/{container}")
        return find("container", container, self.list(), _names)

    def to_enter(self, container: Container | str) -> Container:
        """As `get`, but of several with that name it takes the one that runs, as SSH does."""
        if isinstance(container, Container):
            return container
        try:
            return self.get(container)
        except AmbiguousName:
            with contextlib.suppress(NotFound):
                return find("container", container, (c for c in self.list() if c.state == "running"), _names)
            raise

    def stop(self, container: Container | str) -> Container:
        """Its GPUs are freed and its files stay."""
        return self._connection.parse(Container, self._connection.request("POST", f"{self._path(container)}/stop"))

    def start(
        self,
        container: Container | str,
        *,
        wait: bool = False,
        home: bool | None = None,
        root: bool | None = None,
        gpus: int | None = None,
        gpu_share: float | None = None,
        gpu_memory_mib: int | None = None,
        mig_profile: str | None = None,
        gpu_models: Sequence[str] | None = None,
        cpus: float | None = None,
        memory_mib: int | None = None,
        time_limit_s: int | None = None,
    ) -> Container:
        """With its files. What is left as None stays as it was."""
        body = {
            "wait": wait,
            "home": home,
            "root": root,
            "gpus": gpus,
            "gpu_share": gpu_share,
            "gpu_memory_mib": gpu_memory_mib,
            "mig_profile": mig_profile,
            "gpu_models": gpu_models,
            "cpus": cpus,
            "memory_mib": memory_mib,
            "time_limit_s": time_limit_s,
        }
        answer = self._connection.request("POST", f"{self._path(container)}/start", body)
        return self._connection.parse(Container, answer)

    def keep(self, container: Container | str) -> Container:
        """Spares it from idle reclaim, until its `kept_until`."""
        return self._connection.parse(Container, self._connection.request("POST", f"{self._path(container)}/keep"))

    def load(self, container: Container | str) -> LoadSeries:
        return self._connection.get(LoadSeries, f"{self._path(container)}/load")

    def delete(self, container: Container | str) -> bool:
        """With what it wrote outside its home and shared folders. False while its server has yet to confirm it."""
        return self._connection.request("DELETE", self._path(container)).status_code != 202

    def watch(self, container: Container | str, *, timeout_s: float | None = None) -> Iterator[Container]:
        """The container now, and again whenever it changes."""
        return changes(
            self.get(container), self.get, Limit(timeout_s, lambda seen: f"{seen.name} is still {seen.state}")
        )

    def wait_until_started(
        self,
        container: Container | str,
        *,
        timeout_s: float | None = None,
        on_change: Callable[[Container], None] | None = None,
    ) -> Container:
        """It is then running, or has already run and ended. Raises ContainerFailed where it never began."""
        seen = until(self.watch(container, timeout_s=timeout_s), lambda c: c.state == "running" or c.ended, on_change)
        if seen.ended and seen.exit_code is None:
            raise ContainerFailed(seen.reason or f"{seen.name} was stopped before it started.")
        return seen

    def wait_until_ended(self, container: Container | str, *, timeout_s: float | None = None) -> Container:
        return next(seen for seen in self.watch(container, timeout_s=timeout_s) if seen.ended)

    def logs(self, container: Container | str, *, tail: int = MAX_LOG_LINES) -> str:
        """The newest lines, at most 1 MiB of them."""
        return self._connection.request("GET", f"{self._path(container)}/logs", query={"tail": tail}).text

    def follow_logs(self, container: Container | str, *, tail: int = MAX_LOG_LINES) -> Iterator[str]:
        """The log's text as it comes, until the container ends."""
        seen, cursor = self.get(container), None

        def read(_: object = None) -> str:
            nonlocal seen, cursor, tail
            # The state is read before the log, so that the last lines are not lost between the two.
            seen = self.get(seen)
            if not seen.docker_id or seen.state == "unknown":
                return ""
            answer = self._connection.request("GET", f"{self._path(seen)}/logs", query={"tail": tail, "after": cursor})
            cursor, tail = answer.headers.get("X-Log-Cursor") or cursor, MAX_LOG_LINES
            return answer.text

        for text in looks(read(), read):
            if text:
                yield text
            if seen.ended:
                return

    def list(self) -> list[Container]:
        """An admin's list holds everyone's."""
        return list(self._connection.pages(Container, "/containers"))

    def _body(self, image: str | None, command: Sequence[str] | None, options: ContainerOptions) -> dict[str, Any]:
        if unknown := options.keys() - ContainerOptions.__optional_keys__:
            raise TypeError(f"{min(unknown)} is not an option of a container")
        ids = places(self._connection) | {"template": lambda template: Templates(self._connection).get(template).id}
        return body_of(image, command, options, ids)

    def _path(self, container: Container | str) -> str:
        return f"/containers/{(container if isinstance(container, Container) else self.get(container)).id}"
