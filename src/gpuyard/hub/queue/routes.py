from typing import Annotated

from fastapi import APIRouter, Query

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.queue.schemas import Draft, Kind, Preview, Queue, Wanted

router = APIRouter(tags=["queue"])


@router.get("/queue")
async def get_queue(wanted: Annotated[Wanted, Query()], call: Annotated[Call, taking(Action.VIEW_TASKS)]) -> Queue:
    """Waiting work in the order of its turns, use and quotas, and a timeline for each GPU."""
    raise NotImplementedError


@router.post("/queue/preview")
async def preview(body: Draft, call: Annotated[Call, taking(Action.VIEW_TASKS)], kind: Kind = "task") -> Preview:
    """When it would start, and what would start sooner. It changes nothing."""
    raise NotImplementedError
