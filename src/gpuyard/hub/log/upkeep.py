"""Keeps the index up to date, and deletes the entries that are past their time."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.finding import Finder
from gpuyard.hub.log.settings import LogSettings
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now

INDEX_EVERY_S = 5
TRIM_EVERY_S = 3600
DELETED_AT_ONCE = 2000


async def index_log(hub: Hub) -> None:
    finder = hub.service(Finder)
    try:
        with hub.bus.watching(Topic("log")) as written:
            while True:
                await asyncio.sleep(INDEX_EVERY_S)
                await finder.catch_up()
                await written.wait()
    finally:
        finder.close()


async def trim_log(hub: Hub) -> None:
    with hub.bus.watching(LogSettings.topic()) as settings:
        while True:
            if days := (await hub.store.read(LogSettings.read)).entry_days:
                # From midnight, so that it deletes, and says so, once a day.
                await _delete_before(hub, now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days))
            await settings.wait(TRIM_EVERY_S)


async def _delete_before(hub: Hub, cut: datetime) -> None:
    old = select(LogEntry.id).where(LogEntry.at < cut).order_by(LogEntry.id).limit(DELETED_AT_ONCE)
    if not await hub.store.read(lambda db: db.scalar(old)):
        return
    # First, or an empty log would give out its ids again.
    detail = f"Deleted the entries from before {cut:%Y-%m-%d %H:%M %Z}."
    await hub.store.write(lambda db: record_event(db, "log.trimmed", Target(), detail))
    while ids := await hub.store.read(lambda db: list(db.scalars(old))):
        await hub.store.write(partial(_delete, ids))
    await hub.service(Finder).forget_deleted()


def _delete(ids: list[int], db: Session) -> None:
    db.execute(delete(LogEntry).where(LogEntry.id.in_(ids)), execution_options={"synchronize_session": False})
