"""Images across the fleet, and pulls ahead of time."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import NotFound
from gpuyard.client.lookup import may_be_id
from gpuyard.client.servers import Server, Servers
from gpuyard.client.waiting import changes

_DELETE_TIMEOUT_S = 3600


class _Use(Record, frozen=True, kw_only=True):
    size_bytes: int | None
    last_used_at: datetime | None  # None: not since its server joined
    running: bool
    container_count: int
    users: tuple[str, ...]  # of the containers that you may see
    unnamed_count: int  # the other containers


class FleetImage(_Use, frozen=True, kw_only=True):
    name: str
    server_count: int
    version_count: int  # above 1 where the name stands for different images on different servers
    cuda: str | None
    pinned: bool
    allowed: bool


class ImageCopy(_Use, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    online: bool
    image_id: str
    driver_too_old: bool


class CatalogueImage(Record, frozen=True, kw_only=True):
    name: str
    family: str
    purpose: str
    cuda: str | None
    allowed: bool
    server_count: int
    too_old_count: int  # the servers whose driver is too old for it


class DeletedCopy(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    deleted: bool
    reclaimed_bytes: int
    reason: str | None  # why it stays
    reason_code: str | None


class ServerPull(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    state: str  # waiting, pulling, succeeded, failed or cancelled
    done_bytes: int | None
    total_bytes: int | None
    reason: str | None
    reason_code: str | None


class ImagePull(Record, frozen=True, kw_only=True):
    id: str
    image: str
    user: str
    created_at: datetime
    state: str  # pulling, succeeded, failed or cancelled
    server_count: int
    succeeded_count: int
    failed_count: int
    reason: str | None
    servers: tuple[ServerPull, ...] = ()  # empty in a list


class Images:
    """With no `servers`, a method means all of them."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def copies(self, image: str) -> list[ImageCopy]:
        return list(self._connection.pages(ImageCopy, "/images/servers", image=image))

    def catalogue(self) -> list[CatalogueImage]:
        return list(self._connection.pages(CatalogueImage, "/images/catalogue"))

    def pin(self, image: str, pinned: bool = True) -> None:
        self._connection.request("PUT", "/images/pin", {"image": image, "pinned": pinned})

    def delete(self, image: str, servers: Sequence[Server | str] | None = None) -> list[DeletedCopy]:
        """What became of it on each server that held it."""
        body = {"image": image, "server_ids": _ids(self._servers, servers)}
        answer = self._connection.request("POST", "/images/delete", body, timeout_s=_DELETE_TIMEOUT_S)
        return [self._connection.convert(DeletedCopy, each) for each in self._connection.json(answer)["servers"]]

    def list(self, *, untagged: bool = False) -> list[FleetImage]:
        return list(self._connection.pages(FleetImage, "/images", untagged=str(untagged).lower()))


class Pulls:
    """Wherever a pull is asked for, its id, an `ImagePull`, or an image's name for its latest pull will do."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def start(
        self, image: str, servers: Sequence[Server | str] | None = None, *, at_once: int | None = None
    ) -> ImagePull:
        """To every server, unless some are given. The hub carries it out."""
        body = {"image": image, "server_ids": _ids(self._servers, servers), "at_once": at_once}
        return self._connection.create(ImagePull, "/image-pulls", body)

    def get(self, pull: ImagePull | str) -> ImagePull:
        return self._connection.get(ImagePull, self._path(pull))

    def watch(self, pull: ImagePull | str) -> Iterator[ImagePull]:
        """The pull now, and again whenever it changes. The last is its end."""
        for seen in changes(self.get(pull), self.get):
            yield seen
            if seen.state != "pulling":
                return

    def cancel(self, pull: ImagePull | str) -> ImagePull:
        return self._connection.parse(ImagePull, self._connection.request("POST", f"{self._path(pull)}/cancel"))

    def list(self) -> list[ImagePull]:
        """Newest first."""
        return list(self._connection.pages(ImagePull, "/image-pulls"))

    def _path(self, pull: ImagePull | str) -> str:
        if isinstance(pull, str) and not may_be_id(pull):
            latest = next((each for each in self.list() if each.image in (pull, f"{pull}:latest")), None)
            if latest is None:
                raise NotFound(
                    404, "no-such-pull", f"There is no recent pull of {pull}; `gpuyard images pulls` lists them."
                )
            pull = latest
        return f"/image-pulls/{pull if isinstance(pull, str) else pull.id}"


def _ids(api: Servers, servers: Sequence[Server | str] | None) -> list[str] | None:
    return None if servers is None else api.ids_of(servers)
