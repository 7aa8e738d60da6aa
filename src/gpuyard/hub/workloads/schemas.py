from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from gpuyard.hub.api.fields import Answer, Name, satisfying
from gpuyard.hub.workloads.sizes import Size
from gpuyard.hub.workloads.states import State
from gpuyard.protocol.images import MAX_NAME_LENGTH, is_image_name
from gpuyard.protocol.workloads import RESERVED_ENV
from gpuyard.shared.commands import command_of

# All of a server's orders travel in one message, so no single one may be huge.
MAX_COMMAND_AND_ENV_BYTES = 64 * 1024
MAX_WORD_LENGTH = 32_768
MAX_TIME_LIMIT_S = 366 * 24 * 3600

Kind = Literal["task", "container"]


def _image_name(name: str) -> str:
    if not is_image_name(name):
        raise ValueError("must be a Docker image name in lower case, such as pytorch/pytorch:latest")
    return name


def _not_reserved(name: str) -> str:
    if name in RESERVED_ENV:
        raise ValueError("is set by gpuyard itself; ask for GPUs with `gpus`")
    return name


def _words(command: object) -> object:
    if isinstance(command, str) and len(command) > MAX_WORD_LENGTH:  # it may become one; shlex is slow
        raise ValueError(f"must have at most {MAX_WORD_LENGTH:,} characters")
    try:
        return (command_of(command) or None) if isinstance(command, str) else None if command == [] else command
    except ValueError as error:
        raise ValueError(f"cannot be read: {str(error).removesuffix('.')}") from error


def require_small(request: BaseModel) -> None:
    if len(request.model_dump_json(include={"command", "env"}).encode()) > MAX_COMMAND_AND_ENV_BYTES:
        raise ValueError(f"must have at most {MAX_COMMAND_AND_ENV_BYTES // 1024} KiB of command and env together")


ImageName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_image_name)
]
Word = Annotated[
    str, StringConstraints(max_length=MAX_WORD_LENGTH), satisfying(r"[^\0]*", "must not hold a NUL character")
]
_Words = Annotated[list[Word], Field(max_length=4096)]
_Text = Annotated[str, StringConstraints(max_length=MAX_WORD_LENGTH)]
Command = Annotated[
    _Words | None,
    BeforeValidator(_words, json_schema_input_type=_Words | _Text | None),
    Field(description="Its words, or shell text. Text runs under `sh -c` only where it needs a shell."),
]
EnvName = Annotated[
    str,
    StringConstraints(max_length=256),
    satisfying(r"[A-Za-z_][A-Za-z0-9_.-]*", "is no variable name; use letters, digits and _"),
    AfterValidator(_not_reserved),
]


class Setup(Size):
    """What a stopped container can change when it starts again."""

    home: bool | None = Field(
        default=None,
        description="$HOME is your lasting home. By default a container has it, and a task where homes are shared.",
    )
    root: bool | None = Field(default=None, description="Run as root, where an admin allows it.")
    time_limit_s: int | None = Field(default=None, ge=1, le=MAX_TIME_LIMIT_S, description="Then it is stopped.")


class StartOptions(Setup):
    wait: bool = Field(default=False, description="Queue where nothing fits now, instead of answering 409.")


class NewWorkload(Setup):
    image: ImageName
    name: Name | None = None
    command: Command = None
    env: dict[EnvName, Word] = Field(default={}, max_length=500)
    server_id: Name | None = None
    pool_id: Name | None = Field(default=None, description="`agents`, or a pool's id. Null: the first that has room.")
    project_id: Name | None = None
    priority: int = Field(default=0, ge=-100, le=100, strict=True, description="Higher goes first among your own work.")
    urgent: bool = Field(default=False, description="For admins: it goes before everyone's work.")
    preemptible: bool = Field(
        default=False, description="It may borrow idle quota, and is then stopped to give it back."
    )

    @model_validator(mode="after")
    def _small_enough(self) -> Self:
        require_small(self)
        return self


class NewContainer(NewWorkload, StartOptions):
    image: ImageName = Field(default_factory=str, description="Required, unless the template names it.")
    template_id: Name | None = Field(default=None, description="Its values stand in for those that are left out.")
    unique_name: bool = Field(default=False, description="Refuse a name that another of your containers has.")

    @model_validator(mode="after")
    def _has_image(self) -> Self:
        if not (self.image or self.template_id):
            raise ValueError("needs an image, or a template_id")
        return self


class Pull(Answer):
    done_bytes: int
    total_bytes: int | None


class Load(Answer):
    cpus: float | None
    memory_mib: float | None
    gpu_percent: float | None
    gpu_memory_mib: float | None


class Work(Answer):
    """A container or a task, where another answer names it."""

    kind: Kind
    id: str = Field(description="Of the task or the container.")
    name: str
    owner: str


class Share(Answer):
    fraction: float = Field(description="Of the GPU, in steps of 0.001.")
    memory_mib: int | None


class App(Answer):
    port: int
    base_path: str
    keep_prefix: bool
    kind: str | None


class Mount(Answer):
    kind: Literal["home", "folder"]
    path: str
    read_only: bool


class Placement(Answer):
    """What containers and tasks have in common."""

    id: str
    name: str
    owner: str
    image: str
    command: list[str] | None
    env: dict[str, str]
    gpus: int
    gpu_models: list[str]
    cpus: float | None
    memory_mib: int | None
    server_id: str | None
    gpu_share: float | None
    gpu_memory_mib: int | None
    mig_profile: str | None
    time_limit_s: int | None
    priority: int
    urgent: bool
    preemptible: bool
    home: bool
    root: bool
    mounts: list[Mount] = Field(description="As of its latest start. Deleting the container deletes none of them.")
    pool_id: str | None
    project_id: str | None
    project_name: str | None
    reason: str | None
    reason_code: str | None
    estimated_start: datetime | None = Field(default=None, description="While it waits.")
    no_estimate_reason: str | None = Field(default=None, description="While it waits: why there is no estimated_start.")
    assigned_server_id: str | None
    server_name: str | None
    assigned_pool_id: str | None
    pool_name: str | None = Field(description="Of the pool that it was placed in.")
    simulated: bool
    gpu_uuids: list[str] = Field(description="The GPUs that it holds now.")
    mig_uuid: str | None
    share: Share | None = Field(description="The part of a GPU that it holds now.")
    docker_id: str | None
    exit_code: int | None
    pull: Pull | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class Container(Placement):
    template_id: str | None
    template_name: str | None
    app: App | None
    state: State | Literal["unknown"]
    deleting: bool
    idle_stop_at: datetime | None = Field(description="When it will be stopped, unless it is used or kept.")
    kept_until: datetime | None
