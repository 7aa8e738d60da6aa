"""Joining: the one HTTP exchange in which an agent swaps a join token for its place in the fleet."""

import re
import secrets
from typing import NamedTuple

from msgspec import Struct

from gpuyard.errors import GpuyardError

CA_PATH = "/ca.pem"
STANDBY_HEADER = "X-Gpuyard-Standby"  # on each 503 of a standby, which has done nothing
JOIN_PATH = "/api/v1/agents"

_TOKEN = re.compile(r"(?P<secret>gyj_[0-9a-f]{32})(?:\.(?P<fingerprint>[0-9a-f]{64}))?")


class MalformedJoinToken(GpuyardError):
    def __init__(self) -> None:
        super().__init__("That is not a whole join token; copy it again from Add server on the Server page.")


class JoinToken(NamedTuple):
    secret: str
    ca_fingerprint: str | None  # SHA-256 of the DER form of the hub's own CA; None where the hub has none

    @classmethod
    def generate(cls, ca_fingerprint: str | None) -> "JoinToken":
        return cls(f"gyj_{secrets.token_hex(16)}", ca_fingerprint)

    @classmethod
    def parse(cls, text: str) -> "JoinToken":
        match = _TOKEN.fullmatch(text.strip())
        if match is None:
            raise MalformedJoinToken
        return cls(match["secret"], match["fingerprint"])

    def __str__(self) -> str:
        return f"{self.secret}.{self.ca_fingerprint}" if self.ca_fingerprint else self.secret


class JoinRequest(Struct, frozen=True, kw_only=True):
    token: str
    # The agent makes and stores its own credential before it asks, so after a lost answer it can ask again
    # without a second token. 32 to 200 characters.
    credential: str
    name: str  # the hub adds a number where the name is taken
    machine_id: str | None = None


class Joined(Struct, frozen=True, kw_only=True):
    server_id: str
    name: str
