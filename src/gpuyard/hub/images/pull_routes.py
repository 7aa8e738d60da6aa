from collections.abc import Mapping
from typing import Annotated

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.images import pulls
from gpuyard.hub.images.puller import Puller
from gpuyard.hub.images.schemas import ImagePull, ImagePullDetails, NewImagePull, ServerPull
from gpuyard.hub.images.tables import Pull, PullPart
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.users.tables import User
from gpuyard.protocol.workloads import PullProgress

router = api_router("images")
Viewing = Annotated[Call, taking(Action.VIEW_PULLS)]
Progress = Mapping[tuple[str, str], PullProgress | None]


def _view(db: Session, pull: Pull) -> ImagePull:
    counts = pulls.outcomes(db, pull.id)
    return ImagePull(
        id=pull.id,
        image=pull.image,
        user=pull.user.username,
        created_at=pull.created_at,
        state="pulling" if counts[None] else next(o for o in ("cancelled", "failed", "succeeded") if counts[o]),
        server_count=counts.total(),
        succeeded_count=counts["succeeded"],
        failed_count=counts["failed"],
        reason=db.scalar(select(func.max(PullPart.reason)).where(PullPart.pull_id == pull.id)),
    )


def _details(db: Session, pull: Pull, fleet: Fleet, progress: Progress) -> ImagePullDetails:
    def part_view(part: PullPart, name: str) -> ServerPull:
        server, key = fleet.find(part.server_id), (pull.id, part.server_id)
        offline = not (part.outcome or (server and server.online))
        amount = None if part.outcome else progress.get(key)
        return ServerPull(
            server_id=part.server_id,
            server_name=name,
            state=part.outcome or ("pulling" if key in progress else "waiting"),
            done_bytes=amount.done_bytes if amount else None,
            total_bytes=amount.total_bytes if amount else None,
            reason="The server is offline. Its pull goes on once it is back." if offline else part.reason,
            reason_code="server-offline" if offline else part.reason_code,
        )

    parts = select(PullPart, Server.name).join(Server).where(PullPart.pull_id == pull.id).order_by(Server.name)
    return ImagePullDetails(**dict(_view(db, pull)), servers=[part_view(*row) for row in db.execute(parts)])


@router.get("/image-pulls")
async def list_pulls(paging: Paged, call: Viewing) -> Page[ImagePull]:
    """Newest first."""
    return await call.read(
        lambda db: paging.of_rows(db, select(Pull), Pull.number, lambda pull: _view(db, pull), descending=True)
    )


@router.post("/image-pulls", status_code=202)
async def create_pull(body: NewImagePull, call: Annotated[Call, taking(Action.PULL_IMAGES)]) -> ImagePullDetails:
    """Pull ahead of time. A server that holds the tag already gets its newest image."""
    fleet = call.hub.fleet

    def order(db: Session) -> ImagePullDetails:
        call.act.about("image", None, body.image)
        user = db.get_one(User, call.actor.user_id)
        view = _details(db, pulls.order_pull(db, fleet, user, body.image, body.server_ids, body.at_once), fleet, {})
        call.act.detail = f"To {', '.join(part.server_name for part in view.servers)}."
        return view

    return await call.create(ImagePullDetails, order)


@router.get("/image-pulls/{id}")
async def get_pull(id: Id, call: Viewing) -> ImagePullDetails:
    progress = dict(call.hub.service(Puller).progress)
    return await call.read(lambda db: _details(db, pulls.find(db, id), call.hub.fleet, progress))


@router.post("/image-pulls/{id}/cancel")
async def cancel_pull(id: Id, call: Annotated[Call, taking(Action.CANCEL_PULL)]) -> ImagePullDetails:
    """The servers that have the image keep it."""
    await call.change(lambda db: pulls.cancel(db, call.act, id))
    return await get_pull(id, call)
