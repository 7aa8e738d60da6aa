"""Staying with a task or a sweep until it ends."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from rich.progress import MofNCompleteColumn, TextColumn

from gpuyard.cli.containers.starting import print_log
from gpuyard.cli.output import moment, note, say
from gpuyard.cli.tasks.tasks_text import asked_for, ending, next_time, outlook, parameters, servers_of, tally
from gpuyard.cli.terminal import bars
from gpuyard.cli.text import printable
from gpuyard.client import Client, Sweep, Task
from gpuyard.errors import GpuyardError

_FAILED_SHOWN = 3


def handle(client: Client, work: Task | Sweep) -> str:
    """What to type for it: its name, unless that means a newer one or someone else's."""
    with suppress(GpuyardError):
        meant = (client.tasks if isinstance(work, Task) else client.sweeps).get(work.name)
        if meant.id == work.id and not work.name.startswith("-"):
            return shlex.quote(work.name)
    return work.id


def announce(task: Task) -> str:
    if task.ended:
        return ending(task)
    if task.reason_code == "start-time":
        return f"{task.name} joins the queue at {moment(task.start_at)}."
    return f"{task.name} is queued." + ("" if task.attempt else f" {task.reason}")


def exit_status(task: Task) -> int:
    """A command that is stopped can still exit with 0."""
    return 0 if task.state == "succeeded" else task.exit_code or 1


@contextmanager
def leaving_it_on(work: Task | Sweep) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        group = "tasks" if isinstance(work, Task) else "sweeps"
        note(f"{work.name} goes on; `gpuyard {group} cancel {work.id}` cancels it.")
        raise click.exceptions.Exit(130) from None


def follow_task(
    client: Client,
    task: Task,
    *,
    from_start: bool = False,
    attempt: int | None = None,
    rank: int = 0,
    tail: int | None = None,
) -> None:
    """`from_start` is for one that was just submitted, and whose wait has been told."""
    told = {_step(task)[0]} if from_start else set()

    def tell(seen: Task) -> None:
        key, sentence = _step(seen)
        earlier = [run.reason for run in seen.runs if run.attempt == seen.attempt - 1 and run.reason]
        if earlier and told and all(attempt < seen.attempt for attempt, _ in told):
            told.add((seen.attempt, ""))
            note(f"Attempt {seen.attempt - 1} has ended. {earlier[0]}")
        if sentence and key not in told:
            told.add(key)
            note(sentence)

    with leaving_it_on(task):
        print_log(
            client.tasks.follow_logs(
                task, attempt=attempt, rank=rank, tail=tail, from_start=from_start, on_change=tell, on_problem=note
            )
        )
        if attempt is not None:
            return
        task = client.tasks.wait(task)
    note(ending(task))
    if flags := next_time(task):
        note(f"Next time, try {flags}; `gpuyard tasks show {handle(client, task)}` says why.")
    with suppress(GpuyardError):  # a hint must not cost the exit status
        outputs = client.tasks.outputs(task)
        if outputs.files or outputs.state == "fetching":
            note(f"`gpuyard tasks outputs {(name := handle(client, task))} outputs/{name}` downloads its outputs.")
    raise click.exceptions.Exit(exit_status(task))


def _step(task: Task) -> tuple[tuple[int, str], str | None]:
    """Each step of an attempt is told once."""
    again = f"Attempt {task.attempt}: " * (task.attempt > 1)
    step = "pulling" if task.pull else task.state
    sentences = {
        "queued": f"{again}Queued. {outlook(task)}".strip(),
        "pulling": f"Pulling {task.image} on {task.server_name}.",
        "running": f"{again}Running on {servers_of(task)} with {asked_for(task)}.",
        "cancelling": "It is being cancelled.",
        "unknown": task.reason or "Its server is offline.",
    }
    return (task.attempt, step), sentences.get(step)


def follow_sweep(client: Client, sweep: Sweep) -> None:
    """On a terminal, one bar. Elsewhere, a line whenever a task ends."""
    with leaving_it_on(sweep), bars(MofNCompleteColumn(), TextColumn("{task.fields[tally]}")) as bar:
        line, done = bar.add_task(printable(sweep.name), total=sweep.total, tally=""), sweep.done
        for seen in client.sweeps.watch(sweep):
            if seen.ended:
                break
            bar.update(line, completed=seen.done, tally=tally(seen))
            if bar.disable and seen.done != done:
                note(f"{seen.done:,} of {seen.total:,} have ended: {tally(seen)}.")
            done = seen.done
    say(f"{seen.name} has ended: {tally(seen)}.")
    with suppress(GpuyardError):
        _tell_next_step(client, seen)
    raise click.exceptions.Exit(int(seen.counts.succeeded < seen.total))


def _tell_next_step(client: Client, sweep: Sweep) -> None:
    name = handle(client, sweep)
    if sweep.counts.failed and (failed := client.tasks.list(sweep=sweep, states=["failed"], limit=_FAILED_SHOWN)):
        for task in reversed(failed):
            note(f"{task.name} failed, with {parameters(task)}. {task.reason}")
        log = f"`gpuyard tasks logs {handle(client, failed[0])}`"
        note(f"{log} shows its log, and `gpuyard sweeps retry {name}` queues the failed again.")
    if sweep.counts.succeeded:
        note(f"`gpuyard sweeps outputs {name}` downloads the outputs.")
