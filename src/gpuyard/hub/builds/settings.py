from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.act import Act
from gpuyard.hub.registries.rules import registry_of, require_login
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.settings.section import Section
from gpuyard.hub.store.vault import Vault
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.images import Login, is_image_name, split_tag


def _repository(name: str) -> str:
    if name and (not is_image_name(name) or "/" not in name or "@" in name or split_tag(name)[1] or is_own_name(name)):
        raise ValueError("must be a registry and a path with no tag, such as registry.example:5000/gpuyard/own")
    return name


def login_to(db: Session, vault: Vault, repository: str) -> Login | None:
    """The hub's own, whichever project the registry is for. Raises Conflict."""
    registry = registry_of(db.scalars(select(Registry)), repository)
    return require_login(vault, registry) if registry else None


class BuildSettings(Section):
    name = "builds"

    time_limit_minutes: float = Field(default=60, gt=0, le=1440, description="How long one save or build may take.")
    cpus: float = Field(default=4, ge=0.1, le=1024, description="The CPUs that a build may use.")
    memory_mib: int = Field(default=16384, ge=16, le=2**22, description="The memory that a build may use.")
    images_per_user: int = Field(default=10, ge=0, le=1000, description="How many own images a user may have.")
    gb_per_user: float = Field(
        default=100, gt=0, le=1e6, description="A user whose own images take more can only replace or delete them."
    )
    repository: Annotated[
        str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(_repository)
    ] = Field(default="", description="A path in a stored registry, to which each own image is also pushed.")

    def save(self, db: Session, act: Act) -> Self:
        is_new = self.repository not in ("", self.read(db).repository)
        if is_new and registry_of(db.scalars(select(Registry)), self.repository) is None:
            raise Invalid("no-such-registry", f"{self.repository} is in no stored registry; add that registry first.")
        return super().save(db, act)
