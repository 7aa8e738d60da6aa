from pydantic import Field

from gpuyard.hub.settings.section import Section

_MOST_DAYS = 36_500


class LogSettings(Section):
    name = "log"

    entry_days: int | None = Field(
        default=None, ge=1, le=_MOST_DAYS, description="How long the log's entries are kept; by default, for ever."
    )
    usage_days: int | None = Field(
        default=None, ge=1, le=_MOST_DAYS, description="How long the usage figures are kept; by default, for ever."
    )
