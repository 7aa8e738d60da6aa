from pydantic import Field

from gpuyard.hub.settings.section import Section

GB = 10**9
_MOST_DAYS = 36_500


class TaskFileSettings(Section):
    name = "task-files"

    log_mb: int = Field(default=50, ge=1, le=1000, description="Of a longer log, the beginning and the end are kept.")
    outputs_gb: float = Field(default=10, ge=0, le=100_000, description="The outputs that are kept of one run.")
    gb_per_user: float = Field(default=100, ge=0, le=10**6, description="A user's logs, outputs and code together.")
    log_days: int = Field(default=90, ge=1, le=_MOST_DAYS, description="How long a log is kept.")
    output_days: int = Field(default=30, ge=1, le=_MOST_DAYS, description="How long outputs are kept.")
    code_days: int = Field(default=30, ge=1, le=_MOST_DAYS, description="How long code is kept after its last use.")
    task_days: int | None = Field(
        default=None, ge=1, le=_MOST_DAYS, description="How long an ended task is listed; for ever where it is empty."
    )
