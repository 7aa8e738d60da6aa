from typing import Annotated

from fastapi import Query

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.builds.privacy import known_names
from gpuyard.hub.images import listing, rules
from gpuyard.hub.images.holdings import Holdings
from gpuyard.hub.images.schemas import (
    CatalogueImage,
    DeletedImage,
    FleetImage,
    Image,
    ImageCopy,
    ImageDeletion,
    ImagePin,
    Prune,
    Pruned,
)
from gpuyard.hub.workloads.schemas import ImageName
from gpuyard.protocol.images import canonical

router = api_router("images")
Viewing = Annotated[Call, taking(Action.VIEW_SERVERS)]


@router.get("/servers/{id}/images")
async def list_images(id: Id, paging: Paged, call: Viewing) -> Page[Image]:
    """One item for each tag, by name, and then the images with no tag."""
    viewer = await _viewer(call)
    return paging.of_values(
        await rules.images_of(call.hub, call.actor, call.hub.fleet.get(id), viewer.sees),
        lambda image: f"{image.repository or '~'} {image.tag} {image.id}",
        lambda image: image,
    )


@router.post("/servers/{id}/images/prune")
async def prune_images(id: Id, call: Annotated[Call, taking(Action.CLEAR_IMAGES)], body: Prune | None = None) -> Pruned:
    """Delete every image that no container uses, unless it is pinned, waiting work needs it or gpuyard saved it."""
    pruned = await rules.clear_images(call.hub, call.act, id, body or Prune())
    names = await call.read(lambda db: known_names(db, call.actor, (each.name for each in pruned.spared)))
    for each in pruned.spared:
        each.name = names.get(each.name, each.name)
    return pruned


async def _viewer(call: Call) -> listing.Viewer:
    return await call.read(lambda db: listing.viewer_of(db, call.actor))


@router.get("/images")
async def list_fleet_images(paging: Paged, call: Viewing, untagged: bool = False) -> Page[FleetImage]:
    """Every name that a server holds, or that is pinned. With `untagged`, also the images that have only an id."""
    viewer = await _viewer(call)
    holdings = call.hub.service(Holdings).refresh()
    names = listing.names_for(viewer, holdings, untagged)
    return paging.of_values(names, str, lambda name: listing.fleet_image(viewer, name, holdings.summary(name)))


@router.get("/images/servers")
async def list_image_copies(image: Annotated[ImageName, Query()], paging: Paged, call: Viewing) -> Page[ImageCopy]:
    """The servers that hold an image."""
    viewer = await _viewer(call)
    copies = listing.copies_of(viewer, call.hub.service(Holdings).refresh(), call.hub.fleet, canonical(image))
    return paging.of_values(copies, lambda copy: f"{copy.server_name} {copy.server_id}", lambda copy: copy)


@router.get("/images/catalogue")
async def list_catalogue(call: Viewing) -> Page[CatalogueImage]:
    """Well-known images to start from."""
    viewer = await _viewer(call)
    return Page(items=listing.catalogue(viewer, call.hub.service(Holdings).refresh(), call.hub.fleet), next=None)


@router.put("/images/pin", status_code=204)
async def pin_image(body: ImagePin, call: Annotated[Call, taking(Action.PIN_IMAGE)]) -> None:
    """Nothing in gpuyard deletes a pinned image, on any server."""
    await call.change(lambda db: rules.set_pin(db, call.act, canonical(body.image), body.pinned))


@router.post("/images/delete")
async def delete_image(body: ImageDeletion, call: Annotated[Call, taking(Action.DELETE_IMAGE)]) -> DeletedImage:
    """From each server that holds it, unless clearing that server's images would spare it."""
    return DeletedImage(servers=await rules.delete_image(call.hub, call.act, canonical(body.image), body.server_ids))
