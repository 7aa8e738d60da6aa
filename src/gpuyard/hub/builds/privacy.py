"""Who can see and use an own image. The agent checks again, by what a name leads to on its engine."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from sqlalchemy import Select, and_, bindparam, func, or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.builds.settings import BuildSettings
from gpuyard.hub.builds.tables import Build, OwnImage
from gpuyard.hub.errors import Conflict, Invalid
from gpuyard.hub.projects.tables import Member
from gpuyard.hub.store.statements import among
from gpuyard.hub.users.tables import User
from gpuyard.protocol.builds import build_id_of, is_own_name, tag_of
from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.images import canonical, split_tag

PRESENT = select(OwnImage).where(OwnImage.deleted_at.is_(None))
_WITH_ID = select(Build.id).where(Build.image_id.startswith(bindparam("text"))).limit(1)
_PUSHED_TO = select(Build.id).where(Build.pushed_to == bindparam("text")).limit(1)
_NAMED_WITH = PRESENT.with_only_columns(OwnImage.name).where(
    OwnImage.owner_id == bindparam("owner_id"), func.lower(OwnImage.name).contains(bindparam("part"), escape="!")
)
_ID = re.compile(r"sha256:([0-9a-f]+)|([0-9a-f]{8,64})")


def visible_to(actor: Actor) -> Select[OwnImage]:
    if actor.may(Action.OVERSEE):
        return PRESENT
    projects = select(Member.project_id).where(Member.user_id == actor.user_id)
    in_project = and_(OwnImage.visibility == "project", OwnImage.project_id.in_(projects))
    return PRESENT.where(or_(OwnImage.owner_id == actor.user_id, OwnImage.visibility == "everyone", in_project))


def _named(db: Session, user: User, name: str) -> OwnImage | None:
    actor = user.actor
    return db.scalar(visible_to(actor).where(OwnImage.name == canonical(name)))


def on_servers(db: Session, user: User, name: str) -> tuple[str, str | None]:
    """The name for a spec, and its `content_id`. An agent refuses an own image's name that comes with no id."""
    image = _named(db, user, name) if is_own_name(name) else None
    return (tag_of(image.current.id), image.current.content_id) if image and image.current else (name, None)


def check_own(db: Session, user: User, name: str) -> bool:
    """Whether it names an own image. It refuses one that the user cannot have, and every other way to name one."""
    if is_own_name(name):
        image = _named(db, user, name)
        if image is None:
            raise Invalid("image-not-found", f"The image {name} does not exist, or is not shared with you.")
        if image.current is None:
            raise Conflict("image-not-ready", f"The image {name} is not ready; its log says how far it got.")
        return True
    repository = split_tag(canonical(name).partition("@")[0])[0]
    kept_in = BuildSettings.read(db).repository
    digits = _ID.fullmatch(name)
    found, text = (_WITH_ID, f"sha256:{digits[1] or digits[2]}") if digits else (_PUSHED_TO, repository)
    if (kept_in and repository == split_tag(canonical(kept_in))[0]) or db.scalar(found, {"text": text}):
        raise Invalid("image-private", "An own image can be used only by its name, which starts with gpuyard.local/.")
    return False


def require_unambiguous(db: Session, user: User, name: str) -> None:
    """Whoever has built `detector` means that by the word, and Docker would run a stranger's image."""
    if "/" in name:
        return
    part = re.sub("[!%_]", r"!\g<0>", f"/{split_tag(name)[0]}:".lower())
    names = db.scalars(_NAMED_WITH, {"owner_id": user.id, "part": part}).all()
    if own := max(names, key=lambda each: each.endswith(canonical(name)), default=None):
        detail = f"{name} could be your own image or Docker Hub's; write {own}, or docker.io/library/{name}."
        raise Invalid("image-ambiguous", detail)


def shown_to(db: Session, actor: Actor, images: Sequence[ImageFacts]) -> list[ImageFacts]:
    """A server's images, with own ones under the names that people know, and without those that are private."""
    names = known_names(db, actor, (tag for image in images if image.own for tag in image.tags))
    shown = []
    for image in images:
        if tags := tuple(names[tag] for tag in image.tags if tag in names):
            shown.append(replace(image, tags=tags, digests=()))
        elif actor.may(Action.OVERSEE) or not (image.own or (image.saved and not image.tags)):
            shown.append(image)
    return shown


def known_names(db: Session, actor: Actor, tags: Iterable[str]) -> dict[str, str]:
    """What people call those of a server's tags that are own images. A replaced or deleted build has its id too."""
    images = select(OwnImage) if actor.may(Action.OVERSEE) else visible_to(actor)
    builds = images.add_columns(Build.id).join(Build, Build.own_image_id == OwnImage.id)
    return {
        tag_of(id): image.name if id == image.current_id and not image.deleted_at else f"{image.name} ({id[:8]})"
        for image, id in db.execute(builds.where(among(Build.id, list(filter(None, map(build_id_of, tags))))))
    }
