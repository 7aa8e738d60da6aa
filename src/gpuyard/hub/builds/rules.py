"""What people do to own images."""

import re
from collections import Counter
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds import privacy
from gpuyard.hub.builds.schemas import Building, Saving, Sharing
from gpuyard.hub.builds.settings import BuildSettings
from gpuyard.hub.builds.tables import Build, OwnImage
from gpuyard.hub.errors import Conflict, Forbidden, Invalid, NotFound, Refusal
from gpuyard.hub.homes.places import owner_of
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.power.needs import require_awake
from gpuyard.hub.projects.rules import require_project
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id, now
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads import rules as workloads
from gpuyard.protocol.builds import (
    TYPED_PREFIX,
    Base,
    BeginBuild,
    FromContainer,
    FromDockerfile,
    Outcome,
    Tail,
    build_id_of,
)
from gpuyard.protocol.images import canonical

MAX_UNFINISHED_OF_A_USER = 2
WORKING = select(Build).where(Build.state == "working")


class Begun(NamedTuple):
    image: OwnImage
    server_id: str
    order: BeginBuild


def target_of(image: OwnImage) -> Target:
    return Target("image", image.id, image.name, image.owner_id)


def find(db: Session, act: Act, image_id: str) -> OwnImage:
    image = db.scalar(privacy.visible_to(act.actor).where(OwnImage.id == image_id))
    if image is None:
        raise NotFound("no-such-image", "You have no own image with that id.")
    act.target = target_of(image)
    return image


def find_own(db: Session, act: Act, image_id: str) -> OwnImage:
    image = find(db, act, image_id)
    if not act.actor.may_handle(image.owner_id):
        raise Forbidden("not-yours", f"{image.name} belongs to {image.owner.username}.")
    return image


def find_working(db: Session, act: Act, image_id: str) -> Build:
    image = find_own(db, act, image_id)
    if image.latest.state != "working":
        raise Conflict("not-working", f"{image.name} is not being saved or built now.")
    return image.latest


def save(db: Session, act: Act, hub: Hub, workload_id: str, wish: Saving) -> Begun:
    workload = workloads.find(db, act, workload_id)
    server = hub.fleet.find(workload.assigned_server_id)
    if server is None or workload.docker_id is None or workload.deleting:
        raise Conflict("no-files", f"{workload.name} has no files to save; start it first.")
    _require_open(hub, server)
    build = Build(id=new_id(), origin="saved", container_name=workload.name, server_id=server.id)
    act.detail = f"From the container {workload.owner.username}/{workload.name}."
    return _begin(db, act, wish.name, build, FromContainer(workload_id=workload.id))


def build(db: Session, act: Act, hub: Hub, wish: Building, images: dict[str, int]) -> Begun:
    """`images` are those that the Dockerfile uses, each with its line."""
    user, settings = db.get_one(User, act.actor.user_id), BuildSettings.read(db)
    bases = {}
    for name, line in images.items():
        try:
            require_usable(db, user, name)
        except Refusal as refusal:
            raise type(refusal)(refusal.code, f"Line {line} of the Dockerfile: {refusal}") from refusal
        there, content_id = privacy.on_servers(db, user, name)
        login = None if content_id else login_for(db, hub.vault, user, name)
        bases[name] = Base(name=there, content_id=content_id, login=login)
    server = _server_for(db, hub, wish.server_id, {canonical(base.name) for base in bases.values()})
    source = FromDockerfile(
        text=wish.dockerfile,
        args=wish.args,
        bases=bases,
        has_context=wish.context_bytes is not None,
        use_cache=wish.use_cache,
        cpus=settings.cpus,
        memory_mib=settings.memory_mib,
    )
    base_ids = tuple(filter(None, (build_id_of(base.name) for base in bases.values())))
    new = Build(id=new_id(), origin="built", dockerfile=wish.dockerfile, base_ids=base_ids, server_id=server.id)
    act.detail = f"On {server.name}, from {', '.join(images) or 'scratch'}."
    return _begin(db, act, wish.name, new, source)


def share(db: Session, act: Act, image_id: str, sharing: Sharing) -> OwnImage:
    image = find_own(db, act, image_id)
    if (sharing.visibility == "project") != (sharing.project_id is not None):
        raise Invalid("invalid", "Give a project_id with the visibility `project`, and only with that.")
    project = require_project(db, act.actor, sharing.project_id) if sharing.project_id else None
    image.visibility, image.project, image.project_id = sharing.visibility, project, sharing.project_id
    act.detail = f"For the project {project.name}." if project else f"Now: {sharing.visibility}."
    return image


def cancel(db: Session, act: Act, image_id: str) -> OwnImage:
    call_off(find_working(db, act, image_id))
    return find(db, act, image_id)


def delete(db: Session, act: Act, image_id: str) -> None:
    image = find_own(db, act, image_id)
    if image.latest.state == "working":
        call_off(image.latest)
    image.deleted_at, image.current_id = now(), None
    _forget_texts(db, image)


