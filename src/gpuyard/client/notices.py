"""What the hub has told a user about their own work."""

from datetime import datetime

from gpuyard.client.connection import Connection, Record


class Notice(Record, frozen=True, kw_only=True):
    id: int
    at: datetime
    task_id: str | None = None
    sweep_id: str | None = None
    class_id: str | None = None
    container_id: str | None
    title: str | None
    code: str
    detail: str


class Notices:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def dismiss(self, notice: Notice | int) -> None:
        self._connection.request("DELETE", f"/notices/{notice.id if isinstance(notice, Notice) else notice:d}")

    def list(self) -> list[Notice]:
        """Newest first."""
        return list(self._connection.pages(Notice, "/notices"))
