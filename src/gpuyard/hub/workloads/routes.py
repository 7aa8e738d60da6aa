import asyncio
import string
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.pools import reach
from gpuyard.hub.queue.admission import admitting
from gpuyard.hub.store.base import Topic, new_id
from gpuyard.hub.workloads import rules
from gpuyard.hub.workloads.schemas import Container, NewContainer, StartOptions
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.views import container_view
from gpuyard.protocol.calls import LogText, ReadLog

router = api_router("containers")
Viewing = Annotated[Call, taking(Action.VIEW_CONTAINERS)]
DELETE_WAIT_S = 4
LOG_TIMEOUT_S = 15


@router.post("/containers", status_code=201)
async def create_container(body: NewContainer, call: Annotated[Call, taking(Action.CREATE_CONTAINER)]) -> Container:
    """409 with the reason where nothing fits now, unless `wait` is true."""
    hub, id_ = call.hub, new_id()

    async def create(place: rules.Place) -> Container:
        return await call.create(
            Container, lambda db: container_view(rules.create(db, call.act, hub, body, id_, place), hub)
        )

    return await admitting(hub, create, may_wait=body.wait)


@router.get("/containers")
async def list_containers(paging: Paged, call: Viewing) -> Page[Container]:
    """Newest first. An admin's list holds everyone's."""
    query, hub = rules.visible_to(call.actor), call.hub
    return await call.read(
        lambda db: paging.of_rows(db, query, Workload.number, lambda row: container_view(row, hub), descending=True)
    )


@router.get("/containers/{id}")
async def get_container(id: Id, call: Viewing) -> Container:
    return await call.read(lambda db: container_view(rules.find(db, call.act, id), call.hub))


@router.get("/containers/{id}/logs", response_class=PlainTextResponse)
async def read_container_log(
    id: Id,
    call: Viewing,
    tail: Annotated[int, Query(ge=1, le=100_000)] = 1000,
    after: Annotated[str | None, Query(max_length=200, description="The X-Log-Cursor of an earlier answer.")] = None,
) -> PlainTextResponse:
    """The newest lines, at most 1 MiB of them. To follow the log, ask again with `after`."""
    workload = await call.read(lambda db: rules.find(db, call.act, id))
    request = ReadLog(workload_id=workload.id, tail=tail, after=after)
    if workload.pool_id:
        log = await reach.read_log(call.hub, workload, request)
    elif server := call.hub.fleet.find(workload.assigned_server_id):
        log = await server.require_link().call(request, LogText, LOG_TIMEOUT_S)
    else:
        return PlainTextResponse("")
    cursor = quote(log.cursor or "", safe=string.punctuation)  # a faulty agent's may be no header
    return PlainTextResponse(log.text, headers={"X-Log-Cursor": cursor} if cursor else None)


@router.post("/containers/{id}/stop")
async def stop_container(id: Id, call: Annotated[Call, taking(Action.STOP_CONTAINER)]) -> Container:
    """Gives back its GPUs, and keeps its files. In a Kubernetes pool, only the home is kept."""
    return await call.change(lambda db: container_view(rules.stop(db, call.act, id), call.hub))


@router.post("/containers/{id}/start")
async def start_container(
    id: Id, call: Annotated[Call, taking(Action.START_CONTAINER)], body: StartOptions | None = None
) -> Container:
    """On the server that has its files, with whichever GPUs are free there. The body can give it another size."""
    hub, options = call.hub, body or StartOptions()

    async def start(place: rules.Place) -> Container:
        return await call.change(lambda db: container_view(rules.start(db, call.act, hub, id, options, place), hub))

    return await admitting(hub, start, may_wait=options.wait)


@router.delete("/containers/{id}", status_code=204, responses={202: {"description": "Its server has yet to confirm."}})
async def delete_container(id: Id, call: Annotated[Call, taking(Action.DELETE_CONTAINER)]) -> Response:
    """Stops it, and deletes its log and all that it wrote outside its `mounts`. The home and shared folders stay."""
    with call.hub.bus.watching(Topic("workload", id)) as changed:
        workload = await call.change(lambda db: rules.delete(db, call.act, call.hub.fleet, id))
        server = call.hub.fleet.find(workload.assigned_server_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if server and not server.online else DELETE_WAIT_S):
                while not await call.read(lambda db: db.scalar(select(Workload.deleted_at).where(Workload.id == id))):
                    await changed.wait()
                return Response(status_code=204)
    return Response(status_code=202)
