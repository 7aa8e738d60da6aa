import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import Field
from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import LOG
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Invalid
from gpuyard.hub.results import finding, reading
from gpuyard.hub.results.collector import Collecting
from gpuyard.hub.results.finding import Found
from gpuyard.hub.results.storage import missing, run_folder
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.tasks import rules as tasks
from gpuyard.hub.tasks.states import ENDED
from gpuyard.hub.tasks.tables import Task
from gpuyard.shared.capped_log import CappedLog

router = api_router("tasks")
Viewing = Annotated[Call, taking(Action.VIEW_TASKS)]
Attempt = Annotated[int | None, Query(ge=1, le=10**6, description="By default, the latest that reached a server.")]
Rank = Annotated[int, Query(ge=0, le=10**6, description="Which of its servers.")]
FETCH_WAIT_S = 20
SEARCHES_AT_ONCE = 2


class LogMatch(Answer):
    line: int = Field(description="From 1, in the log as it is downloaded.")
    text: str


class LogMatches(Answer):
    matches: list[LogMatch]
    more: bool


@router.get("/tasks/{id}/logs", response_class=PlainTextResponse)
async def read_task_log(
    id: Id,
    call: Viewing,
    attempt: Attempt = None,
    rank: Rank = 0,
    tail: Annotated[int | None, Query(ge=1, le=100_000, description="Only so many of the last lines.")] = None,
    after: Annotated[str | None, Query(max_length=40, description="The X-Log-Cursor of an earlier answer.")] = None,
) -> Response:
    """All that is kept of its command's output; with `tail` or `after`, at most 1 MiB.

    To follow it, ask again with `after` until X-Log-Complete is true, and at once where X-Log-More is true. Without
    `attempt`, that goes on into later attempts. X-Log-Left-Out-Bytes were dropped from its middle, and with
    X-Log-Expired the whole log has been deleted. X-Log-Problem, URL-encoded, says why the rest does not come.
    """
    read_attempt, offset = _parsed(after) if after else (attempt, None)
    task, found = await _once_fetched(call, id, read_attempt, rank)
    number = (found and found.run.task_attempt) or read_attempt or finding.latest_placed(task)
    log = _log_of(call.hub, found)
    segments = await asyncio.to_thread(log.segments) if log else []
    end = reached = segments[-1].end if segments else 0
    text: bytes | Iterator[bytes] = b""
    if log and offset is not None:
        text, reached = await asyncio.to_thread(reading.after, log, offset, end)
    elif log and tail:
        text = await asyncio.to_thread(reading.tail, log, tail, end)
    elif log and end:
        text = (data for _, data in log.pieces(0, end))
    is_past = task.state in ENDED or number < task.attempt  # it may have left a run behind, on a lost server
    is_over = found.log != "fetching" if found and found.has_ended else is_past
    goes_on = is_over and reached >= end and attempt is None and number < task.attempt
    flags = {
        "X-Log-More": reached < end or goes_on,
        "X-Log-Complete": is_over and reached >= end and not goes_on and (attempt is not None or task.state in ENDED),
        "X-Log-Expired": bool(found and found.log == "deleted"),
    }
    headers = {name: str(flag).lower() for name, flag in flags.items()} | {
        "X-Log-Cursor": f"{number + 1}.0" if goes_on else f"{number}.{reached}",
        "X-Log-Attempt": str(number),
        "X-Log-Left-Out-Bytes": str(end - sum(segment.end - segment.start for segment in segments)),
    }
    if problem := _problem(call.hub, found, is_over, end) if found else finding.untold(task):
        headers["X-Log-Problem"] = quote(problem)
    if isinstance(text, bytes):
        return PlainTextResponse(text, headers=headers)
    return StreamingResponse(text, headers=headers, media_type="text/plain")


@router.get("/tasks/{id}/logs/search")
async def search_task_log(
    id: Id,
    call: Viewing,
    text: Annotated[str, Query(min_length=1, max_length=200, description="Plain text, in any case.")],
    attempt: Attempt = None,
    rank: Rank = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> LogMatches:
    log = _log_of(call.hub, (await _once_fetched(call, id, attempt, rank))[1])
    async with call.hub.service(_search_slots):
        found = await asyncio.to_thread(lambda: list(islice(reading.search(log, text), limit + 1)) if log else [])
    return LogMatches(matches=[LogMatch(line=n, text=line) for n, line in found[:limit]], more=len(found) > limit)


def _problem(hub: Hub, found: Found, is_over: bool, end: int) -> str | None:
    if found.log == "cut" and end:
        return "The end of its log may be lost, as its server can no longer send it."
    if found.log == "cut":
        return "Its log is lost, as the hub lacks it and its server can no longer send it."
    return None if is_over else hub.service(Collecting).holdup(found.run)


def _search_slots(_: Hub) -> asyncio.Semaphore:
    return asyncio.Semaphore(SEARCHES_AT_ONCE)


def _log_of(hub: Hub, found: Found | None) -> CappedLog | None:
    return CappedLog(run_folder(hub, found.run.id) / LOG) if found and found.log != "deleted" else None


def _parsed(cursor: str) -> tuple[int, int]:
    attempt, _, offset = cursor.partition(".")
    if not (attempt.isdecimal() and offset.isdecimal()):
        raise Invalid("bad-cursor", "That is not a cursor of this log; read it again without one.")
    return int(attempt), int(offset)


async def _once_fetched(call: Call, task_id: str, attempt: int | None, rank: int) -> tuple[Task, Found | None]:
    """A run's end frees its GPUs at once, so the last of its log may still be on the way."""

    def look(db: Session) -> tuple[Task, Found | None]:
        task = tasks.find(db, call.act, task_id)
        return task, finding.member(db, task, attempt, rank)

    def is_coming(found: Found | None) -> bool:
        server = found and call.hub.fleet.find(found.run.assigned_server_id)
        return bool(found and found.has_ended and found.log == "fetching" and server and server.online)

    with call.hub.bus.watching(Topic("task", task_id)) as changed:
        task, found = await call.read(look)
        with suppress(TimeoutError):
            async with asyncio.timeout(FETCH_WAIT_S):
                while is_coming(found):
                    await changed.wait()
                    task, found = await call.read(look)
    log = _log_of(call.hub, found)
    if log and found and found.result and found.result.log_bytes and not await asyncio.to_thread(log.segments):
        raise missing(call.hub, f"The lines that {task.name} printed")
    return task, found
