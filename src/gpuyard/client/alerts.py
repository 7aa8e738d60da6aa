"""Alerts, and the channels that they are sent to."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from gpuyard.client.connection import PAGE_SIZE, Connection, Record
from gpuyard.client.lookup import find

KINDS = ("offline", "gpu-fault", "heat", "disk", "driver-mismatch", "check", "backup", "restore", "pool", "standby")
_TEST_TIMEOUT_S = 60


class Alert(Record, frozen=True, kw_only=True):
    id: int
    kind: str
    server_id: str
    server_name: str
    cause: str
    started_at: datetime
    gpu_uuid: str | None = None
    gpu_ordinal: int | None = None
    cure: str | None = None
    command: str | None = None
    ended_at: datetime | None = None
    ending: str | None = None  # why it ended, where it was not mended


class AlertChannel(Record, frozen=True, kw_only=True):
    id: str
    name: str
    service: str
    kinds: tuple[str, ...]
    last_sent_at: datetime | None = None
    last_error: str | None = None  # None once a message has gone through
    last_error_at: datetime | None = None


class Alerts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def open(self) -> list[Alert]:
        """Newest first."""
        return list(self._connection.pages(Alert, "/alerts", state="open"))

    def recent(self, limit: int | None = None) -> Iterator[Alert]:
        """Open or ended, newest first, fetched as they are read."""
        return islice(self._connection.pages(Alert, "/alerts", limit or PAGE_SIZE), limit)


class AlertChannels:
    """Wherever a channel is asked for, its name, its id or an `AlertChannel` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, channel: AlertChannel | str) -> AlertChannel:
        text = channel if isinstance(channel, str) else channel.id
        return find("channel", text, self.list(), lambda candidate: [candidate.name])

    def create(self, name: str, url: str, *, kinds: Sequence[str] | None = None) -> AlertChannel:
        """`url` is an Apprise URL. With no `kinds`, it gets every alert."""
        self._connection.settings.check_safe_for_passwords()
        return self._connection.create(AlertChannel, "/alert-channels", {"name": name, "url": url, "kinds": kinds})

    def change(
        self,
        channel: AlertChannel | str,
        *,
        name: str | None = None,
        url: str | None = None,
        kinds: Sequence[str] | None = None,
    ) -> AlertChannel:
        if url:
            self._connection.settings.check_safe_for_passwords()
        answer = self._connection.request("PATCH", self._path(channel), {"name": name, "url": url, "kinds": kinds})
        return self._connection.parse(AlertChannel, answer)

    def test(self, channel: AlertChannel | str) -> None:
        """Send a message now. Raises HubError, with the reason, if it does not arrive."""
        self._connection.request("POST", f"{self._path(channel)}/test", timeout_s=_TEST_TIMEOUT_S)

    def delete(self, channel: AlertChannel | str) -> None:
        self._connection.request("DELETE", self._path(channel))

    def list(self) -> list[AlertChannel]:
        return list(self._connection.pages(AlertChannel, "/alert-channels"))

    def _path(self, channel: AlertChannel | str) -> str:
        return f"/alert-channels/{(self.get(channel) if isinstance(channel, str) else channel).id}"
