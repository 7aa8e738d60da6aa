from datetime import datetime

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.shared.ssh import MAX_KEY_BYTES


class NewSshKey(Body):
    public_key: str = Field(max_length=MAX_KEY_BYTES, description="The text of a .pub file, or PuTTY's public form.")
    name: Name | None = Field(default=None, description="By default the key's comment.")


class SshKey(Answer):
    id: str
    owner: str
    name: str
    algorithm: str
    fingerprint: str
    created_at: datetime
    used_at: datetime | None


class SshAddress(Answer):
    host: str
    port: int
    host_key: str
    host_key_fingerprint: str
    logins: dict[str, str] = Field(description="The name to log in as, by the id of each of your own containers.")
