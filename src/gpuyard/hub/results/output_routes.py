import asyncio
import re
from collections import UserString
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import OUTPUTS_PATH, OutputsDownload
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer, Body, Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.gateway.tickets import Ticket, give_ticket
from gpuyard.hub.results import finding, retention
from gpuyard.hub.results.collector import Collecting
from gpuyard.hub.results.finding import Found
from gpuyard.hub.results.log_routes import Attempt, Viewing
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.results.storage import lacks_outputs, missing, read_index, run_folder
from gpuyard.hub.results.tables import Result
from gpuyard.hub.state import Hub
from gpuyard.hub.sweeps import rules as sweeps
from gpuyard.hub.tasks import rules as tasks
from gpuyard.hub.tasks.states import ENDED, shown
from gpuyard.hub.tasks.tables import Task
from gpuyard.protocol.sweeps import plain_name
from gpuyard.shared.csv_text import csv_text

router = api_router("tasks")
State = Literal["pending", "fetching", "kept", "deleted"]
MAX_TABLE_BYTES = 2**20  # each ticket holds its table in memory, and a user can have hundreds


class Output(Answer):
    path: str = Field(description="Those of a task's second and further servers begin with rank-N/.")
    size_bytes: int
    modified_at: datetime


class Outputs(Answer):
    state: State = Field(description="`pending` until the attempt ends, and `fetching` on their way to the hub.")
    attempt: int
    files: list[Output]
    total_bytes: int
    problem: str | None = Field(description="What is missing, and why.")
    can_fetch_again: bool = Field(description="What was over a limit is still on the server.")
    kept_until: datetime | None


class OutputsWanted(Body):
    path: str | None = Field(default=None, min_length=1, max_length=2000, description="Without it, all as a tar.")
    attempt: int | None = Field(default=None, ge=1, le=10**6)


@router.get("/tasks/{id}/outputs")
async def list_task_outputs(id: Id, call: Viewing, attempt: Attempt = None) -> Outputs:
    """What was in $GPUYARD_OUTPUT when it ended."""
    task, members, days = await call.read(
        lambda db: (*_find(db, call, id, attempt), TaskFileSettings.read(db).output_days)
    )
    files, state = await asyncio.to_thread(_files, call.hub, members), _state(task, members)
    results = [found.result for found in members if found.result]
    return Outputs(
        state=state,
        attempt=attempt or finding.latest_placed(task),
        files=files,
        total_bytes=sum(file.size_bytes for file in files),
        problem=_first_problem(call.hub, task, members),
        can_fetch_again=state == "kept" and any(result.on_server_until for result in results),
        kept_until=min(result.created_at for result in results) + timedelta(days=days) if files else None,
    )


@router.post("/tasks/{id}/outputs/download")
async def download_task_outputs(id: Id, call: Viewing, body: OutputsWanted | None = None) -> Ticket:
    """A ticket for one GET. 409 unless they are `kept`."""
    wanted = body or OutputsWanted()
    task, members = await call.read(lambda db: _find(db, call, id, wanted.attempt))
    if (state := _state(task, members)) != "kept":
        why = {"pending": "come when it ends", "fetching": "are still on their way", "deleted": "have been deleted"}
        problem = _first_problem(call.hub, task, members) or ""
        raise Conflict(f"outputs-{state}", f"The outputs of {task.name} {why[state]}. {problem}".strip())
    if any(lacks_outputs(call.hub, found.result) for found in members):
        raise missing(call.hub, f"The outputs of {task.name}")
    files = [file for file in await asyncio.to_thread(_files, call.hub, members) if wanted.path in (None, file.path)]
    if wanted.path and not files:
        raise NotFound("no-such-output", f"{task.name} has no output with that path.")
    if not files and (loss := _first_problem(call.hub, task, members)):
        raise Conflict("outputs-missing", f"The hub has no outputs of {task.name}. {loss}")
    folders = tuple((str(run_folder(call.hub, found.run.id)), found.prefix) for found in members)
    size_bytes = sum(file.size_bytes for file in files)
    download = OutputsDownload(name=plain_name(task.name), folders=folders, about_bytes=size_bytes, path=wanted.path)
    return await _ticket(call, download)


