"""What an admin applies in a cluster, and the way in for the agents that watch its nodes."""

from typing import Annotated

from fastapi import Query, WebSocket
from pydantic import Field

from gpuyard.hub.agents.invitation import authority_for_others, hub_flags
from gpuyard.hub.api.call import Call, hub_of, taking
from gpuyard.hub.api.fields import Answer, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Invalid
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.pools.watchers import Watchers
from gpuyard.kube.objects import rights, watcher
from gpuyard.kube.objects.text import NAMESPACE, as_yaml
from gpuyard.protocol.images import MAX_NAME_LENGTH, is_image_name

router = api_router("pools")
Viewing = Annotated[Call, taking(Action.VIEW_POOL_SETUP)]


class Manifest(Answer):
    manifest: str = Field(description="YAML, for `kubectl apply`. It holds no secret.")


@router.get("/pool-manifest")
async def get_pool_manifest(
    call: Viewing, namespace: Annotated[str, Query(pattern=f"^{NAMESPACE}$", max_length=63)] = rights.DEFAULT_NAMESPACE
) -> Manifest:
    """The namespace, and the hub's account with its rights."""
    return Manifest(manifest=as_yaml(rights.manifest(namespace)))


@router.get("/pools/{id}/watcher-manifest")
async def get_watcher_manifest(
    id: Id, call: Viewing, image: Annotated[str, Query(max_length=MAX_NAME_LENGTH)] = watcher.DEFAULT_IMAGE
) -> Manifest:
    """The DaemonSet that reports live GPU figures and processes."""
    hub, pool = call.hub, call.hub.service(Pools).get(id)
    if not is_image_name(image):
        raise Invalid("invalid", "The image is no name of an image, such as registry.example.org/gpuyard:1.")
    flags = await call.read(lambda db: hub_flags(db, hub, str(call.request.base_url)))
    ca_pem = authority.pem.decode() if (authority := authority_for_others(hub)) else None
    return Manifest(manifest=as_yaml(watcher.manifest(pool.id, pool.namespace, pool.settings, image, flags, ca_pem)))


@router.websocket("/pools/{id}/watchers")
async def watch_a_node(socket: WebSocket, id: str) -> None:
    await hub_of(socket).service(Watchers).converse(socket, id)
