"""Public keys, and where SSH clients connect."""

from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import HubError
from gpuyard.client.lookup import find
from gpuyard.shared.ssh import PRIVATE_KEY_REFUSAL, holds_private_key


class SshKey(Record, frozen=True, kw_only=True):
    id: str
    owner: str
    name: str
    algorithm: str
    fingerprint: str
    created_at: datetime | None = None
    used_at: datetime | None = None


class SshAddress(Record, frozen=True, kw_only=True):
    host: str
    port: int
    host_key: str
    host_key_fingerprint: str
    logins: dict[str, str]  # the name to log in as, by the id of each of the user's own containers


class Ssh:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def address(self) -> SshAddress:
        return self._connection.get(SshAddress, "/ssh")

    def keys(self, *, everyone: bool = False) -> list[SshKey]:
        """The user's own. An admin can ask for everyone's."""
        return list(self._connection.pages(SshKey, "/ssh-keys", everyone=str(everyone).lower()))

    def add_key(self, public_key: str, *, name: str | None = None) -> SshKey:
        """A private key is refused before anything is sent."""
        if holds_private_key(public_key):
            raise HubError(422, "private-key", PRIVATE_KEY_REFUSAL)
        return self._connection.create(SshKey, "/ssh-keys", {"public_key": public_key, "name": name})

    def delete_key(self, key: SshKey | str, *, everyone: bool = False) -> None:
        """By its name, fingerprint or id. Connections that were made with it close."""
        if isinstance(key, str):
            key = find("key", key, self.keys(everyone=everyone), lambda key: [key.name, key.fingerprint])
        self._connection.request("DELETE", f"/ssh-keys/{key.id}")
