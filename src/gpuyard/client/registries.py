"""Private registries. A password goes in, and never comes out again."""

from gpuyard.client.connection import NULL, Connection, Record
from gpuyard.client.lookup import find
from gpuyard.client.projects import Project, Projects
from gpuyard.client.servers import Server, Servers

_TEST_TIMEOUT_S = 120


class Registry(Record, frozen=True, kw_only=True):
    id: str
    address: str
    username: str
    has_password: bool
    project_id: str | None
    project_name: str | None


class Registries:
    """Wherever a registry is asked for, its address, its id or a `Registry` will do."""

    def __init__(self, connection: Connection, servers: Servers, projects: Projects) -> None:
        self._connection = connection
        self._servers = servers
        self._projects = projects

    def get(self, registry: Registry | str) -> Registry:
        text = registry if isinstance(registry, str) else registry.id
        return find("registry", text, self.list(), lambda candidate: [candidate.address])

    def create(self, address: str, username: str, password: str, *, project: Project | str | None = None) -> Registry:
        """With a `project`, only its members may use images from this address."""
        body = {"address": address, "username": username, "password": password, "project_id": self._id_of(project)}
        return self._connection.create(Registry, "/registries", body)

    def change(
        self,
        registry: Registry | str,
        *,
        address: str | None = None,
        username: str | None = None,
        password: str | None = None,
        project: Project | str | None = None,
    ) -> Registry:
        """A new address forgets the password. A `project` of "" opens it to everyone."""
        body = {"address": address, "username": username, "password": password, "project_id": self._id_of(project)}
        return self._connection.parse(Registry, self._connection.request("PATCH", self._path(registry), body))

    def test(self, registry: Registry | str, server: Server | str | None = None) -> str:
        """The name of the server that signed in. Raises HubError, with the cause, if it could not."""
        body = {"server_id": self._servers.id_of(server) if server else None}
        answer = self._connection.request("POST", f"{self._path(registry)}/test", body, timeout_s=_TEST_TIMEOUT_S)
        return str(self._connection.json(answer)["server_name"])

    def delete(self, registry: Registry | str) -> None:
        self._connection.request("DELETE", self._path(registry))

    def list(self) -> list[Registry]:
        return list(self._connection.pages(Registry, "/registries"))

    def _id_of(self, project: Project | str | None) -> object:
        return None if project is None else self._projects.get(project).id if project else NULL

    def _path(self, registry: Registry | str) -> str:
        return f"/registries/{(self.get(registry) if isinstance(registry, str) else registry).id}"
