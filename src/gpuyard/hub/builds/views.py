from gpuyard.hub.builds.schemas import Holder, ListedOwnImage, OwnImageView
from gpuyard.hub.builds.tables import OwnImage
from gpuyard.hub.images.holdings import Summary
from gpuyard.hub.images.listing import Viewer, use_of
from gpuyard.hub.live.fleet import Fleet


def own_image_view(image: OwnImage, fleet: Fleet) -> OwnImageView:
    latest, current = image.latest, image.current
    holders = filter(None, map(fleet.find, current.holder_ids if current else ()))
    reason, reason_code = latest.reason, latest.reason_code
    if latest.state == "working" and (server := fleet.find(latest.server_id)) and not server.online:
        reason, reason_code = f"{server.name}, where it is being made, is offline.", "server-offline"
    return OwnImageView(
        id=image.id,
        name=image.name,
        owner=image.owner.username,
        visibility=image.visibility,
        project_id=image.project_id,
        project_name=image.project.name if image.project else None,
        state=latest.state,
        reason=reason,
        reason_code=reason_code,
        origin=latest.origin,
        started_at=latest.created_at,
        usable=current is not None,
        image_id=current.image_id if current else None,
        size_bytes=current.size_bytes if current else None,
        made_at=current.ended_at if current else None,
        servers=sorted((Holder(id=s.id, name=s.name, online=s.online) for s in holders), key=lambda s: s.name),
        in_registry=bool(current and current.pushed_to),
        registry_problem=current.push_problem if current else None,
    )


def with_use(view: OwnImageView, viewer: Viewer, copies: Summary) -> ListedOwnImage:
    return ListedOwnImage(**dict(view), last_used_at=copies.last_used_at, **use_of(viewer, copies.containers))
