"""What the hub and the SSH server ask each other."""

from msgspec import Struct


class Listen(Struct, frozen=True):
    """The hub asks. The answer is a Listening."""


class Listening(Struct, frozen=True):
    port: int
    host_key: str
    fingerprint: str


class WhoseKey(Struct, frozen=True):
    """The answer is the id of the account in use that has it, or empty. The client has proved nothing yet."""

    fingerprint: str


class Admit(Struct, frozen=True):
    """The client has proved that it holds the key. The answer is a ticket for an Entry."""

    fingerprint: str
    login: str | None  # a container's name or id; None for a jump
    address: str


class Entry(Struct, frozen=True):
    """A jump has no container."""

    workload_id: str = ""
    server_id: str = ""
