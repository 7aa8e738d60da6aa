"""The fleet's images, as one user may see them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.images.access import is_allowed
from gpuyard.hub.images.catalogue import CATALOGUE
from gpuyard.hub.images.holdings import Holdings, Summary
from gpuyard.hub.images.schemas import CatalogueImage, FleetImage, ImageCopy
from gpuyard.hub.images.settings import AllowedImages
from gpuyard.hub.images.tables import Pin
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.registries.rules import is_open_to, registry_of
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.rules import visible_to
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.cuda import CudaNeed, Driver
from gpuyard.protocol.facts import ContainerFacts


@dataclass
class Viewer:
    allowed: list[str]
    pins: set[str]
    owners: dict[str | None, str]  # by id, of the workloads that they may see
    registries: Collection[Registry]
    closed: Collection[Registry]  # to them

    def sees(self, name: str) -> bool:
        if is_own_name(name):  # own images have a list of their own
            return False
        return not self.closed or registry_of(self.registries, name) not in self.closed

    def may_use(self, name: str) -> bool:
        return is_allowed(self.allowed, name)


def viewer_of(db: Session, actor: Actor) -> Viewer:
    user, registries = db.get_one(User, actor.user_id), db.scalars(select(Registry)).all()
    owners = visible_to(actor).join(Workload.owner).with_only_columns(Workload.id, User.username)
    return Viewer(
        allowed=AllowedImages.read(db).allowed,
        pins=set(db.scalars(select(Pin.name))),
        owners=dict(db.execute(owners).all()),
        registries=registries,
        closed=[registry for registry in registries if not is_open_to(db, registry, user)],
    )


def names_for(viewer: Viewer, holdings: Holdings, untagged: bool) -> list[str]:
    """A pin is listed even where no server holds its image, or it could not be found to be undone."""
    held = (name for name in holdings.by_name if untagged or not name.startswith("sha256:"))
    return list(filter(viewer.sees, viewer.pins.union(held)))


def fleet_image(viewer: Viewer, name: str, summary: Summary) -> FleetImage:
    need = _need(name, summary)
    return FleetImage(
        name=name,
        server_count=len(summary.copies),
        version_count=summary.version_count,
        size_bytes=summary.size_bytes,
        last_used_at=summary.last_used_at,
        cuda=need.text if need else None,
        pinned=name in viewer.pins,
        allowed=viewer.may_use(name),
        **use_of(viewer, summary.containers),
    )


def copies_of(viewer: Viewer, holdings: Holdings, fleet: Fleet, name: str) -> list[ImageCopy]:
    return [
        ImageCopy(
            server_id=server.id,
            server_name=server.name,
            online=server.online,
            image_id=copy.facts.id,
            size_bytes=copy.facts.size_bytes,
            created_at=copy.facts.created_at,
            last_used_at=copy.facts.last_used_at,
            driver_too_old=bool((need := _need(name, Summary([copy]))) and not Driver.of(server.gpus).meets(need)),
            **use_of(viewer, copy.containers),
        )
        for server_id, copy in holdings.by_name.get(name, {}).items()
        if viewer.sees(name) and (server := fleet.find(server_id))
    ]


def catalogue(viewer: Viewer, holdings: Holdings, fleet: Fleet) -> list[CatalogueImage]:
    drivers = [Driver.of(server.gpus) for server in fleet.with_agents()]
    return [
        CatalogueImage(
            name=name,
            family=entry.family,
            purpose=entry.purpose,
            cuda=need.text if (need := _need(name, holdings.summary(name))) else None,
            allowed=viewer.sees(name) and viewer.may_use(name),
            server_count=len(holdings.by_name.get(name, ())),
            too_old_count=sum(not driver.meets(need) for driver in drivers) if need else 0,
        )
        for name, entry in CATALOGUE.items()
    ]


def _need(name: str, summary: Summary) -> CudaNeed | None:
    return summary.cuda or (CATALOGUE[name].cuda if name in CATALOGUE else None)


def use_of(viewer: Viewer, containers: Collection[ContainerFacts]) -> dict[str, Any]:
    owners = [viewer.owners.get(container.workload_id) for container in containers]
    return {
        "running": any(container.running for container in containers),
        "container_count": len(containers),
        "users": sorted(set(filter(None, owners))),
        "unnamed_count": owners.count(None),
    }
