from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse, StreamingResponse

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.metrics.figures import count, families
from gpuyard.hub.metrics.text import MEDIA_TYPE

router = APIRouter(tags=["hub"])


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Annotated[Call, taking(Action.VIEW_SERVERS)]) -> StreamingResponse:
    """In Prometheus's text format."""
    fleet = call.hub.fleet
    counts = await call.read(lambda db: count(db, fleet))
    return StreamingResponse(families(fleet.servers(), counts), media_type=MEDIA_TYPE)
