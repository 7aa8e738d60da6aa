from typing import Annotated, Any, get_args

from pydantic import Field
from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer
from gpuyard.hub.api.paging import Page
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.auth.settings import SignInSettings
from gpuyard.hub.backups.settings import BackupSettings
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.builds.settings import BuildSettings
from gpuyard.hub.directories.settings import LdapSettings, OidcSettings
from gpuyard.hub.homes.settings import HomeSettings
from gpuyard.hub.images.settings import AllowedImages, ImageCleanup
from gpuyard.hub.load.settings import IdleSettings, ShareSettings
from gpuyard.hub.log.settings import LogSettings
from gpuyard.hub.network.settings import NetworkSettings
from gpuyard.hub.notices.settings import MailSettings
from gpuyard.hub.overview.checklist import OverviewSettings
from gpuyard.hub.power.demand_settings import DemandSettings
from gpuyard.hub.quotas.settings import QueueSettings
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.settings.section import Section
from gpuyard.hub.usage.settings import Prices

SECTIONS: tuple[type[Section], ...] = (
    # One line for each section.
    QueueSettings,
    BookingSettings,
    DemandSettings,
    IdleSettings,
    ShareSettings,
    NetworkSettings,
    MailSettings,
    HomeSettings,
    AllowedImages,
    BuildSettings,
    ImageCleanup,
    TaskFileSettings,
    LogSettings,
    BackupSettings,
    Prices,
    SignInSettings,
    LdapSettings,
    OidcSettings,
    OverviewSettings,
)

router = api_router("settings")
Viewing = Annotated[Call, taking(Action.VIEW_SETTINGS)]


class Setting(Answer):
    section: str
    name: str
    value: Any
    description: str | None
    nullable: bool = Field(description="Null unsets it.")


@router.get("/settings")
async def list_settings(call: Viewing) -> Page[Setting]:
    """Every setting, with what it does."""

    def every(db: Session) -> list[Setting]:
        return [
            Setting(
                section=kind.name,
                name=name,
                value=value,
                description=kind.model_fields[name].description,
                nullable=type(None) in get_args(kind.model_fields[name].annotation),
            )
            for kind in SECTIONS
            for name, value in kind.read(db).model_dump(mode="json").items()
        ]

    return Page(items=await call.read(every), next=None)


def _add_routes(kind: type[Section]) -> None:
    async def read(call: Viewing) -> Section:
        return await call.read(kind.read)

    async def change(body: Section, call: Annotated[Call, taking(Action.CHANGE_SETTINGS)]) -> Section:
        """A field that is left out stays as it is."""
        changes = body.model_dump(exclude_unset=True)
        return await call.change(
            lambda db: kind.model_validate(kind.read(db).model_dump() | changes).save(db, call.act)
        )

    change.__annotations__["body"] = kind
    path, name = f"/settings/{kind.name}", kind.name.replace("-", "_")
    router.add_api_route(path, read, response_model=kind, name=f"get_{name}_settings")
    router.add_api_route(path, change, methods=["PATCH"], response_model=kind, name=f"change_{name}_settings")


for section in SECTIONS:
    _add_routes(section)
