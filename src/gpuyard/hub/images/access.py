"""Who may use which image."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.privacy import check_own
from gpuyard.hub.errors import Forbidden
from gpuyard.hub.images.patterns import matches
from gpuyard.hub.images.settings import AllowedImages
from gpuyard.hub.registries.rules import is_open_to, registry_of
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.users.tables import User
from gpuyard.protocol.images import may_be_id
from gpuyard.shared.listing import first_names

_NAMED_AT_MOST = 20
_REGISTRIES = select(Registry)


def is_allowed(allowed: list[str], image: str) -> bool:
    return not allowed or (not may_be_id(image) and any(matches(pattern, image) for pattern in allowed))


def require_usable(db: Session, user: User, image: str) -> None:
    """Also where a server holds the image already, as no registry is asked then."""
    if check_own(db, user, image):
        return
    allowed = AllowedImages.read(db).allowed
    registries = db.scalars(_REGISTRIES).all()
    if may_be_id(image) and (allowed or not all(is_open_to(db, each, user) for each in registries)):
        detail = f"{image} could be the id of any image, and not all are allowed here; give its name with its tag."
        raise Forbidden("image-not-allowed", detail)
    if not is_allowed(allowed, image):
        detail = f"The image {image} is not allowed here; these are: {first_names(allowed, _NAMED_AT_MOST)}."
        raise Forbidden("image-not-allowed", detail)
    if (registry := registry_of(registries, image)) and not is_open_to(db, registry, user):
        detail = f"Images from {registry.address} are for one project's members, and {user.username} is not one."
        raise Forbidden("image-not-allowed", detail)
