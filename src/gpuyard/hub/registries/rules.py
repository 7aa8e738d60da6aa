from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.rules import projects_of, require_project
from gpuyard.hub.registries.schemas import NewRegistry, RegistryChange
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.users.tables import User
from gpuyard.protocol.images import Login, canonical, locate, split_tag

MAX_REGISTRIES = 200


def registry_of(registries: Iterable[Registry], image: str) -> Registry | None:
    """The one with the longest address that the image lies under."""
    repository = split_tag(canonical(image).partition("@")[0])[0]
    place = "{}/{}/".format(*locate(repository))
    under = (registry for registry in registries if place.startswith(f"{registry.address}/"))
    return max(under, key=lambda registry: len(registry.address), default=None)


def is_open_to(db: Session, registry: Registry, user: User) -> bool:
    if registry.project_id is None or user.role == "admin":
        return True
    return registry.project_id in db.scalars(projects_of(user.id)).all()


def login_for(db: Session, vault: Vault, user: User, image: str) -> Login | None:
    """With a lost key there is none, so that public images can still be pulled."""
    registry = registry_of(db.scalars(select(Registry)), image)
    with suppress(Conflict):
        return require_login(vault, registry) if registry and is_open_to(db, registry, user) else None
    return None


def require_login(vault: Vault, registry: Registry) -> Login:
    if registry.sealed_password is None:
        raise Conflict("no-password", f"No password is stored for {registry.address}; give it one.")
    host = registry.address.partition("/")[0]
    return Login(address=host, username=registry.username, password=vault.unseal(registry.sealed_password))


def find(db: Session, act: Act, registry_id: str) -> Registry:
    registry = db.get(Registry, registry_id)
    if registry is None:
        raise NotFound("no-such-registry", "There is no registry with that id.")
    act.about("registry", registry.id, registry.address)
    return registry


def create(db: Session, act: Act, vault: Vault, new: NewRegistry) -> Registry:
    act.about("registry", None, new.address)
    _require_free_address(db, new.address)
    if (db.scalar(select(func.count(Registry.id))) or 0) >= MAX_REGISTRIES:
        raise Conflict("too-many-registries", f"There are {MAX_REGISTRIES} registries; delete some first.")
    registry = Registry(address=new.address, username=new.username, sealed_password=vault.seal(new.password))
    registry.project = require_project(db, act.actor, new.project_id) if new.project_id else None
    db.add(registry)
    return _described(db, act, registry)


def change(db: Session, act: Act, vault: Vault, registry_id: str, change: RegistryChange) -> Registry:
    registry = find(db, act, registry_id)
    if change.address not in (None, registry.address):
        _require_free_address(db, change.address)
        # Or whoever may change an address could have the password sent to a host of their own.
        registry.address, registry.sealed_password = change.address, None
    registry.username = change.username or registry.username
    if change.password:
        registry.sealed_password = vault.seal(change.password)
    if "project_id" in change.model_fields_set and change.project_id != registry.project_id:
        registry.project = require_project(db, act.actor, change.project_id) if change.project_id else None
    return _described(db, act, registry)


def _require_free_address(db: Session, address: str) -> None:
    if db.scalar(select(Registry.id).where(Registry.address == address)):
        raise Conflict("address-taken", f"{address} is listed already; change that one, or add a path to this one.")


def _described(db: Session, act: Act, registry: Registry) -> Registry:
    db.flush()
    act.about("registry", registry.id, registry.address)
    act.detail = f"As {registry.username}, for {registry.project.name if registry.project else 'everyone'}."
    return registry
