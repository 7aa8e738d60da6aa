"""From the end of a run to its removal, which comes only when the hub has all that it left."""

from datetime import timedelta

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import TakenOutputs
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.results.tables import Result
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.runs import discard
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.results import MAX_OUTPUT_FILES, Left, Omitted
from gpuyard.protocol.workloads import ContainerSpec, WorkloadStatus

ON_SERVER_DAYS = 3


def with_files(db: Session, run: Workload, spec: ContainerSpec) -> ContainerSpec:
    if spec.task is None:
        return spec
    cap_bytes = TaskFileSettings.read(db).log_mb * 10**6
    return replace(spec, task=replace(spec.task, code_id=run.wish.code_id, log_cap_bytes=cap_bytes))


def note_end(db: Session, run: Workload, status: WorkloadStatus) -> None:
    if run.task_id is None or run.deleting or run.attempt is None or run.attempt.ended_at is None:
        return
    left = status.left if status.docker_id else Left()
    if left == Left():
        discard(run)
    elif left and db.get(Result, run.id) is None:
        result = _add_result(db, run)
        result.log = "fetching" if left.log else "kept"
        result.outputs = "fetching" if left.output_files else "kept"


def give_up(db: Session, run: Workload, why: str, *, may_have_run: bool = True) -> None:
    """Its server will send no more. What has come stays."""
    if run.task_id is None or run.deleting:
        return
    if may_have_run:
        note_loss(db, run, why)
    discard(run)


def note_loss(db: Session, run: Workload, why: str) -> None:
    result = db.get(Result, run.id) or _add_result(db, run)
    if result.outputs == "fetching":
        result.outputs, result.problem = "kept", f"Any outputs that it left are lost, as {why}."
    result.log, result.on_server_until = "cut" if result.log == "fetching" else result.log, None


def took_log(db: Session, run_id: str, size_bytes: int) -> None:
    result = db.get_one(Result, run_id)
    result.log, result.log_bytes = "kept", size_bytes
    discard_if_fetched(db, result)


def took_outputs(db: Session, run_id: str, taken: TakenOutputs, limit: str, *, can_wait: bool) -> None:
    result, over, unusable = db.get_one(Result, run_id), taken.end.over_limit, taken.end.unusable
    problems = []
    if over:
        problems.append(f"Left out: {_named(over)}, as {limit} or {MAX_OUTPUT_FILES:,} files for a run.")
    if unusable:
        problems.append(f"Left out: {_named(unusable)}, as only plain files with plain names are kept.")
    result.outputs, result.output_bytes, result.problem = "kept", taken.total_bytes, " ".join(problems) or None
    until = result.on_server_until or now() + timedelta(days=ON_SERVER_DAYS)
    result.on_server_until = until if over and can_wait else None
    discard_if_fetched(db, result)


def lost_outputs(db: Session, run_id: str, why: str) -> None:
    result = db.get_one(Result, run_id)
    result.outputs, result.problem, result.on_server_until = "kept", f"Its outputs are not kept, as {why}.", None
    discard_if_fetched(db, result)


def discard_if_fetched(db: Session, result: Result) -> None:
    run = db.scalars(select(Workload).where(Workload.id == result.run_id)).one()
    if "fetching" not in (result.log, result.outputs) and result.on_server_until is None and not run.deleting:
        discard(run)


def _add_result(db: Session, run: Workload) -> Result:
    result = Result(run_id=run.id, task_id=run.task_id, owner_id=run.owner_id, log="fetching", outputs="fetching")
    db.add(result)
    return result


def _named(omitted: Omitted) -> str:
    return omitted.example + (f" and {omitted.count - 1:,} more" if omitted.count > 1 else "")
