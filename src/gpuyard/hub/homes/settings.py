from typing import ClassVar

from pydantic import Field

from gpuyard.hub.settings.section import Section

MAX_QUOTA_GIB = 1_000_000


class HomeSettings(Section):
    name: ClassVar[str] = "homes"

    quota_gib: float = Field(
        default=0,
        ge=0,
        le=MAX_QUOTA_GIB,
        description="Warn a user whose home and containers take more than this. Nothing is deleted. 0: no quota.",
    )
    small_home_mib: int = Field(
        default=1024,
        ge=0,
        le=2**20,
        description="A home up to this size that nothing uses is moved unasked to a server with room. 0: never.",
    )
