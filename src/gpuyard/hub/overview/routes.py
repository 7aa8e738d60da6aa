import asyncio
import time
from typing import Annotated

from fastapi import Response

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.bookings.calendar import Calendar
from gpuyard.hub.overview.schemas import Overview
from gpuyard.hub.overview.survey import survey
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.queue.dispatcher import Dispatcher
from gpuyard.hub.state import Hub

router = api_router("overview")
# A survey is reused for this many times its own cost, so it never takes more than a small part of the hub's time.
REUSE_FACTOR = 30
REUSE_AT_MOST_S = 2.0


class SharedOverview:
    """Everyone sees the same Overview, so many open browsers cost no more than one."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._lock = asyncio.Lock()
        self._json = ""
        self._good_until_s = 0.0

    async def json(self) -> str:
        async with self._lock:
            if (began_s := time.monotonic()) >= self._good_until_s:
                hub, booked, pools = self._hub, self._hub.service(Calendar).ahead, self._hub.service(Pools).all()
                self._json = await hub.store.read(
                    lambda db: survey(db, hub.fleet, hub.queue, booked, pools).model_dump_json()
                )
                self._good_until_s = began_s + min(REUSE_AT_MOST_S, REUSE_FACTOR * (time.monotonic() - began_s))
            return self._json


@router.get("/overview", response_model=Overview)
async def get_overview(call: Annotated[Call, taking(Action.VIEW_SERVERS)]) -> Response:
    """What is free, what is broken, who holds what, what is idle and who waits."""
    await call.hub.service(Dispatcher).explained()
    return Response(await call.hub.service(SharedOverview).json(), media_type="application/json")
