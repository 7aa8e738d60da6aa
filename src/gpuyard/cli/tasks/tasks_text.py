"""Words for tasks: when they start, what they used, and what to type next time."""

import shlex
from datetime import UTC, datetime

from msgspec.structs import asdict

from gpuyard.cli.containers.sizes import as_flags, gpus_asked
from gpuyard.cli.output import Cell, size
from gpuyard.client import Offer, Preview, Run, Sweep, Task
from gpuyard.shared.quantities import span_text

WHAT_OUTPUTS_ARE = "Outputs are what a task writes to outputs/ in its folder, or to $GPUYARD_OUTPUT."


def clock(at: datetime) -> str:
    local = at.astimezone()
    return f"{local:%H:%M}" if local.date() == datetime.now(UTC).astimezone().date() else f"{local:%Y-%m-%d %H:%M}"


def likely_start(waiter: Task | Preview | Offer) -> str | None:
    if waiter.estimated_start is None:
        return waiter.no_estimate_reason
    minutes = max(1, round((waiter.estimated_start - datetime.now(UTC)).total_seconds() / 60))
    return f"It is likely to start at about {clock(waiter.estimated_start)}, in {span_text(60 * minutes)}."


def outlook(waiter: Task | Preview) -> str:
    return " ".join(filter(None, [waiter.reason, likely_start(waiter)]))


def offer_text(offer: Offer, asked: Preview) -> str:
    start = offer.estimated_start
    when = " now" if offer.starts_now else f" at about {clock(start)}" if start else ""
    changes = {name: value for name, value in asdict(offer.size).items() if value != getattr(asked.size, name)}
    return f"{offer.label}{when} ({as_flags(changes)})" if changes else f"{offer.label}{when}"


def asked_for(task: Task) -> str:
    return gpus_asked(task) + (f" on each of {task.servers} servers" if task.servers > 1 else "")


def servers_of(task: Task) -> str | None:
    return ", ".join(run.server_name for run in task.latest_runs if run.server_name) or None


def took(work: Task | Run) -> str | None:
    if isinstance(work, Task) and work.latest_runs and work.ended_at is None:
        work = work.latest_runs[0]
    if work.started_at is None:
        return None
    took_s = ((work.ended_at or datetime.now(UTC)) - work.started_at).total_seconds()
    return span_text(max(0, int(took_s)))  # rounded down, as on the pages


def ending(task: Task) -> str:
    after = f" after {span}" if (span := took(task)) else ""
    if task.state == "succeeded":
        return f"{task.name} succeeded{after}."
    if task.reason_code == "cancelled":
        return f"{task.name} was cancelled{after}."
    return f"{task.name} {'was cancelled' if task.state == 'cancelled' else task.state}{after}. {task.reason}"


def next_time(task: Task) -> str | None:
    return as_flags({advice.field: advice.value for advice in task.advice}) or None


def parameters(task: Task) -> str | None:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in (task.parameters or {}).items()) or None


def use_rows(task: Task, run: Run) -> list[list[Cell]]:
    """Each with a figure's name, what was given, the mean and the peak."""
    if run.used is None or run.given is None:
        return []
    loads = run.given, run.used.mean, run.used.peak

    def row(title: str, field: str, unit: str = "") -> list[Cell]:
        figures = [getattr(load, field) for load in loads]
        return [title, *("unknown" if each is None else _figure(each, unit) for each in figures)]

    gpu_rows: list[list[Cell]] = [
        ["GPUs at work", task.gpus, None, "unknown" if run.used.busy_gpus is None else run.used.busy_gpus],
        ["GPU use", None, *row("GPU use", "gpu_percent", "%")[2:]],
        row("GPU memory", "gpu_memory_mib", "MiB"),
    ]
    return [
        *(gpu_rows if task.gpus else []),
        row("CPUs", "cpus"),
        row("Memory", "memory_mib", "MiB"),
        ["Time", span_text(task.time_limit_s) if task.time_limit_s else "no limit", None, took(run)],
    ]


def _figure(value: float, unit: str) -> str:
    return size(round(value * 2**20)) if unit == "MiB" else f"{value:.0f}%" if unit else f"{round(value, 1):g}"


def tally(sweep: Sweep) -> str:
    words = ("succeeded", "failed", "cancelled", "running", "queued")
    return ", ".join(f"{count:,} {word}" for word in words if (count := getattr(sweep.counts, word)))


def remark(task: Task) -> str | None:
    """Short enough for a table."""
    if task.state == "queued":
        start = task.estimated_start or (task.start_at if task.reason_code == "start-time" else None)
        return f"starts at about {clock(start)}" if start else task.reason
    if task.state == "failed":
        return f"exit code {task.exit_code}" if task.reason_code == "exit-code" else task.reason
    if task.state in ("starting", "unknown") and task.reason:
        return task.reason
    return f"attempt {task.attempt}" if task.attempt > 1 else None
