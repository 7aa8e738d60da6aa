import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.downloads import csv_download, download
from gpuyard.hub.api.paging import Page, Paging
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.finding import Finder, search_by
from gpuyard.hub.log.schemas import Filters, LogEntry
from gpuyard.shared.csv_text import csv_text

router = api_router("log")
Viewing = Annotated[Call, taking(Action.VIEW_LOG)]
EXPORTED_AT_ONCE = 1000
FIELDS = tuple(LogEntry.model_fields)


class PageWanted(Filters):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, max_length=4096)


class ExportWanted(Filters):
    format: Literal["csv", "jsonl"] = "csv"


@router.get("/log")
async def list_log(asked: Annotated[PageWanted, Query()], call: Viewing) -> Page[LogEntry]:
    """Newest first. An admin reads all of it; others read what they did and what befell their own work."""
    search, finder = await call.read(lambda db: search_by(db, call.actor, asked)), call.hub.service(Finder)
    paging = Paging(asked.limit, asked.cursor)
    rows = await finder.newest(search, *paging.wanted())
    return paging.of_found(rows, lambda row: row.id, lambda row: LogEntry(**_fields(call.hub.fleet, row)))


@router.get("/log/actions")
async def list_log_actions(call: Viewing) -> Page[str]:
    """Those that have been logged, for the filter `action`."""
    return Page(items=await call.hub.service(Finder).actions(), next=None)


@router.get("/log/export", response_class=StreamingResponse)
async def export_log(asked: Annotated[ExportWanted, Query()], call: Viewing) -> StreamingResponse:
    """Every entry that meets the filters, newest first."""
    search, finder = await call.read(lambda db: search_by(db, call.actor, asked)), call.hub.service(Finder)
    first = await finder.newest(search, None, EXPORTED_AT_ONCE)  # while a refusal can still be an answer

    async def parts() -> AsyncIterator[str]:
        rows = first
        while rows:
            entries = (_fields(call.hub.fleet, row) for row in rows)
            yield await asyncio.to_thread(_as_csv if asked.format == "csv" else _as_json_lines, entries)
            rows = await finder.newest(search, rows[-1].id, EXPORTED_AT_ONCE)

    if asked.format == "csv":
        return csv_download("gpuyard-log.csv", FIELDS, parts())
    return download("gpuyard-log.jsonl", "application/jsonl", parts())


def _fields(fleet: Fleet, row: Any) -> dict[str, Any]:
    """An export does without the model, which would take most of its time."""
    server = fleet.find(row.server_id)
    values = dict(zip(row._fields, row, strict=True), server_name=server.name if server else None)
    return {name: values[name] for name in FIELDS}


def _as_csv(entries: Iterable[dict[str, Any]]) -> str:
    return csv_text(entry.values() for entry in msgspec.to_builtins(list(entries)))


def _as_json_lines(entries: Iterable[dict[str, Any]]) -> str:
    return msgspec.json.Encoder().encode_lines(entries).decode()
