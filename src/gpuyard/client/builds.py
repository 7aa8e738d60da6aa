"""Own images: saved from a container, or built from a Dockerfile."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from gpuyard.client.connection import Connection, OnProgress, Record
from gpuyard.client.containers import Container, Containers
from gpuyard.client.errors import BuildFailed, HubError, Unreachable
from gpuyard.client.lookup import find
from gpuyard.client.projects import Project, Projects
from gpuyard.client.servers import Server, Servers
from gpuyard.client.waiting import looks, until


class Holder(Record, frozen=True, kw_only=True):
    id: str
    name: str
    online: bool


class OwnImage(Record, frozen=True, kw_only=True):
    id: str
    name: str  # what to give as a container's image
    owner: str
    visibility: str  # private, project or everyone
    state: str  # of the latest save or build: working, ready, failed or cancelled
    origin: str  # saved or built
    usable: bool  # an earlier save or build goes on working until a later one is ready
    reason: str | None = None
    reason_code: str | None = None
    project_id: str | None = None
    project_name: str | None = None
    image_id: str | None = None
    size_bytes: int | None = None
    made_at: datetime | None = None
    servers: tuple[Holder, ...] = ()
    in_registry: bool = False
    registry_problem: str | None = None


class ListedOwnImage(OwnImage, frozen=True, kw_only=True):
    last_used_at: datetime | None
    running: bool
    container_count: int
    users: tuple[str, ...]  # of the containers that you may see
    unnamed_count: int  # the other containers


class _Log(Record, frozen=True, kw_only=True):
    text: str
    cursor: int
    state: str


class ImageSource(Record, frozen=True, kw_only=True):
    dockerfile: str | None = None  # of one that was built
    container_name: str | None = None  # of one that was saved


class OwnImages:
    """Wherever an image is asked for, `thesis`, `owner/thesis:v2`, its whole name, its id or an `OwnImage` will do."""

    def __init__(self, connection: Connection, servers: Servers, containers: Containers) -> None:
        self._connection = connection
        self._servers = servers
        self._containers = containers

    def save(self, container: Container | str, name: str) -> OwnImage:
        """Returns once it has begun."""
        path = f"/containers/{self._containers.get(container).id}/save"
        return self._connection.create(OwnImage, path, {"name": name})

    def build(
        self,
        folder: str | os.PathLike[str],
        name: str,
        *,
        dockerfile: str | os.PathLike[str] | None = None,
        args: Mapping[str, str] | None = None,
        use_cache: bool = True,
        server: Server | str | None = None,
        on_progress: OnProgress | None = None,
    ) -> OwnImage:
        """Returns once the folder has been sent, without what its .dockerignore names."""
        from gpuyard.client import build_files  # it loads aiohttp

        path = Path(dockerfile or Path(folder, "Dockerfile"))
        text, members = build_files.read_text(path), build_files.members_of(Path(folder), path)
        total_bytes = build_files.archive_bytes(members)
        body = {
            "name": name,
            "dockerfile": text,
            "args": dict(args or {}),
            "use_cache": use_cache,
            "server_id": None if server is None else self._servers.id_of(server),
            "context_bytes": total_bytes,
        }
        connection = self._connection
        image = connection.create(OwnImage, "/own-images", body)
        try:
            url = connection.ticket(f"{self._path(image)}/context")
            build_files.send(connection.settings, url, members, on_progress)
        except BaseException:
            with suppress(HubError, Unreachable):
                self.cancel(image)
            raise
        return image

    def get(self, image: OwnImage | str) -> OwnImage:
        if isinstance(image, OwnImage):
            return self._connection.get(OwnImage, self._path(image))
        return find("image", image, self.list(), _names)

    def source(self, image: OwnImage | str) -> ImageSource:
        return self._connection.get(ImageSource, f"{self._path(image)}/source")

    def logs(self, image: OwnImage | str, follow: bool = False) -> Iterator[str]:
        """The log of its latest save or build, in pieces. With `follow`, up to the end."""
        read = partial(self._connection.get, _Log, f"{self._path(image)}/logs")
        for log in looks(read(after=0), lambda log: read(after=log.cursor)):
            if log.text:
                yield log.text
            if not follow or log.state != "working":
                return

    def wait(self, image: OwnImage | str) -> OwnImage:
        """Until it is ready. Raises BuildFailed."""
        image = until(looks(self.get(image), self.get), lambda seen: seen.state != "working")
        if image.state != "ready":
            raise BuildFailed(f"{image.name} was not made. {image.reason or 'It was cancelled.'}")
        return image

    def cancel(self, image: OwnImage | str) -> OwnImage:
        return self._connection.parse(OwnImage, self._connection.request("POST", f"{self._path(image)}/cancel"))

    def share(self, image: OwnImage | str, project: Project | str | None = None) -> OwnImage:
        """With a project, or else with everyone."""
        if project is None:
            return self._change(image, {"visibility": "everyone"})
        return self._change(image, {"visibility": "project", "project_id": Projects(self._connection).get(project).id})

    def unshare(self, image: OwnImage | str) -> OwnImage:
        return self._change(image, {"visibility": "private"})

    def delete(self, image: OwnImage | str) -> None:
        self._connection.request("DELETE", self._path(image))

    def _change(self, image: OwnImage | str, body: Mapping[str, str]) -> OwnImage:
        return self._connection.parse(OwnImage, self._connection.request("PATCH", self._path(image), body))

    def _path(self, image: OwnImage | str) -> str:
        return f"/own-images/{(image if isinstance(image, OwnImage) else self.get(image)).id}"

    def list(self) -> list[ListedOwnImage]:
        return list(self._connection.pages(ListedOwnImage, "/own-images"))


def _names(image: OwnImage) -> set[str]:
    parts = image.name.split("/")
    names = {"/".join(parts[start:]) for start in range(len(parts))}
    return names | {name.removesuffix(":latest") for name in names}
