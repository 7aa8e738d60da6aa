from pydantic import Field

from gpuyard.hub.settings.section import Section

_WEEK_MINUTES = 7 * 24 * 60


class IdleSettings(Section):
    name = "idle"

    reclaim: bool = Field(default=False, description="Stop containers that hold a GPU and do nothing. Files are kept.")
    after_minutes: int = Field(default=120, ge=1, le=_WEEK_MINUTES, description="Warn the owner after this long idle.")
    warning_minutes: int = Field(default=30, ge=1, le=_WEEK_MINUTES, description="Stop it this long after the warning.")
    keep_hours: int = Field(default=8, ge=1, le=7 * 24, description="How long an owner can keep it, at each asking.")


class ShareSettings(Section):
    name = "shares"

    end_process: bool = Field(
        default=True, description="End the largest process of a container that stays over its share of GPU memory."
    )
    grace_s: int = Field(default=15, ge=0, le=3600, description="The seconds between the warning and that.")

    @property
    def ends_after_s(self) -> int | None:
        return self.grace_s if self.end_process else None
