import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query
from pydantic import AwareDatetime

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Invalid, NotFound
from gpuyard.hub.history.charts import History, Range, chart
from gpuyard.hub.history.samples import FLEET
from gpuyard.hub.history.service import recorder_of

router = api_router("history")
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Asking:
    call: Annotated[Call, taking(Action.VIEW_SERVERS)]
    range: Range = "1h"
    until: Annotated[AwareDatetime | None, Query(description="The end of the range; by default, now.")] = None

    async def about(self, server_id: str, gpu_uuid: str | None = None) -> History:
        if self.until and self.until < _EARLIEST:
            raise Invalid("invalid", f"The until must not be before the year {_EARLIEST.year}.")
        recorder, until_s = self.call.hub.service(recorder_of), self.until.timestamp() if self.until else None
        return await asyncio.to_thread(chart, recorder, server_id, gpu_uuid, self.range, time.time(), until_s)


Asked = Annotated[Asking, Depends()]


@router.get("/history")
async def get_fleet_history(asked: Asked) -> History:
    return await asked.about(FLEET)


@router.get("/servers/{id}/history")
async def get_server_history(id: Id, asked: Asked) -> History:
    return await asked.about(asked.call.hub.fleet.get(id).id)


@router.get("/servers/{id}/gpus/{uuid}/history")
async def get_gpu_history(id: Id, uuid: Id, asked: Asked) -> History:
    server = asked.call.hub.fleet.get(id)
    if uuid not in server.record.gpus:
        raise NotFound("no-such-gpu", f"{server.name} has no GPU with that UUID.")
    return await asked.about(server.id, server.device_uuid(uuid))
