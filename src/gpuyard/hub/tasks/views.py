"""A task and its runs, in the API's shape."""

from datetime import datetime

from msgspec.structs import asdict

from gpuyard.hub.state import Hub
from gpuyard.hub.tasks import tables
from gpuyard.hub.tasks.advice import advise, why_none
from gpuyard.hub.tasks.runs import new_run
from gpuyard.hub.tasks.schemas import Run, Task
from gpuyard.hub.tasks.states import ENDED, shown
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.variables import env_of
from gpuyard.hub.workloads.views import placement_fields

ATTEMPTS_SHOWN = 20
_UNTOLD = {
    "reason_code": "ended-before-restore",
    "reason": "It succeeded after the backup from which the hub was restored. No server has told of that run yet.",
    "no_advice": None,
}


def task_view(task: tables.Task, hub: Hub) -> Task:
    latest = [placement_fields(run, hub) for run in task.latest_runs or [new_run(task)]]
    runs = [_run_view(run, hub) for run in task.runs if (run.task_attempt or 0) > task.attempt - ATTEMPTS_SHOWN]
    offline = task.state not in ENDED and next((member for member in latest if member["state"] == "unknown"), None)
    telling = offline or next((member for member in latest if member["reason"]), latest[0])
    own_reason = task.reason_code or task.state in ENDED
    last = [run for run in runs if run.attempt == task.attempt]
    fields = {
        **latest[0],
        **asdict(task.wish),
        **{name: getattr(task, name) for name in _OWN_FIELDS},
        "env": env_of(hub.vault, task),
        "project_name": task.project.name if task.project else None,
        "state": "unknown" if offline else shown(task.state),
        "reason": task.reason if own_reason and not offline else telling["reason"],
        "reason_code": task.reason_code if own_reason and not offline else telling["reason_code"],
        "after": sorted(each.after_id for each in task.prerequisites),
        "runs": runs,
        "ended_at": _end_of(task, last),
        "advice": advise(task.wish, last, task.reason_code, task.state == "succeeded") if task.state in ENDED else [],
    }
    fields["no_advice"] = why_none(last) if task.state == "succeeded" and not fields["advice"] else None
    if task.state == "succeeded" and not last:
        fields |= _UNTOLD
    if task.state != "queued":
        fields |= _start_of_held(task)
    if last and task.state != "held":
        fields["gpu_uuids"] = last[0].gpu_uuids  # also once it has ended
    return Task.model_validate(fields)


def _end_of(task: tables.Task, last: list[Run]) -> datetime | None:
    """That of its runs, which the hub may have heard of late."""
    # Then its last attempt had ended before, and it was waiting for the next.
    cancelled_in_a_pause = (task.state, task.exit_code) == ("cancelled", None) and task.reason_code not in (
        "stopped-before-restore",
        *(run.reason_code for run in task.latest_runs),
    )
    if task.ended_at is None or cancelled_in_a_pause:
        return task.ended_at
    return max((run.ended_at or task.ended_at for run in last), default=task.ended_at)


def _start_of_held(task: tables.Task) -> dict[str, object]:
    after_task = task.state == "held" and task.reason_code == "after-task"
    return {
        "estimated_start": task.retry_at or task.start_at if task.state == "held" and not after_task else None,
        "no_estimate_reason": "It joins the queue once the tasks before it have succeeded." if after_task else None,
    }


_OWN_FIELDS = (
    "id",
    "retries",
    "start_at",
    "sweep_id",
    "parameters",
    "schedule_id",
    "attempt",
    "exit_code",
    "created_at",
)


def _run_view(run: Workload, hub: Hub) -> Run:
    attempt, server = run.attempt, hub.fleet.find(run.assigned_server_id)
    return Run.model_validate(
        {
            "id": run.id,
            "attempt": run.task_attempt,
            "rank": run.rank,
            "state": run.state,
            "reason": hub.queue.outlook.fields_of(run.id)["reason"] if run.state == "queued" else run.reason,
            "server_id": run.assigned_server_id,
            "server_name": server.name if server else None,
            "gpu_uuids": attempt.spec.gpu_uuids if attempt else (),
            "given": server.limits_of(attempt.spec) if server and attempt else None,
            **{name: getattr(attempt, name, None) for name in ("exit_code", "started_at", "ended_at", "used")},
        }
    )
