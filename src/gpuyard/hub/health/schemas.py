from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from gpuyard.hub.api.fields import DAY_S, Answer, Body, Name, satisfying
from gpuyard.hub.health.tables import MaintenanceState
from gpuyard.protocol.drills import GpuDrill, ServerDrill
from gpuyard.protocol.health import Verdict

Note = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=1000),
    satisfying(r"[^\0]*", "must not hold a NUL character"),
]


class MaintenanceChange(Body):
    state: MaintenanceState
    note: Note | None = None
    grace_s: int | None = Field(
        default=None,
        ge=0,
        le=365 * DAY_S,
        description="With `draining`: stop what still runs after this time. Without it, the drain waits.",
    )

    @model_validator(mode="after")
    def _grace_only_for_a_drain(self) -> Self:
        if self.grace_s is not None and self.state != "draining":
            raise ValueError("can have grace_s only with the state draining")
        return self


class Maintenance(Answer):
    state: MaintenanceState
    note: str | None
    set_by: str
    set_at: datetime
    stop_at: datetime | None
    drained_at: datetime | None


class Fault(Answer):
    code: str
    cause: str
    cure: str
    command: str | None


class Finding(Answer):
    check: str
    code: str
    verdict: Verdict
    detail: str
    cure: str | None
    command: str | None
    blocks: Literal["gpu-work", "all-work"] | None


class DiskUser(Answer):
    kind: str
    name: str
    size_bytes: int
    owner: str | None


class Disk(Answer):
    path: str
    used_bytes: int
    free_bytes: int
    percent: float
    users: list[DiskUser]


class Drill(Answer):
    fault: GpuDrill | ServerDrill
    gpu_uuid: str | None


class Checkup(Answer):
    findings: list[Finding]
    disks: list[Disk]
    drills: list[Drill] | None = Field(description="The injected faults; null where the server is real.")


class DrillChange(Body):
    fault: GpuDrill | ServerDrill
    gpu_uuid: Name | None = None
    active: bool = True

    @model_validator(mode="after")
    def _names_its_target(self) -> Self:
        of_gpu = self.fault in get_args(GpuDrill)
        if of_gpu != (self.gpu_uuid is not None):
            raise ValueError(f"must have {'a' if of_gpu else 'no'} gpu_uuid with the fault {self.fault}")
        return self
