import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.downloads import csv_download
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.power.savings import Saving, energy_saved
from gpuyard.hub.store.base import now
from gpuyard.hub.usage.meter import meter_of
from gpuyard.hub.usage.question import Question, question_of
from gpuyard.hub.usage.report import Reporter
from gpuyard.hub.usage.schemas import UsageFigures, UsageReport, UsageWanted
from gpuyard.shared.csv_text import csv_text

router = api_router("usage")
Viewing = Annotated[Call, taking(Action.VIEW_USAGE)]
_COLUMNS = ("kind", "name", *UsageFigures.model_fields, "saved_kwh")


class UsageExportWanted(UsageWanted):
    daily: bool = Field(default=False, description="A row for each day too.")


@router.get("/usage")
async def get_usage_report(asked: Annotated[UsageWanted, Query()], call: Viewing) -> UsageReport:
    """An admin gets everyone's use. Others get their own, and that of the projects that they manage."""
    question, reporter = await _ask(call, asked)
    return await asyncio.to_thread(reporter.report, await _savings(call, question, question.since, question.until))


@router.get("/usage/export", response_class=StreamingResponse)
async def export_usage(asked: Annotated[UsageExportWanted, Query()], call: Viewing) -> StreamingResponse:
    """The report's rows as CSV. What is unknown is an empty cell."""
    question, reporter = await _ask(call, asked)

    def lines(first: date, last: date, savings: list[Saving] | None) -> str:
        return csv_text(
            [first, last, asked.time_zone, *(getattr(row, name) for name in _COLUMNS), reporter.currency]
            for row in reporter.rows(first, last, savings)
        )

    async def parts() -> AsyncIterator[str]:
        for span in [(day, day) for day in question.days()] if asked.daily else [(question.since, question.until)]:
            yield await asyncio.to_thread(lines, *span, await _savings(call, question, *span))

    file_name = f"gpuyard-usage-by-{asked.by}-{question.since}-to-{question.until}.csv"
    return csv_download(file_name, ["first_day", "last_day", "time_zone", *_COLUMNS, "currency"], parts())


async def _ask(call: Call, asked: UsageWanted) -> tuple[Question, Reporter]:
    question = await call.read(lambda db: question_of(db, call.actor, asked, now()))
    return question, await asyncio.to_thread(Reporter, call.hub.service(meter_of), question)


async def _savings(call: Call, question: Question, first: date, last: date) -> list[Saving] | None:
    if not question.is_about_everyone:
        return None
    since, until = (datetime.fromtimestamp(at_s, UTC) for at_s in question.span_s(first, last))
    savings = await call.read(lambda db: energy_saved(db, since, until, now()))
    return [saving for saving in savings if (question.asked.server_id or saving.server_id) == saving.server_id]
