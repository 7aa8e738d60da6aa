from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.hubs.candidate import hub_id
from gpuyard.hub.hubs.duties import Role, role_of
from gpuyard.hub.store import roll
from gpuyard.hub.store.base import now
from gpuyard.hub.store.engines import shown
from gpuyard.hub.store.roll import About

router = api_router("hub")


class KnownHub(Answer):
    id: str
    name: str = Field(description="Its machine's.")
    url: str
    role: Role
    version: str
    started_at: datetime
    last_seen_at: datetime
    active_since: datetime | None
    problem: str | None = Field(description="Why it cannot take over, or what it lacks.")


class Hubs(Answer):
    items: list[KnownHub] = Field(description="The active one first. One that is gone is listed for a day.")
    database: Literal["sqlite", "postgresql"]
    database_address: str = Field(description="With no password.")
    term: int = Field(description="It rises whenever a hub becomes the active one. 0 on SQLite.")


@router.get("/hubs")
async def list_hubs(call: Annotated[Call, taking(Action.VIEW_HUBS)]) -> Hubs:
    hub, lock = call.hub, call.hub.candidate and call.hub.candidate.lock
    own_id = lock.holder if lock else hub_id(hub.address)
    known = await call.read(lambda db: roll.known_hubs(db.connection())) if lock else []
    others = sorted((each for each in known if each.id != own_id), key=lambda each: (each.about.url, each.id))
    others.sort(key=lambda each: role_of(each) == "gone")
    return Hubs(
        items=[
            _view(own_id, hub.about, "active", now(), lock.since if lock else hub.about.started_at),
            *(_view(each.id, each.about, role_of(each), each.seen_at, None) for each in others),
        ],
        database="postgresql" if lock else "sqlite",
        database_address=shown(hub.store.engine.url),
        term=lock.term if lock else 0,
    )


def _view(id_: str, about: About, role: Role, seen_at: datetime, active_since: datetime | None) -> KnownHub:
    return KnownHub(
        id=id_,
        name=about.name,
        url=about.url,
        role=role,
        version=about.version,
        started_at=about.started_at,
        last_seen_at=seen_at.astimezone(UTC),
        active_since=active_since and active_since.astimezone(UTC),
        problem=about.problem,
    )
