"""Projects: groups of people who share folders, images and a quota."""

from collections.abc import Sequence
from datetime import datetime

from gpuyard.client.connection import NULL, Connection, Record
from gpuyard.client.lookup import find


class Project(Record, frozen=True, kw_only=True):
    id: str
    name: str
    members: tuple[str, ...] = ()  # usernames
    managers: tuple[str, ...] = ()  # those of them who run it
    quota_gpus: float | None = None
    created_at: datetime | None = None


class Projects:
    """Wherever a project is asked for, its name, its id or a `Project` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self, name: str, members: Sequence[str] = (), *, managers: Sequence[str] = (), quota_gpus: float | None = None
    ) -> Project:
        body = {"name": name, "members": members, "managers": managers, "quota_gpus": quota_gpus}
        return self._connection.create(Project, "/projects", body)

    def get(self, project: Project | str) -> Project:
        text = project.id if isinstance(project, Project) else project
        return find("project", text, self.list(), lambda found: [found.name])

    def change(
        self,
        project: Project | str,
        *,
        name: str | None = None,
        members: Sequence[str] | None = None,
        managers: Sequence[str] | None = None,
    ) -> Project:
        """`members` and `managers` are whole new lists. What is left as None stays as it is."""
        body = {"name": name, "members": members, "managers": managers}
        return self._connection.parse(Project, self._connection.request("PATCH", self._path(project), body))

    def set_quota(self, project: Project | str, gpus: float | None) -> Project:
        """The most GPUs that its work holds at once. None takes the quota away."""
        answer = self._connection.request("PATCH", self._path(project), {"quota_gpus": NULL if gpus is None else gpus})
        return self._connection.parse(Project, answer)

    def delete(self, project: Project | str) -> None:
        self._connection.request("DELETE", self._path(project))

    def list(self) -> list[Project]:
        """Your own. An admin's list holds all."""
        return list(self._connection.pages(Project, "/projects"))

    def _path(self, project: Project | str) -> str:
        return f"/projects/{(project if isinstance(project, Project) else self.get(project)).id}"
