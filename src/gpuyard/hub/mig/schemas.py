from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body
from gpuyard.hub.workloads.schemas import Work


class MigInstance(Answer):
    uuid: str | None
    profile: str | None
    slice_start: int | None
    slice_count: int | None
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    work: Work | None = Field(default=None, description="Null where gpuyard did not make it.")


class MigOffer(Answer):
    profile: str
    memory_mib: int
    slice_count: int
    free_starts: list[int] = Field(description="The slices at which one could begin now.")
    count: int = Field(description="How many more fit together.")


class GpuMig(Answer):
    gpu_uuid: str
    ordinal: int
    enabled: bool
    pending: bool | None = Field(description="The mode after the GPU's next reset.")
    reset_command: str | None = Field(description="Makes a pending mode take effect.")
    slice_count: int | None = Field(description="Memory slices in all.")
    instances: list[MigInstance]
    offers: list[MigOffer]
    busy: str | None = Field(description="Why its mode cannot be changed now.")


class MigModeChange(Body):
    enabled: bool


class MigModeOutcome(Answer):
    outcome: Literal["done", "reset-needed", "reboot-needed"]
    detail: str
    command: str | None
