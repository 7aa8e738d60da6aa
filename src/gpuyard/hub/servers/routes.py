from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Annotated

import msgspec
from fastapi import Query, Response

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id, Name
from gpuyard.hub.api.paging import Page, Paged, Paging
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.servers import rules
from gpuyard.hub.servers.briefs import ServerBrief, server_brief
from gpuyard.hub.servers.schemas import GpuStatistics, Server, ServerChange, ServerDetails
from gpuyard.hub.servers.views import gpu_statistics, server_details, server_row

router = api_router("servers")
Viewing = Annotated[Call, taking(Action.VIEW_SERVERS)]
MAX_IDS = 200
Ids = Annotated[list[Name] | None, Query(max_length=MAX_IDS, description="Only these, where they exist.")]


@router.get("/servers", response_model=Page[Server])
async def list_servers(paging: Paged, call: Viewing, id: Ids = None) -> Response:
    """By name."""
    servers = call.hub.fleet.servers() if id is None else filter(None, map(call.hub.fleet.find, set(id)))
    return _page(paging, servers, server_row)


@router.get("/fleet", response_model=Page[ServerBrief])
async def list_server_briefs(paging: Paged, call: Viewing) -> Response:
    """The servers in brief, by name."""
    return _page(paging, call.hub.fleet.servers(), server_brief)


def _page(paging: Paging, servers: Iterable[LiveServer], view: Callable[[LiveServer], msgspec.Raw]) -> Response:
    page = paging.of_values(servers, attrgetter("record.name"), view)
    return Response(msgspec.json.encode(dict(page)), media_type="application/json")


@router.get("/servers/{id}")
async def get_server(id: Id, call: Viewing) -> ServerDetails:
    return server_details(call.hub.fleet.get(id))


@router.get("/servers/{id}/gpus")
async def list_gpus(id: Id, call: Viewing) -> list[GpuStatistics]:
    """The latest reading. 409 with the reason where no GPU could be read."""
    return gpu_statistics(call.hub.fleet.get(id), call.actor)


@router.patch("/servers/{id}")
async def rename_server(
    id: Id, body: ServerChange, call: Annotated[Call, taking(Action.RENAME_SERVER)]
) -> ServerDetails:
    await call.change(lambda db: rules.rename_server(db, call.act, call.hub.fleet, id, body.name))
    return server_details(call.hub.fleet.get(id))


@router.delete("/servers/{id}", status_code=204)
async def delete_server(id: Id, call: Annotated[Call, taking(Action.DELETE_SERVER)]) -> None:
    """409 unless it is offline. This revokes its agent, and touches nothing on the server."""
    await call.change(lambda db: rules.delete_server(db, call.act, call.hub.fleet, id))
