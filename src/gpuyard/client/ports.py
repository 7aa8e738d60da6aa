"""The web pages that containers serve, and who they are shared with."""

from collections.abc import Sequence

from gpuyard.client.connection import Connection, Record
from gpuyard.client.containers import Container, Containers
from gpuyard.client.errors import NotFound
from gpuyard.client.lookup import find
from gpuyard.client.projects import Project, Projects


class _Named(Record, frozen=True, kw_only=True):
    id: str
    name: str


class Port(Record, frozen=True, kw_only=True):
    port: int
    name: str | None = None  # of the template, where this is its app's port
    base_path: str
    keep_prefix: bool
    users: tuple[str, ...] = ()
    projects: tuple[_Named, ...] = ()
    link: str


class SharedPort(Record, frozen=True, kw_only=True):
    container_id: str
    container_name: str
    owner: str
    running: bool
    port: int
    name: str | None = None
    link: str


class Ports:
    """Where `port` is None, it is that of the container's app."""

    def __init__(self, connection: Connection, containers: Containers) -> None:
        self._connection = connection
        self._containers = containers

    def ticket(self, container: Container | str, port: int | None = None, *, path: str = "") -> str:
        """An address that works once, within a minute, for a browser or anything else that keeps cookies."""
        return self._connection.ticket(f"{self._route(*self._openable(container, port))}/tickets", {"path": path})

    def link(self, container: Container | str, port: int | None = None) -> str:
        """An address that lasts. It asks whoever follows it to sign in."""
        return "{}/open/{}/{}/".format(self._connection.settings.url, *self._openable(container, port))

    def set_up(self, container: Container | str, port: int | None = None, *, keep_prefix: bool) -> Port:
        return self._change(self._own(container, port), keep_prefix=keep_prefix)

    def share(
        self,
        container: Container | str,
        port: int | None = None,
        *,
        users: Sequence[str] = (),
        projects: Sequence[Project | str] = (),
    ) -> Port:
        """Also with these. In a notebook they can then run code as its owner."""
        target = self._own(container, port)
        usernames, named = self._shares(*target)
        ids = [*(project.id for project in named), *(Projects(self._connection).get(each).id for each in projects)]
        return self._change(target, users=[*usernames, *_names(users)], project_ids=ids)

    def unshare(
        self,
        container: Container | str,
        port: int | None = None,
        *,
        users: Sequence[str] = (),
        projects: Sequence[Project | str] = (),
    ) -> Port:
        """No longer with these or, where none is named, with anyone. Their open connections close."""
        target = self._own(container, port)
        usernames, named = self._shares(*target) if users or projects else ((), ())
        if unknown := _names(users) - set(usernames):
            raise NotFound(404, "not-shared", f"Port {target[1]} is not shared with {min(unknown)}.")
        texts = [each if isinstance(each, str) else each.id for each in projects]
        gone = [find("share", text, named, lambda project: [project.name]) for text in texts]
        ids = [project.id for project in named if project not in gone]
        return self._change(target, users=sorted(set(usernames) - _names(users)), project_ids=ids)

    def remove(self, container: Container | str, port: int) -> None:
        """Withdraws its shares, and forgets how it was set up."""
        self._connection.request("DELETE", self._route(*self._own(container, port)))

    def shared_with_me(self) -> list[SharedPort]:
        return list(self._connection.pages(SharedPort, "/shared-ports"))

    def list(self, container: Container | str) -> list[Port]:
        return list(self._connection.pages(Port, f"/containers/{self._containers.get(container).id}/ports"))

    def _own(self, container: Container | str, port: int | None) -> tuple[str, int]:
        found = self._containers.get(container)
        if port is not None:
            return found.id, port
        if found.app is None:
            raise NotFound(404, "no-app", f"{found.name} was not made from a template with an app; name the port.")
        return found.id, found.app.port

    def _openable(self, container: Container | str, port: int | None) -> tuple[str, int]:
        try:
            return self._own(container, port)
        except NotFound:
            for each in sorted(self.shared_with_me(), key=lambda shared: shared.name is None):
                names = each.container_id, each.container_name, f"{each.owner}/{each.container_name}"
                if container in names and port in (None, each.port):
                    return each.container_id, each.port
            raise

    def _shares(self, container_id: str, port: int) -> tuple[Sequence[str], Sequence[_Named]]:
        return next(((each.users, each.projects) for each in self.list(container_id) if each.port == port), ((), ()))

    def _change(self, target: tuple[str, int], **fields: object) -> Port:
        return self._connection.parse(Port, self._connection.request("PATCH", self._route(*target), fields))

    def _route(self, container_id: str, port: int) -> str:
        return f"/containers/{container_id}/ports/{port}"


def _names(users: Sequence[str]) -> set[str]:
    if isinstance(users, str):
        raise TypeError('users is a list, such as ["member1"]')
    return {username.strip().lower() for username in users}
