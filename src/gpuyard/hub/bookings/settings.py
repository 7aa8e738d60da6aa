from pydantic import Field

from gpuyard.hub.settings.section import Section

_DAY_MINUTES = 24 * 60


class BookingSettings(Section):
    name = "bookings"

    members_may_book: bool = Field(default=True, description="Off: only admins and projects' managers can book.")
    notice_hours: float = Field(
        default=12,
        ge=0,
        le=24 * 14,
        description="A member's booking that starts sooner gets only GPUs that nobody uses or waits for.",
    )
    member_gpu_hours: float = Field(
        default=48, ge=1, le=1_000_000, description="The most GPU-hours that a member books in any seven days."
    )
    member_days_ahead: int = Field(default=120, ge=1, le=366, description="How far ahead a member can book.")
    member_fleet_percent: int = Field(
        default=50, ge=1, le=100, description="The part of all GPUs that members together can book for one time."
    )
    warning_minutes: int = Field(
        default=15, ge=0, le=_DAY_MINUTES, description="Nothing is stopped for a booking sooner after its warning."
    )
    lapse_minutes: int = Field(
        default=30, ge=1, le=_DAY_MINUTES, description="A booking that is unused for this long gives up its GPUs."
    )
