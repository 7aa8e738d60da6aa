from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Moment, Name
from gpuyard.hub.code.schemas import CodeId
from gpuyard.hub.workloads.schemas import Load, NewWorkload, Placement
from gpuyard.hub.workloads.states import State as RunState
from gpuyard.protocol.gangs import MAX_MEMBERS

MAX_SERVERS = MAX_MEMBERS
MAX_RETRIES = 100
MAX_PREREQUISITES = 100

ShownState = Literal["queued", "starting", "running", "cancelling", "succeeded", "failed", "cancelled", "unknown"]


class NewTask(NewWorkload):
    servers: int = Field(default=1, ge=1, le=MAX_SERVERS, strict=True, description="Each gets all that is asked for.")
    retries: int = Field(default=0, ge=0, le=MAX_RETRIES, strict=True, description="Further attempts after a failure.")
    after: Annotated[list[Name], Field(max_length=MAX_PREREQUISITES)] = Field(
        default=[], description="The ids of tasks that must succeed first."
    )
    code_id: CodeId | None = Field(default=None, description="From POST /code. A copy is its working directory.")
    start_at: Moment | None = Field(default=None, description="It joins the queue no sooner than this.")


class Used(Answer):
    mean: Load
    peak: Load
    busy_gpus: int | None


class Run(Answer):
    """One attempt on one server."""

    id: str
    attempt: int
    rank: int
    state: RunState
    reason: str | None
    server_id: str | None
    server_name: str | None
    gpu_uuids: list[str]
    exit_code: int | None
    started_at: datetime | None
    ended_at: datetime | None
    given: Load | None
    used: Used | None


class Advice(Answer):
    field: str = Field(description="Of the request.")
    value: float | None = Field(description="What to ask for next time.")
    text: str


class Task(Placement):
    """`assigned_server_id`, `gpu_uuids` and `docker_id` are those of its first server, in its latest attempt."""

    state: ShownState
    servers: int
    retries: int
    after: list[str]
    start_at: datetime | None
    code_id: str | None
    sweep_id: str | None
    parameters: dict[str, str] | None
    schedule_id: str | None
    attempt: int = Field(description="The number of its latest, from 1; 0 until it joins the queue.")
    runs: list[Run] = Field(description="Of its last 20 attempts.")
    advice: list[Advice] = Field(description="From what it used, once it has ended.")
    no_advice: str | None = Field(description="Why one that succeeded has none.")
