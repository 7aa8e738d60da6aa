from datetime import datetime
from typing import Annotated

from fastapi import Path
from sqlalchemy import select

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.notices import rules, tables

router = api_router("notices")


class Notice(Answer):
    id: int
    at: datetime
    container_id: str | None  # null where it is about no container
    task_id: str | None
    sweep_id: str | None
    class_id: str | None
    title: str | None
    code: str
    detail: str


def _view(row: tables.Notice) -> Notice:
    notice = Notice.model_validate(row)
    if notice.task_id:
        notice.container_id = None  # the row has the task's run there, which no route takes
    return notice


@router.get("/notices")
async def list_notices(paging: Paged, call: Annotated[Call, taking(Action.VIEW_SELF)]) -> Page[Notice]:
    """What you were told about your own work, newest first."""
    notice = tables.Notice
    query = select(notice).where(notice.user_id == call.actor.user_id)
    return await call.read(lambda db: paging.of_rows(db, query, notice.id, _view, descending=True))


@router.delete("/notices/{id}", status_code=204)
async def dismiss_notice(
    id: Annotated[int, Path(ge=0, lt=2**31)], call: Annotated[Call, taking(Action.DISMISS_NOTICE)]
) -> None:
    await call.change(lambda db: rules.dismiss(db, call.act, id))