def finish(db: Session, build_id: str, outcome: Outcome, log: Tail) -> None:
    done = db.get_one(Build, build_id)
    image = db.get_one(OwnImage, done.own_image_id)
    if image.deleted_at is None and image.latest_id == done.id:
        done.log = log
    if done.state != "working":
        return
    done.ended_at = now()
    if outcome.image_id:
        done.state, done.image_id, done.size_bytes = "ready", outcome.image_id, outcome.size_bytes
        done.content_id = outcome.content_id
        done.holder_ids, image.current_id = (done.server_id,), done.id
        record_event(db, "image.ready", target_of(image))
    else:
        done.state = "failed"
        if outcome.problem:
            done.reason_code, done.reason = outcome.problem.code[:100], outcome.problem.detail[:2000]
        record_event(db, "image.failed", target_of(image), done.reason, "failed")


def call_off(working: Build) -> None:
    working.state, working.ended_at = "cancelled", now()


def _begin(db: Session, act: Act, typed: str, new: Build, source: FromContainer | FromDockerfile) -> Begun:
    user, settings = db.get_one(User, act.actor.user_id), BuildSettings.read(db)
    folder = f"{TYPED_PREFIX}{_folder_of(user)}/"
    name = canonical(typed if "/" in typed else folder + typed)
    act.about("image", None, name, user.id)
    image = db.scalar(privacy.PRESENT.where(OwnImage.name == name))
    if not name.startswith(folder) or (image and image.owner_id != user.id):
        raise Forbidden("not-yours", f"That name is someone else's; yours start with {folder}.")
    _require_room(list(db.scalars(privacy.PRESENT.where(OwnImage.owner_id == user.id))), image, settings)
    if image is None:
        db.add(image := OwnImage(id=new_id(), name=name, owner_id=user.id, latest_id=new.id))
        db.flush()
    _forget_texts(db, image)
    new.own_image_id, image.latest_id = image.id, new.id
    db.add(new)
    db.flush()
    db.refresh(image)
    act.target = target_of(image)
    order = BeginBuild(
        build_id=new.id, owner=owner_of(user), source=source, time_limit_s=settings.time_limit_minutes * 60
    )
    return Begun(image, new.server_id, order)


def _folder_of(user: User) -> str:
    """A username can hold characters that an image's name cannot."""
    if re.fullmatch(r"[a-z0-9]+(?:[._-][a-z0-9]+)*", user.username):
        return user.username
    return "-".join([*re.findall(r"[a-z0-9]+", user.username), user.id[:6]])


def _require_room(own: list[OwnImage], replaced: OwnImage | None, settings: BuildSettings) -> None:
    if replaced and replaced.latest.state == "working":
        raise Conflict("image-busy", f"{replaced.name} is still being made; wait, or cancel that first.")
    if sum(image.latest.state == "working" for image in own) >= MAX_UNFINISHED_OF_A_USER:
        raise Conflict("too-many-builds", f"{MAX_UNFINISHED_OF_A_USER} of your images are being made; wait for one.")
    others = [image for image in own if image is not replaced]
    if len(others) >= settings.images_per_user:
        raise Conflict("too-many-images", f"You may have {settings.images_per_user} own images; delete one first.")
    if sum(image.current.size_bytes or 0 for image in others if image.current) >= settings.gb_per_user * 1e9:
        raise Conflict("too-many-images", f"Your own images may take {settings.gb_per_user:g} GB; delete one first.")


def _forget_texts(db: Session, image: OwnImage) -> None:
    if earlier := db.get(Build, image.latest_id):
        earlier.log = earlier.dockerfile = None


def _require_open(hub: Hub, server: LiveServer) -> None:
    server.require_agent("no container on it can be saved as an image")
    require_awake(hub, [server])
    # A cordoned server can still save: that is how people rescue their work from it.
    server.require_link()
    if any(finding.blocks == "all-work" for finding in server.checkup.findings):
        raise Conflict("server-closed", f"{server.name} {server.closed}.")


def _server_for(db: Session, hub: Hub, server_id: str | None, bases: set[str]) -> LiveServer:
    """The choice is steady, so that a second build finds the first one's cache."""
    if server_id:
        server = hub.fleet.find(server_id)
        if server is None:
            raise Invalid("no-such-server", "There is no server with that server_id.")
        server.require_agent("it builds no images")
        require_awake(hub, [server])
        if server.closed:
            raise Conflict("server-closed", f"{server.name} {server.closed}.")
        return server
    busy = Counter(working.server_id for working in db.scalars(WORKING))
    servers = [server for server in hub.fleet.with_agents() if server.closed is None]
    if not servers:
        require_awake(hub, [server for server in hub.fleet.servers() if server.power.asleep])
        raise Conflict("no-server", "No server can build now: it takes one with an agent that is online and open.")
    kinds = Counter(map(_architecture, servers))
    return min(
        servers,
        key=lambda s: (-kinds[_architecture(s)], busy[s.id], len(bases - s.contents.image_names), s.name),
    )


def _architecture(server: LiveServer) -> str | None:
    return server.record.host.architecture if server.record.host else None
