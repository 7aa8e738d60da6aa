from typing import Annotated, Self

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import Name
from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.act import Act
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.settings.section import Section

Names = Annotated[list[Name], Field(max_length=1000)]


class DemandSettings(Section):
    name = "power"

    follows_demand: bool = Field(
        default=False, description="Switch idle servers off, and wake them for the queue or a booking."
    )
    idle_minutes: int = Field(default=30, ge=1, le=7 * 24 * 60, description="Switch a server off after this long idle.")
    sleeps_a_day: int = Field(default=4, ge=1, le=100, description="One server is switched off at most this often.")
    wake_minutes: int = Field(
        default=15, ge=1, le=120, description="A server that is not online this long after its wake has failed."
    )
    busy_cpu_percent: int = Field(default=10, ge=1, le=100, description="A server with more CPU use is not idle.")
    always_on: Names = Field(default=[], description="The names of servers that are never switched off.")
    ignored_containers: Names = Field(
        default=[], description="The names of containers from outside gpuyard that keep no server on, such as monitors."
    )

    def save(self, db: Session, act: Act) -> Self:
        present = set(db.scalars(select(Server.name).where(Server.deleted_at.is_(None))))
        # A file of settings can reach a new hub before any server does.
        if present and (unknown := set(self.always_on) - present - set(self.read(db).always_on)):
            raise Invalid("no-such-server", f"There is no server named {min(unknown)}.")
        return super().save(db, act)


def follow_rename(db: Session, act: Act, old_name: str, new_name: str) -> None:
    """Or a new name would expose a server that must stay on."""
    settings = DemandSettings.read(db)
    if old_name in settings.always_on:
        names = [new_name if name == old_name else name for name in settings.always_on]
        settings.model_copy(update={"always_on": names}).save(db, Act(act.action, act.actor))
