import asyncio
from collections.abc import Callable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.builds.privacy import shown_to
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.images.holdings import Holdings
from gpuyard.hub.images.pulls import chosen_servers
from gpuyard.hub.images.schemas import DeletedCopy, Image, Prune, Pruned
from gpuyard.hub.images.tables import Pin
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.queue import images_of_waiting_work
from gpuyard.protocol.calls import ClearedImages, ClearImages
from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.images import split_tag

PREVIEW_TIMEOUT_S = 120
CLEAR_TIMEOUT_S = 1800  # deleting hundreds of gigabytes of layers is slow
DELETIONS_AT_ONCE = 32
MAX_PINS = 1000


async def images_of(hub: Hub, actor: Actor, server: LiveServer, sees: Callable[[str], bool]) -> list[Image]:
    server.require_agent("its cluster looks after its images")
    if server.inventory is None:
        raise Conflict("server-offline", f"{server.name} is offline, and has not reported its images.")
    if problem := server.inventory.docker_problem:
        raise Conflict(problem.code, problem.detail)
    images, used = server.inventory.images, {container.image_id for container in server.inventory.containers}
    shown = await hub.store.read(lambda db: shown_to(db, actor, images))
    return [
        Image(
            id=image.id,
            repository=repository,
            tag=tag,
            size_bytes=image.size_bytes,
            created_at=image.created_at,
            in_use=image.id in used,
        )
        for image in shown
        for repository, tag in (
            map(split_tag, filter(None if image.own else sees, image.tags)) if image.tags else [(None, None)]
        )
    ]


async def clear_images(hub: Hub, act: Act, server_id: str, prune: Prune) -> Pruned:
    server = hub.fleet.get(server_id)
    act.about("server", server.id, server.name)
    server.require_agent("its cluster looks after its images")
    link = server.require_link()
    needed, pinned = await hub.store.read(lambda db: spared_names(db, server.id))
    request = ClearImages(
        dry_run=prune.dry_run,
        needed=needed,
        pinned=pinned,
        only=None if prune.only is None else tuple(prune.only),
    )
    if prune.dry_run:
        return Pruned.model_validate(await link.call(request, ClearedImages, PREVIEW_TIMEOUT_S))
    await hub.store.write(act.announce)
    cleared = await link.call(request, ClearedImages, CLEAR_TIMEOUT_S)
    await hub.store.write(lambda db: record_event(db, "image.cleared", act.target, what_went(cleared)))
    return Pruned.model_validate(cleared)


def spared_names(db: Session, server_id: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that are needed, and those that are pinned. An agent that knows no pins still spares what is needed."""
    pinned = tuple(db.scalars(select(Pin.name)))
    return (*images_of_waiting_work(db, server_id), *pinned), pinned


def what_went(cleared: ClearedImages) -> str:
    return f"Freed about {cleared.reclaimed_bytes / 1e9:,.2f} GB. Deleted: {', '.join(cleared.removed) or 'none'}."


def set_pin(db: Session, act: Act, name: str, pinned: bool) -> None:
    act.about("image", None, name)
    act.detail = "Pinned." if pinned else "Unpinned."
    pin = db.get(Pin, name)
    if pin and not pinned:
        db.delete(pin)
    elif pinned and not pin:
        if (db.scalar(select(func.count(Pin.name))) or 0) >= MAX_PINS:
            raise Conflict("too-many-pins", f"{MAX_PINS:,} images are pinned; unpin some first.")
        db.add(Pin(name=name))


async def delete_image(hub: Hub, act: Act, name: str, server_ids: list[str] | None) -> list[DeletedCopy]:
    act.about("image", None, name)
    chosen = chosen_servers(hub.fleet, server_ids)
    copies = hub.service(Holdings).refresh().by_name.get(name, {})
    holders = sorted((hub.fleet.get(id_) for id_ in chosen & copies.keys()), key=lambda server: server.name)
    if not holders:
        raise NotFound("no-such-image", f"{'None of those servers' if server_ids else 'No server'} holds {name}.")
    slots = asyncio.Semaphore(DELETIONS_AT_ONCE)

    async def delete_from(server: LiveServer, image: ImageFacts) -> DeletedCopy:
        listed = name if image.tags else image.id
        result = DeletedCopy(server_id=server.id, server_name=server.name, deleted=False)
        try:
            async with slots:
                needed, pinned = await hub.store.read(lambda db: spared_names(db, server.id))
                request = ClearImages(dry_run=False, needed=needed, pinned=pinned, only=(listed,))
                cleared = await server.require_link().call(request, ClearedImages, CLEAR_TIMEOUT_S)
        except Conflict as error:
            result.reason_code, result.reason = error.code, str(error)
        else:
            spared = next((each for each in cleared.spared if each.name == listed), None)
            result.reason_code, result.reason = (spared.reason_code, spared.reason) if spared else (None, None)
            result.deleted, result.reclaimed_bytes = spared is None, cleared.reclaimed_bytes
        return result

    held = [(server, copies[server.id].facts) for server in holders]
    await hub.store.write(act.announce)
    results = await asyncio.gather(*(delete_from(*each) for each in held))
    names = ", ".join(result.server_name for result in results if result.deleted) or "no server"
    detail = f"Freed about {sum(result.reclaimed_bytes for result in results) / 1e9:,.2f} GB. Deleted from {names}."
    await hub.store.write(lambda db: record_event(db, "image.deleted", act.target, detail))
    return results