@router.post("/sweeps/{id}/outputs/download")
async def download_sweep_outputs(id: Id, call: Viewing) -> Ticket:
    """A ticket for one GET of a tar: a folder for each task that has ended, and a CSV of every task's parameters.

    409 while some are on their way.
    """

    def find(db: Session) -> OutputsDownload:
        sweep, folders, size_bytes = sweeps.find(db, call.act, id), [], 0
        swept = db.scalars(tasks.visible_to(call.actor).where(Task.sweep_id == sweep.id).order_by(Task.number)).all()
        for task in swept:
            for found in finding.members(db, task, None):
                server = call.hub.fleet.find(found.run.assigned_server_id)
                if found.has_ended and found.outputs == "fetching" and server and server.link:
                    raise Conflict("outputs-fetching", f"The outputs of {task.name} are still on their way.")
                if lacks_outputs(call.hub, found.result):
                    raise missing(call.hub, f"The outputs of {task.name}")
                if found.result and found.outputs == "kept":
                    folders.append((str(run_folder(call.hub, found.run.id)), f"{plain_name(task.name)}/{found.prefix}"))
                    size_bytes += found.result.output_bytes
        return OutputsDownload(
            name=plain_name(sweep.name), folders=tuple(folders), about_bytes=size_bytes, table=_table_of(swept)
        )

    return await _ticket(call, await call.read(find))


@router.post("/tasks/{id}/outputs/fetch", status_code=204)
async def fetch_task_outputs(id: Id, call: Annotated[Call, taking(Action.FETCH_OUTPUTS)]) -> None:
    """Again, with the limits and the room of today."""

    def fetch(db: Session) -> None:
        task = tasks.find(db, call.act, id)
        held = db.scalars(select(Result).where(Result.task_id == task.id, Result.on_server_until.is_not(None))).all()
        if not held:
            raise Conflict("nothing-left", f"No outputs of {task.name} are left on a server.")
        for result in held:
            result.outputs = "fetching"

    await call.change(fetch)


@router.delete("/tasks/{id}/outputs", status_code=204)
async def delete_task_outputs(id: Id, call: Annotated[Call, taking(Action.DELETE_OUTPUTS)]) -> None:
    """Of all its attempts that have ended. Its logs stay."""

    def delete(db: Session) -> list[Result]:
        task = tasks.find(db, call.act, id)
        results = list(db.scalars(select(Result).where(Result.task_id == task.id)))
        if any(result.outputs == "fetching" for result in results):
            raise Conflict("outputs-fetching", f"The outputs of {task.name} are still on their way.")
        for result in results:
            retention.drop_outputs(db, result)
        return results

    await asyncio.to_thread(retention.delete_files, call.hub, await call.change(delete))


def _find(db: Session, call: Call, task_id: str, attempt: int | None) -> tuple[Task, list[Found]]:
    task = tasks.find(db, call.act, task_id)
    return task, finding.members(db, task, attempt)


def _state(task: Task, members: list[Found]) -> State:
    if not (all(found.has_ended for found in members) if members else task.state in ENDED):
        return "pending"
    states = {found.outputs for found in members}
    return "fetching" if "fetching" in states else "deleted" if "deleted" in states else "kept"


def _files(hub: Hub, members: list[Found]) -> list[Output]:
    return [
        Output(
            path=found.prefix + file.path,
            size_bytes=file.size_bytes,
            modified_at=datetime.fromtimestamp(file.modified_s, UTC),
        )
        for found in members
        if found.result and found.outputs == "kept"
        for file in sorted(read_index(hub, found.run.id), key=lambda file: file.path)
    ]


def _first_problem(hub: Hub, task: Task, members: list[Found]) -> str | None:
    return next(filter(None, (_problem(hub, found) for found in members)), None) or finding.untold(task)


def _problem(hub: Hub, found: Found) -> str | None:
    if found.outputs == "fetching":
        return hub.service(Collecting).holdup(found.run)
    if lacks_outputs(hub, found.result):
        return str(missing(hub, "Its outputs"))
    if found.result and (until := found.result.on_server_until):
        return f"{found.result.problem} Until {until:%Y-%m-%d %H:%M %Z}, make room and fetch them again."
    return found.result.problem if found.result else None


def _table_of(swept: Sequence[Task]) -> str:
    names = [*dict.fromkeys(name for task in swept for name in task.parameters or ())]
    rows: list[list[object]] = [["task", "state", *names]]
    rows += (
        [plain_name(task.name), shown(task.state), *(_cell((task.parameters or {})[name]) for name in names)]
        for task in swept
    )
    table = csv_text(rows)
    return table if len(table.encode()) <= MAX_TABLE_BYTES else csv_text(row[:2] for row in rows)


def _cell(value: str) -> object:
    """As text, -1 would be taken for a formula and get a mark."""
    return UserString(value) if re.fullmatch(r"-[0-9.]+(e[-+]?[0-9]+)?", value) else value


async def _ticket(call: Call, wanted: OutputsDownload) -> Ticket:
    owner_id = call.act.target.owner_id

    def check(_: Session, actor: Actor) -> None:
        actor.require(Action.VIEW_TASKS if actor.user_id == owner_id else Action.OVERSEE)

    if owner_id != call.actor.user_id:
        call.act.detail = "Downloaded its outputs."
        await call.change(lambda _: None)
    return await give_ticket(call, wanted, check, path=OUTPUTS_PATH)
