from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from gpuyard.hub.api.fields import DAY_S, Answer, Body, Line, Name


class JoinTokenRequest(Body):
    uses: int = Field(default=1, ge=1, le=100_000)
    expires_in_s: int = Field(default=DAY_S, ge=1, le=365 * DAY_S)


class JoinToken(Answer):
    id: str
    uses_left: int
    created_at: datetime
    expires_at: datetime


class NewJoinToken(JoinToken):
    token: str
    hub_url: str
    loopback_only: bool = Field(description="Only this machine can reach the hub at hub_url.")
    url_given: bool = Field(description="hub_url is the hub's --url. Otherwise it follows from its --host.")
    install_command: str = Field(description="The line to paste on a server that has no gpuyard.")
    agent_command: str = Field(description="The line to paste where gpuyard is installed.")


class JoinRequest(BaseModel):
    """`protocol.join.JoinRequest`, with its limits. Unlike a person's request, it may hold fields that are unknown."""

    token: Line
    credential: Annotated[str, StringConstraints(min_length=32, max_length=200)]
    name: Name
    machine_id: Line | None = None


class Joined(Answer):
    server_id: str
    name: str
