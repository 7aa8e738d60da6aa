from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from gpuyard.hub.api.fields import Body, Line, Name
from gpuyard.hub.workloads.schemas import Command, EnvName, ImageName, Word, require_small
from gpuyard.protocol.link import MAX_GPUS


class NewTemplate(Body):
    """In `command` and the values of `env`, {base_path} and {port} stand for the app's."""

    name: Name
    description: Line = ""
    image: ImageName
    command: Command = None
    skip_entrypoint: bool = Field(default=False, description="Run the command itself, not the image's ENTRYPOINT.")
    env: dict[EnvName, Word] = Field(default={}, max_length=500, description="Every user can read these.")
    gpus: int = Field(default=1, ge=0, le=MAX_GPUS, strict=True)
    gpu_share: float | None = Field(default=None, ge=0.001, lt=1)
    port: int | None = Field(default=None, ge=1, le=65535, strict=True, description="Of its web app, if it has one.")
    keep_prefix: bool = Field(default=False, description="The app answers under {base_path}, and not under /.")
    kind: Literal["jupyter"] | None = Field(default=None, description="How to tell that the app is busy.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_small(self)
        if self.gpu_share and self.gpus != 1:
            raise ValueError("asks for part of one GPU with gpu_share, so gpus must be 1")
        if self.skip_entrypoint and not self.command:
            raise ValueError("skips the image's entry point, so it needs a command")
        texts = [*(self.command or ()), *self.env.values()]
        if not self.port and (self.kind or any("{base_path}" in text or "{port}" in text for text in texts)):
            raise ValueError("describes a web app, so it needs a port")
        return self


class Template(NewTemplate):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    id: str
