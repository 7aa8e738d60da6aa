"""The backups that a hub makes of itself, and its wait for its servers after a restore."""

from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import HubError
from gpuyard.client.waiting import looks, until


class Backup(Record, frozen=True, kw_only=True):
    name: str
    size_bytes: int
    made_at: datetime


class BackupStatus(Record, frozen=True, kw_only=True):
    folder: str  # on the hub's machine
    running: bool
    last_at: datetime | None = None
    last_problem: str | None = None  # why the last one failed
    last_file: str | None = None  # its name in the folder, if it succeeded
    next_at: datetime | None = None


class RestoreStatus(Record, frozen=True, kw_only=True):
    holding: bool  # the work that waited in the backup does not start yet
    backup_made_at: datetime | None = None
    awaited_servers: tuple[str, ...] = ()
    unknown_agents: tuple[str, ...] = ()  # the addresses of those that joined after the backup


class Backups:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def status(self) -> BackupStatus:
        return self._connection.get(BackupStatus, "/backups/status")

    def make(self, *, wait: bool = True) -> BackupStatus:
        """With `wait`, one that is under way ends first, and a backup that fails raises HubError."""
        if not wait:
            return self._begin()
        while True:
            before = self._once_idle()
            try:
                self._begin()
                break
            except HubError as error:
                if error.code != "backup-running":
                    raise
        if (status := self._once_idle()).last_at == before.last_at:
            raise HubError(409, "backup-failed", "The hub was stopped before the backup was made; try again.")
        if status.last_problem:
            raise HubError(409, "backup-failed", status.last_problem)
        return status

    def _begin(self) -> BackupStatus:
        return self._connection.parse(BackupStatus, self._connection.request("POST", "/backups"))

    def _once_idle(self) -> BackupStatus:
        return until(looks(self.status(), lambda _: self.status()), lambda status: not status.running)

    def restore_status(self) -> RestoreStatus:
        return self._connection.get(RestoreStatus, "/restore")

    def release(self) -> RestoreStatus:
        """Wait no longer for the servers. What they ran after the backup may then run a second time."""
        return self._connection.parse(RestoreStatus, self._connection.request("POST", "/restore/release"))

    def list(self) -> list[Backup]:
        """Oldest first."""
        return sorted(self._connection.pages(Backup, "/backups"), key=lambda backup: backup.made_at)
