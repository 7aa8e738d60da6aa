from typing import Annotated

from pydantic import Field

from gpuyard.hub.settings.section import Section

HOUR_S = 3600
GpuQuota = Annotated[float, Field(ge=0, le=1_000_000)]


class QueueSettings(Section):
    name = "queue"

    user_quota_gpus: GpuQuota | None = Field(
        default=None, description="The most GPUs that a user with no quota of their own holds at once. Null: no limit."
    )
    half_life_hours: float = Field(
        default=72, ge=0.01, le=24 * 365, description="In fair share, past use counts half as much after this long."
    )
    grace_s: int = Field(default=60, ge=1, le=3600, description="Between SIGTERM to preempted work and its end.")
