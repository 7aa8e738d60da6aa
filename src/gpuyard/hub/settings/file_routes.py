import asyncio
from typing import Annotated

from fastapi import Query
from fastapi.responses import PlainTextResponse
from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.api.uploads import TAKES_A_FILE, uploaded
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.settings.applying import SettingsApplied, apply
from gpuyard.hub.settings.document import read_document
from gpuyard.hub.settings.exporting import export
from gpuyard.hub.settings.routes import SECTIONS

router = api_router("settings")


class Yaml(PlainTextResponse):
    media_type = "application/yaml; charset=utf-8"


class _Undo(Exception):
    """Rolls a dry run back, which thus meets every check that the real one will."""

    def __init__(self, applied: SettingsApplied) -> None:
        self.applied = applied


@router.get("/settings/file", response_class=Yaml)
async def export_settings(call: Annotated[Call, taking(Action.VIEW_SETTINGS)]) -> Yaml:
    """Every setting, user, project, template, shared folder, registry and alert channel, without secrets."""
    text = await call.read(lambda db: export(db, call.hub.vault, SECTIONS))
    return Yaml(text, headers={"Content-Disposition": 'attachment; filename="gpuyard.yaml"'})


@router.post("/settings/file", openapi_extra=TAKES_A_FILE)
async def apply_settings(
    call: Annotated[Call, taking(Action.APPLY_SETTINGS)],
    dry_run: bool = False,
    prune: Annotated[bool, Query(description="Delete what a list in the file lacks. Never a user.")] = False,
) -> SettingsApplied:
    """All or nothing. A refusal names the line."""
    call.act.only_looks = dry_run
    document = await asyncio.to_thread(read_document, await uploaded(call.request))

    def rule(db: Session) -> SettingsApplied:
        applied = apply(db, call.act, call.hub.vault, SECTIONS, document, prune=prune)
        if dry_run:
            raise _Undo(applied)
        return applied

    try:
        return await call.change(rule)
    except _Undo as undone:
        return undone.applied
