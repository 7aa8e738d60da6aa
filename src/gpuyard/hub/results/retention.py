"""Deletes tasks' files, and old tasks, when their time is up."""

import asyncio
import shutil
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import CONTENTS, INDEX, LOG, LOG_PLACE
from gpuyard.hub.results import rules
from gpuyard.hub.results.forgetting import forget_tasks, old_task_ids
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.results.storage import code_file, run_folder
from gpuyard.hub.results.tables import Code, Result
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Schedule, Task
from gpuyard.hub.workloads.states import DOWN
from gpuyard.hub.workloads.tables import Workload

INTERVAL_S = 3600
AT_ONCE = 200  # so that no transaction holds up the queue


async def expire_task_files(hub: Hub) -> None:
    with hub.bus.watching(TaskFileSettings.topic()) as changed:
        while True:
            await changed.wait(INTERVAL_S)
            while expired := await hub.store.write(_expire_results):
                await asyncio.to_thread(delete_files, hub, expired)
            await hub.store.write(lambda db: _let_go(db, hub))
            await hub.store.write(lambda db: _expire_code(db, hub))
            await _forget_old_tasks(hub)
            await asyncio.to_thread(_delete_drafts, hub.files)


async def _forget_old_tasks(hub: Hub) -> None:
    ids = await hub.store.read(partial(old_task_ids, now=now()))
    for at in range(0, len(ids), AT_ONCE):
        for run_id in await hub.store.write(partial(forget_tasks, ids=ids[at : at + AT_ONCE], now=now())):
            await asyncio.to_thread(shutil.rmtree, run_folder(hub, run_id), ignore_errors=True)


def drop_outputs(db: Session, result: Result) -> None:
    result.outputs, result.output_bytes, result.problem, result.on_server_until = "deleted", 0, None, None
    rules.discard_if_fetched(db, result)


def delete_files(hub: Hub, results: list[Result]) -> None:
    for result in results:
        folder = run_folder(hub, result.run_id)
        if result.log == "deleted":
            shutil.rmtree(folder / LOG, ignore_errors=True)
            (folder / LOG_PLACE).unlink(missing_ok=True)
        for name in (INDEX, CONTENTS) if result.outputs == "deleted" else ():
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _expire_results(db: Session) -> list[Result]:
    settings = TaskFileSettings.read(db)
    log_since, outputs_since = (now() - timedelta(days=days) for days in (settings.log_days, settings.output_days))
    old = or_(
        Result.log.in_(("kept", "cut")) & (Result.created_at < log_since),
        (Result.outputs == "kept") & (Result.created_at < outputs_since),
    )
    results = list(db.scalars(select(Result).where(old).limit(AT_ONCE)))
    for result in results:
        if result.log in ("kept", "cut") and result.created_at < log_since:
            result.log, result.log_bytes = "deleted", 0
        if result.outputs == "kept" and result.created_at < outputs_since:
            drop_outputs(db, result)
    return results


def _let_go(db: Session, hub: Hub) -> None:
    # As expressions, these states keep SQLite from going through all that has ended by their indexes.
    kept, ended = (Result.outputs == "kept").is_(True), Workload.state.in_(DOWN).is_(True)
    for result in db.scalars(select(Result).where(Result.on_server_until < now(), kept)).all():
        result.on_server_until = None
        rules.discard_if_fetched(db, result)
    unfetched = select(Workload).where(Workload.task_id.is_not(None), Workload.deleting.is_(False))
    for run in db.scalars(unfetched.where(Workload.deleted_at.is_(None), ended)).all():
        server = hub.fleet.find(run.assigned_server_id)
        if server and server.online and run.id not in server.work.statuses:
            rules.give_up(db, run, "its server has lost its record of it")


def _expire_code(db: Session, hub: Hub) -> None:
    since = now() - timedelta(days=TaskFileSettings.read(db).code_days)
    old = db.scalars(select(Code).where(Code.used_at < since)).all()
    if not old:
        return
    recent = select(Task.owner_id, Task.wish).where(or_(Task.state.in_(UNENDED), Task.ended_at >= since))
    named = {(owner_id, wish.code_id) for owner_id, wish in db.execute(recent)}
    named.update((row.owner_id, row.code_id) for row in db.execute(select(Schedule.owner_id, Schedule.code_id)))
    for code in old:
        if (code.owner_id, code.id) not in named:
            db.delete(code)
            code_file(hub, code.owner_id, code.id).unlink(missing_ok=True)  # here, before it can be sent again


def _delete_drafts(files: Path) -> None:
    """Those of a gateway that was killed."""
    for draft in (*files.glob("results/*/*.draft"), *files.glob("code/*/*.draft")):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - INTERVAL_S:
                draft.unlink()
