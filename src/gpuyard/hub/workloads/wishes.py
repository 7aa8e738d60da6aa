"""From the body of a request to what is stored, for containers and tasks alike."""

import re

import msgspec
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action
from gpuyard.hub.builds.privacy import require_unambiguous
from gpuyard.hub.errors import Forbidden, Invalid
from gpuyard.hub.homes import places
from gpuyard.hub.homes.placing import NO_ROOT
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act
from gpuyard.hub.pools.tables import PRESENT, Pool
from gpuyard.hub.projects.rules import require_project
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.schemas import NewContainer, NewWorkload
from gpuyard.hub.workloads.tables import Wish
from gpuyard.scheduler.model import AGENTS


def checked(db: Session, act: Act, hub: Hub, new: NewWorkload) -> tuple[Wish, Project | None]:
    owner = db.get_one(User, act.actor.user_id)
    require_unambiguous(db, owner, new.image)
    require_usable(db, owner, new.image)
    require_root_allowed(owner, bool(new.root))
    new = new.model_copy(update={"pool_id": _pool_of(db, hub.fleet, new)})
    if new.urgent and not act.actor.may(Action.OVERSEE):
        raise Forbidden("urgent-refused", "Only an admin's work can be urgent; `priority` orders your own.")
    home = _has_home_unasked(db, hub.fleet, owner, new) if new.home is None else new.home
    new = new.model_copy(update={"home": home, "root": bool(new.root)})
    project = require_project(db, act.actor, new.project_id) if new.project_id else None
    return msgspec.convert(new, Wish, from_attributes=True), project


def _pool_of(db: Session, fleet: Fleet, new: NewWorkload) -> str | None:
    """To name a node is to name its pool."""
    if new.pool_id not in (None, AGENTS) and db.scalar(PRESENT.where(Pool.id == new.pool_id)) is None:
        raise Invalid("no-such-pool", "That pool does not exist, or was removed; choose another.")
    if new.server_id is None:
        return new.pool_id
    if (server := fleet.find(new.server_id)) is None:
        raise Invalid("no-such-server", "There is no server with that server_id.")
    if new.pool_id not in (None, server.record.pool_id):
        raise Invalid("other-pool", f"{server.name} is not in that pool; name only one of the two.")
    return server.record.kubernetes_pool_id or new.pool_id


def require_still_in_project(db: Session, owner: User, project_id: str | None) -> None:
    if project_id:
        require_project(db, owner.actor, project_id)


def require_root_allowed(owner: User, root: bool) -> None:
    if root and not owner.may_be_root:
        raise Forbidden("root-refused", NO_ROOT)


def _has_home_unasked(db: Session, fleet: Fleet, owner: User, new: NewWorkload) -> bool:
    """A container has. A task has where the home, or the one that would be made, ties it to no server."""
    if isinstance(new, NewContainer):
        return True
    if new.pool_id not in (None, AGENTS):
        return db.scalars(PRESENT.where(Pool.id == new.pool_id)).one().settings.home_access == "ReadWriteMany"
    if home := places.home_of(db, owner):
        return home.server_id is None
    storages = [storage for server in fleet.servers() if (storage := places.storage_of(server))]
    return bool(storages) and all(storage.shared_root for storage in storages)


def name_after(image: str, workload_id: str) -> str:
    program = re.split("[:@]", image.partition("@")[0].rpartition("/")[2])[0]
    return f"{program[:40].lower().replace(' ', '-')}-{workload_id[:4]}"
