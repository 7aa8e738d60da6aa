from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.homes.tables import MoveState


class NewMove(Body):
    server_id: Name


class Move(Answer):
    id: str
    state: MoveState = Field(description="It is `copying` until the home can be used again.")
    server_id: str
    server_name: str
    unasked: bool
    done_bytes: int
    total_bytes: int | None
    reason: str | None
    started_at: datetime


class Home(Answer):
    user_id: str
    owner: str
    place: Literal["none", "server", "shared", "existing"]
    server_id: str | None
    server_name: str | None
    shared_root: str | None
    path: str | None
    problem: str | None = Field(description="Why it cannot be reached now.")
    unrecorded_on: list[str] = Field(description="If there is no home to use: the servers that report one, by name.")
    move_refusal: str | None = Field(description="Why it cannot be moved now.")
    home_bytes: int | None
    container_bytes: int | None = Field(description="What the owner's containers have written outside the home.")
    measured_at: datetime | None
    quota_bytes: int | None
    over_quota: bool
    stopped_containers: list[str] = Field(description="Those that stay on the home's server if the home moves.")
    move: Move | None = Field(description="The latest.")
