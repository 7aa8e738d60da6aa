import asyncio
from typing import Annotated

from fastapi import Query

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.api.uploads import TAKES_A_FILE, uploaded
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.rosters import rules
from gpuyard.hub.rosters.reading import read_roster
from gpuyard.hub.rosters.schemas import RosterImported, RosterOptions
from gpuyard.hub.state import Hub

router = api_router("users")


def _one_at_a_time(_hub: Hub) -> asyncio.Lock:
    """Each workbook can take half a gigabyte to read."""
    return asyncio.Lock()


@router.post("/users/import", openapi_extra=TAKES_A_FILE)
async def import_roster(
    options: Annotated[RosterOptions, Query()], call: Annotated[Call, taking(Action.IMPORT_USERS)]
) -> RosterImported:
    """From CSV, TSV, .xlsx, .xls or .ods. A row that cannot be used is named in `problems`, and the rest go in."""
    call.act.only_looks = options.dry_run
    content = await uploaded(call.request)
    async with call.hub.service(_one_at_a_time):
        roster = await asyncio.to_thread(read_roster, content, options)
    if options.dry_run:
        return await call.read(lambda db: rules.preview_roster(db, call.act, roster, options.project_id))
    return await call.create(
        RosterImported,
        lambda db: rules.import_roster(db, call.act, roster, options.project_id),
        content=options.model_dump_json().encode() + content,
    )
