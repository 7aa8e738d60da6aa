"""The hub's own settings."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gpuyard.client.connection import NULL, Connection, Record
from gpuyard.client.errors import NotFound
from gpuyard.client.uploads import send_file


class Setting(Record, frozen=True, kw_only=True):
    section: str
    name: str
    value: Any
    description: str | None = None
    nullable: bool = False  # None unsets it

    @property
    def key(self) -> str:
        return f"{self.section}.{self.name}"


class FieldChange(Record, frozen=True, kw_only=True):
    name: str
    old: Any
    new: Any


class SettingsChange(Record, frozen=True, kw_only=True):
    part: str  # `settings`, or the name of a list
    name: str
    action: str  # add, change or delete
    fields: tuple[FieldChange, ...] = ()


class SettingsApplied(Record, frozen=True, kw_only=True):
    changes: tuple[SettingsChange, ...]
    secrets: tuple[str, ...]  # those that must be typed again


class Policies:
    """A setting's key is its section and its name, as in `network.reachable`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> Setting:
        settings = {setting.key: setting for setting in self.list()}
        if key not in settings:
            near = get_close_matches(key[:80], settings, 1, cutoff=0.8)
            hint = f"did you mean {near[0]}?" if near else "`gpuyard settings` lists them."
            raise NotFound(404, "setting-not-found", f'There is no setting "{key[:80]}"; {hint}')
        return settings[key]

    def set(self, key: str, value: object) -> Setting:
        setting = self.get(key)
        self._connection.request(
            "PATCH", f"/settings/{setting.section}", {setting.name: NULL if value is None else value}
        )
        return self.get(key)

    def export(self) -> str:
        """The settings file, which is YAML and holds no secret."""
        return self._connection.request("GET", "/settings/file").text

    def apply(self, file: Path | str | bytes, *, dry_run: bool = False, prune: bool = False) -> SettingsApplied:
        """`file` is a path, or the content. `prune` deletes what a list in it lacks, but never a user."""
        query = {"dry_run": dry_run, "prune": prune}
        return send_file(self._connection, SettingsApplied, "/settings/file", file, query)

    def list(self) -> list[Setting]:
        return list(self._connection.pages(Setting, "/settings"))
