import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import Query
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import job
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.builds import privacy, rules
from gpuyard.hub.builds.following import Following
from gpuyard.hub.builds.schemas import Building, BuildLog, BuildSource, ListedOwnImage, OwnImageView, Saving, Sharing
from gpuyard.hub.builds.tables import OwnImage
from gpuyard.hub.builds.views import own_image_view, with_use
from gpuyard.hub.errors import Invalid
from gpuyard.hub.gateway.tickets import Ticket, give_ticket
from gpuyard.hub.images.holdings import Holdings
from gpuyard.hub.images.listing import viewer_of
from gpuyard.protocol.builds import Tail, TakeContext, tag_of
from gpuyard.protocol.dockerfile import BadDockerfile, read_dockerfile

router = api_router("own images")
Viewing = Annotated[Call, taking(Action.VIEW_SERVERS)]
Making = Annotated[Call, taking(Action.BUILD_IMAGE)]


async def _begin(call: Call, rule: Callable[[Session], rules.Begun]) -> OwnImageView:
    following = call.hub.service(Following)
    begun: list[rules.Begun] = []  # none for a request that is repeated, and more where the database lost a transaction

    def create(db: Session) -> OwnImageView:
        begun.append(new := rule(db))
        following.expect(new.order.build_id)
        return own_image_view(new.image, call.hub.fleet)

    try:
        view = await call.create(OwnImageView, create)
        if begun:
            await following.begin(begun[-1].server_id, begun[-1].order)
    finally:
        following.expect_no_more({new.order.build_id for new in begun})
    return view


@router.post("/containers/{id}/save", status_code=202)
async def save_container(id: Id, body: Saving, call: Annotated[Call, taking(Action.SAVE_IMAGE)]) -> OwnImageView:
    """Its files become an image. Its variables, its command, the home and shared folders are left out."""
    return await _begin(call, lambda db: rules.save(db, call.act, call.hub, id, body))


@router.post("/own-images", status_code=202)
async def build_image(body: Building, call: Making) -> OwnImageView:
    """Build from a Dockerfile, on the owner's network."""
    call.act.about("image", None, body.name)
    try:
        recipe = await asyncio.to_thread(read_dockerfile, body.dockerfile, body.args)
    except BadDockerfile as error:
        raise Invalid("bad-dockerfile", str(error)) from error
    return await _begin(call, lambda db: rules.build(db, call.act, call.hub, body, recipe.images))


@router.post("/own-images/{id}/context")
async def open_context(id: Id, call: Making) -> Ticket:
    """A WebSocket that takes the build's folder as a tar archive."""
    build = await call.read(lambda db: rules.find_working(db, call.act, id))
    purpose = job(build.server_id, TakeContext(build_id=build.id))
    return await give_ticket(call, purpose, lambda _, actor: actor.require(Action.BUILD_IMAGE))


@router.get("/own-images")
async def list_own_images(paging: Paged, call: Viewing) -> Page[ListedOwnImage]:
    """Yours, and those that are shared with you. An admin's list holds everyone's."""
    query, tags = privacy.visible_to(call.actor), dict[str, str]()

    def view_of(image: OwnImage) -> OwnImageView:
        tags[image.id] = tag_of(image.current_id or "")
        return own_image_view(image, call.hub.fleet)

    page, viewer = await call.read(
        lambda db: (paging.of_rows(db, query, OwnImage.name, view_of), viewer_of(db, call.actor))
    )
    holdings = call.hub.service(Holdings).refresh()  # only on the event loop
    items = [with_use(view, viewer, holdings.summary(tags[view.id])) for view in page.items]
    return Page(items=items, next=page.next)


@router.get("/own-images/{id}")
async def get_own_image(id: Id, call: Viewing) -> OwnImageView:
    return await call.read(lambda db: own_image_view(rules.find(db, call.act, id), call.hub.fleet))


@router.get("/own-images/{id}/source")
async def get_build_source(id: Id, call: Viewing) -> BuildSource:
    return await call.read(lambda db: BuildSource.model_validate(rules.find_own(db, call.act, id).latest))


@router.get("/own-images/{id}/logs")
async def read_build_log(id: Id, call: Viewing, after: Annotated[int, Query(ge=0, le=2**53)] = 0) -> BuildLog:
    """The last 300,000 characters of the latest save or build. To follow it, give `cursor` as `after`."""
    live = dict(call.hub.service(Following).logs)  # first, as a build that ends moves its log from here to its row

    def read(db: Session) -> BuildLog:
        build = rules.find_own(db, call.act, id).latest
        log = (build.log or live.get(build.id) or Tail(end=after)).after(after)
        return BuildLog(text=log.text, cursor=max(log.end, after), state=build.state, reason=build.reason)

    return await call.read(read)


@router.post("/own-images/{id}/cancel")
async def cancel_build(id: Id, call: Annotated[Call, taking(Action.CANCEL_BUILD)]) -> OwnImageView:
    return await call.change(lambda db: own_image_view(rules.cancel(db, call.act, id), call.hub.fleet))


@router.patch("/own-images/{id}")
async def share_own_image(id: Id, body: Sharing, call: Annotated[Call, taking(Action.SHARE_IMAGE)]) -> OwnImageView:
    """Containers that already stand on it keep it."""
    return await call.change(lambda db: own_image_view(rules.share(db, call.act, id, body), call.hub.fleet))


@router.delete("/own-images/{id}", status_code=204)
async def delete_own_image(id: Id, call: Annotated[Call, taking(Action.DELETE_OWN_IMAGE)]) -> None:
    """Each server removes it once it is online and no container there uses it."""
    await call.change(lambda db: rules.delete(db, call.act, id))
