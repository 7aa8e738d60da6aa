"""How much a workload asks for, and how that is changed between two starts."""

from typing import Annotated, Self

import msgspec
from msgspec.structs import asdict
from pydantic import AfterValidator, Field, model_validator

from gpuyard.hub.api.fields import Body, Name
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.workloads.tables import Wish
from gpuyard.protocol.link import MAX_GPUS
from gpuyard.protocol.workloads import GPU_FIELDS, PARTS_OF_A_GPU, GpuShare
from gpuyard.scheduler.model import WHOLE, Start


class Size(Body):
    gpus: int = Field(default=1, ge=0, le=MAX_GPUS, strict=True)
    gpu_share: float | None = Field(default=None, gt=0, lt=1, description="A part of one GPU, such as 0.25.")
    gpu_memory_mib: int | None = Field(default=None, ge=1, le=2**24, description="A part of one GPU, by its memory.")
    mig_profile: Annotated[Name, AfterValidator(str.lower)] | None = Field(default=None, examples=["1g.5gb"])
    gpu_models: list[Name] = Field(default=[], max_length=32)
    cpus: float | None = Field(default=None, ge=0.01, le=4096)
    memory_mib: int | None = Field(default=None, ge=6, le=2**26)

    @model_validator(mode="after")
    def _one_part_of_one_gpu(self) -> Self:
        parts = [name for name in PARTS_OF_A_GPU if getattr(self, name)]
        if len(parts) > 1:
            raise ValueError(f"asks for part of a GPU with both {parts[0]} and {parts[1]}; give one")
        if parts and self.gpus != 1:
            raise ValueError(f"asks for part of one GPU with {parts[0]}, so gpus must be 1")
        return self


def resized(wish: Wish, size: Size) -> Wish:
    """What `size` leaves out stays, except that any word on GPUs replaces the whole of the earlier one."""
    named = size.model_fields_set & Size.model_fields.keys()
    changes = size.model_dump(include=named | GPU_FIELDS if named & GPU_FIELDS else named)
    return msgspec.convert(asdict(wish) | changes, Wish)


def share_of(wish: Wish, start: Start, server: LiveServer) -> GpuShare | None:
    if not (wish.gpu_share or wish.gpu_memory_mib):
        return None
    total_mib = server.gpu(start.gpu_uuids[0]).memory_usable_mib
    memory_mib = wish.gpu_memory_mib or (total_mib and total_mib * start.thousandths // WHOLE)
    return GpuShare(thousandths=start.thousandths, memory_mib=memory_mib)
