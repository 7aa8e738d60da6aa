import asyncio
from typing import Annotated

from fastapi import Query

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.queue.dispatcher import Dispatcher
from gpuyard.hub.queue.preview import Previews
from gpuyard.hub.queue.schemas import Draft, Preview, Queue, Wanted
from gpuyard.hub.queue.situation import Situations
from gpuyard.hub.queue.views import QueueView
from gpuyard.hub.workloads.schemas import Kind

router = api_router("queue")
Viewing = Annotated[Call, taking(Action.VIEW_TASKS, only_looks=True)]


@router.get("/queue")
async def get_queue(wanted: Annotated[Wanted, Query()], call: Viewing) -> Queue:
    """Waiting work in the order of its turns, use and quotas, and a timeline for each GPU."""
    await call.hub.service(Dispatcher).explained()
    situations = call.hub.service(Situations)
    return await asyncio.to_thread(lambda: QueueView(call.hub, situations, call.actor).of(wanted))


@router.post("/queue/preview")
async def preview_request(body: Draft, call: Viewing, kind: Kind = "task") -> Preview:
    """When it would start, and what would start sooner. It changes nothing. 429 above 120 a minute."""
    return await call.hub.service(Previews).of(call.act, kind, body)
