"""Where tasks' files lie, and how much a user has there."""

from contextlib import suppress
from pathlib import Path

import msgspec
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import INDEX, Index
from gpuyard.hub.errors import Unavailable
from gpuyard.hub.results.settings import GB, TaskFileSettings
from gpuyard.hub.results.tables import Code, Result
from gpuyard.hub.state import Hub


def run_folder(hub: Hub, run_id: str) -> Path:
    return hub.files / "results" / run_id


def code_file(hub: Hub, owner_id: str, code_id: str) -> Path:
    return hub.files / "code" / owner_id / f"{code_id}.tar"


def read_index(hub: Hub, run_id: str) -> Index:
    with suppress(FileNotFoundError):
        return msgspec.json.decode((run_folder(hub, run_id) / INDEX).read_bytes(), type=Index)
    return []


def lacks_outputs(hub: Hub, result: Result | None) -> bool:
    return bool(result and result.output_bytes and not (run_folder(hub, result.run_id) / INDEX).exists())


def missing(hub: Hub, what: str) -> Unavailable:
    why = "cannot see the users' files" if hub.about.problem else "does not have them in its folder"
    return Unavailable("files-missing", f"{what} were stored, but this hub {why}; ask an admin.")


def room_bytes(db: Session, owner_id: str) -> int:
    # In two parts, each of which leads past the results that have expired.
    sizes = select(func.sum(Result.log_bytes + Result.output_bytes)).where(Result.owner_id == owner_id)
    parts = (Result.log_bytes > 0, (Result.log_bytes == 0) & (Result.output_bytes > 0))
    results = sum(db.scalar(sizes.where(part)) or 0 for part in parts)
    code = db.scalar(select(func.sum(Code.size_bytes)).where(Code.owner_id == owner_id))
    return round(TaskFileSettings.read(db).gb_per_user * GB) - results - (code or 0)
