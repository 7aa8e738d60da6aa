from pydantic import Field

from gpuyard.hub.settings.section import Section


class BackupSettings(Section):
    name = "backups"

    every_hours: int | None = Field(
        default=None, ge=1, le=8760, description="How often the hub backs itself up; by default, never."
    )
    keep: int = Field(default=7, ge=1, le=1000, description="How many of its backups the hub keeps.")
