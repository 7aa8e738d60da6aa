"""Shared folders and data sets."""

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find
from gpuyard.client.projects import Project, Projects


class FolderLack(Record, frozen=True, kw_only=True):
    server_name: str
    reason: str


class Folder(Record, frozen=True, kw_only=True):
    id: str
    name: str
    mounted_at: str
    read_only: bool
    path: str | None = None  # on the servers; only admins see it
    project_id: str | None = None  # None: for everyone
    project_name: str | None = None
    server_count: int = 0
    lacking: tuple[FolderLack, ...] = ()


def _names(folder: Folder) -> list[str]:
    return [folder.name, *([f"{folder.project_name}/{folder.name}"] if folder.project_name else [])]


class Folders:
    """Wherever a folder is asked for, its name, `project/name`, its id or a `Folder` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, name: str, path: str, *, read_only: bool = True, project: Project | str | None = None) -> Folder:
        """Without a project, it is for everyone's work."""
        project_id = None if project is None else Projects(self._connection).get(project).id
        body = {"name": name, "path": path, "read_only": read_only, "project_id": project_id}
        return self._connection.create(Folder, "/folders", body)

    def get(self, folder: Folder | str) -> Folder:
        text = folder.id if isinstance(folder, Folder) else folder
        return find("folder", text, self.list(), _names)

    def change(
        self,
        folder: Folder | str,
        *,
        name: str | None = None,
        path: str | None = None,
        read_only: bool | None = None,
        project: Project | str | None = None,
    ) -> Folder:
        """What is left as None stays as it is. A `project` of "" opens it to everyone."""
        old = self.get(folder)
        project_id = (
            old.project_id if project is None else Projects(self._connection).get(project).id if project else None
        )
        body = {"name": name or old.name, "path": path or old.path, "project_id": project_id}
        read_only = old.read_only if read_only is None else read_only
        answer = self._connection.request("PUT", f"/folders/{old.id}", {**body, "read_only": read_only})
        return self._connection.parse(Folder, answer)

    def delete(self, folder: Folder | str) -> None:
        """No file is deleted."""
        self._connection.request("DELETE", f"/folders/{self.get(folder).id}")

    def list(self) -> list[Folder]:
        """Everyone's and your projects'. An admin's list holds all."""
        return list(self._connection.pages(Folder, "/folders"))
