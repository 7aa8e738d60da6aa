"""The hub's own settings."""

from typing import Any

from gpuyard.client.connection import NULL, Connection, Record
from gpuyard.client.errors import NotFound


class Setting(Record, frozen=True, kw_only=True):
    section: str
    name: str
    value: Any
    description: str | None = None

    @property
    def key(self) -> str:
        return f"{self.section}.{self.name}"


class Policies:
    """A setting's key is its section and its name, as in `network.reachable`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> Setting:
        found = next((setting for setting in self.list() if setting.key == key), None)
        if found is None:
            raise NotFound(
                404, "setting-not-found", f'There is no setting "{key[:80]}"; `gpuyard settings` lists them.'
            )
        return found

    def set(self, key: str, value: object) -> Setting:
        setting = self.get(key)
        self._connection.request(
            "PATCH", f"/settings/{setting.section}", {setting.name: NULL if value is None else value}
        )
        return self.get(key)

    def list(self) -> list[Setting]:
        return list(self._connection.pages(Setting, "/settings"))
