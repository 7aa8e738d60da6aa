"""`gpuyard tasks`."""

import shlex
import time
from pathlib import Path

import click
from rich.filesize import decimal

from gpuyard.cli.containers.load import print_load
from gpuyard.cli.containers.sizes import part_asked
from gpuyard.cli.containers.starting import print_log
from gpuyard.cli.durations import duration_s
from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import age, counted, moment, note, print_fields, print_json, print_table, say, size, state
from gpuyard.cli.tasks import tasks_text as words
from gpuyard.cli.tasks.tasks_follow import announce, exit_status, follow_task, handle, leaving_it_on
from gpuyard.cli.terminal import counting, transfer_bar
from gpuyard.client import Client, Outputs, Task
from gpuyard.client.pools import AGENTS
from gpuyard.client.tasks import UNENDED
from gpuyard.errors import GpuyardError
from gpuyard.shared.quantities import span_text

_ROWS = 50
_STATES = (*UNENDED, "succeeded", "failed", "cancelled")
_name = click.argument("name", metavar="TASK")
_names = click.argument("names", nargs=-1, required=True, metavar="TASK...")
_attempt = click.option("--attempt", type=click.IntRange(1), metavar="N", help="By default the latest.")
_rank = click.option(
    "--rank", type=click.IntRange(0), default=0, metavar="N", help="Of a task on several servers, from 0."
)
target_type = click.Path(file_okay=False, path_type=Path)


@examples("gpuyard tasks", "gpuyard tasks logs -f train", "gpuyard tasks outputs train results/")
@click.group(cls=ListingGroup)
def tasks() -> None:
    """List, cancel and repeat tasks, and get their logs and outputs.

    TASK is a name, OWNER/NAME or an id. A name means the newest task that has it.
    """


@examples("gpuyard tasks list --state queued --state running", "gpuyard tasks list --sweep lr-search --json")
@tasks.command("list")
@click.option("--state", "states", multiple=True, type=click.Choice(_STATES), help="Repeat for several.")
@click.option("--owner", metavar="USER", help="Only this user's.")
@click.option("--search", metavar="TEXT", help="Part of a name.")
@click.option("--sweep", metavar="SWEEP", help="Only the tasks of this sweep.")
@click.option("--schedule", metavar="SCHEDULE", help="Only those that this schedule submitted.")
@click.option("--no-sweeps", is_flag=True, help="Leave out the tasks of sweeps.")
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help=f"The newest N; {_ROWS}, or all with --json.")
@json_option
def list_tasks(
    states: tuple[str, ...],
    owner: str | None,
    search: str | None,
    sweep: str | None,
    schedule: str | None,
    no_sweeps: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List your tasks, newest first; an admin sees everyone's. This is the default."""
    client, shown = hub(), limit or _ROWS
    found = client.tasks.list(
        states=sorted(set(states)),
        owner=owner,
        search=search,
        sweep=sweep or None,
        schedule=schedule or None,
        in_sweep=False if no_sweeps else None,
        limit=limit if as_json else shown + 1,
    )
    if as_json:
        print_json(found)
        return
    filtered = states or owner or search or sweep or schedule or no_sweeps
    print_table(
        ["NAME", "ID", "OWNER", "STATE", ">GPUS", "SERVER", ">TIME", "SUBMITTED", "NOTE"],
        [
            [
                *(task.name, task.id, task.owner, state(task.state)),
                f"{task.servers}x" * (task.servers > 1) + str(part_asked(task) or task.gpus),
                *(words.servers_of(task), words.took(task), age(task.created_at), words.remark(task)),
            ]
            for task in found[:shown]
        ],
        empty="No task matches." if filtered else "There are no tasks; queue one with `gpuyard submit -- COMMAND`.",
    )
    if len(found) > shown and not limit:
        note(f"These are the newest {shown}; -n gives more, and --no-sweeps leaves out the tasks of sweeps.")
    if simulated := sum(task.simulated for task in found[:shown]):
        note(f"Simulated: {simulated} of {len(found[:shown])}.")


@examples("gpuyard tasks show train")
@tasks.command()
@_name
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a task: why it waits, its attempts, what it used, and what to ask for next time."""
    client = hub()
    task = client.tasks.get(name)
    if as_json:
        print_json(task)
        return
    print_fields(
        {
            "Name": task.name + " (simulated)" * task.simulated,
            "Id": task.id,
            "Owner": task.owner,
            "Project": task.project_name,
            "State": state(task.state),
            "Reason": task.reason,
            "Start": words.likely_start(task),
            "Exit code": task.exit_code,
            "Image": task.image,
            "Command": shlex.join(task.command) if task.command else None,
            "Parameters": words.parameters(task),
            "Variables": ", ".join(task.env or ()) or None,  # their values can be secrets
            "Folder": "a copy was sent with it" if task.code_id else None,
            "GPUs": ", ".join([words.asked_for(task), *task.gpu_models]),
            "CPUs": None if task.cpus is None else f"{task.cpus:g}",
            "Memory": task.memory_mib and size(task.memory_mib * 2**20),
            "Time limit": task.time_limit_s and span_text(task.time_limit_s),
            "Priority": "urgent" if task.urgent else task.priority or None,
            "Preemptible": "yes" if task.preemptible else None,
            "Retries": task.retries or None,
            "After": ", ".join(_name_of(client, each) for each in task.after) or None,
            "No sooner than": moment(task.start_at),
            "Pool": task.pool_name if task.assigned_pool_id != AGENTS else None,
            "Server": words.servers_of(task),
            "Submitted": moment(task.created_at),
            "Started": moment(task.started_at),
            "Ended": moment(task.ended_at),
        }
    )
    _print_runs(task)
    if task.advice:
        click.echo()
        for advice in task.advice:
            say(advice.text)
        say(f"Next time: {words.next_time(task)}")
    elif task.no_advice:
        click.echo()
        say(task.no_advice)


def _name_of(client: Client, task_id: str) -> str:
    try:
        return client.tasks.get(task_id).name
    except GpuyardError:  # it is no longer kept
        return task_id


def _print_runs(task: Task) -> None:
    if len(task.runs) > 1:
        click.echo()
        print_table(
            [">ATTEMPT", ">RANK", "STATE", "SERVER", ">TIME", ">EXIT", "REASON"],
            [
                [r.attempt, r.rank, state(r.state), r.server_name, words.took(r), r.exit_code, r.reason]
                for r in task.runs
            ],
            empty="",
        )
    for run in task.latest_runs:
        if rows := words.use_rows(task, run):
            click.echo()
            print_table([f"RANK {run.rank}" if task.servers > 1 else "USE", ">GIVEN", ">MEAN", ">PEAK"], rows, empty="")


@examples("gpuyard tasks logs train --follow", "gpuyard tasks logs train --grep loss")
@tasks.command()
@_name
@click.option("--follow", "-f", is_flag=True, help="Go on until the task ends, and exit with its code.")
@click.option("--tail", "-n", type=click.IntRange(1, 100_000), metavar="N", help="Only the last N lines.")
@click.option("--grep", metavar="TEXT", help="Only the lines that hold this text, in any case, with their numbers.")
@_attempt
@_rank
def logs(name: str, follow: bool, tail: int | None, grep: str | None, attempt: int | None, rank: int) -> None:
    """Print a task's log."""
    if grep is not None and (follow or tail):
        raise click.UsageError("--grep searches the whole log so far; with --follow or --tail, pipe the log to grep.")
    client = hub()
    task = client.tasks.get(name)
    if follow:
        follow_task(client, task, attempt=attempt, rank=rank, tail=tail)
    elif grep is not None:
        found = client.tasks.search(task, grep, attempt=attempt, rank=rank)
        print_log(f"{match.line}:{match.text}\n" for match in found.matches)
        if found.more:
            note(f"These are the first {len(found.matches):,}; pipe the log to grep for all.")
        if not found.matches:
            note("No line holds that text.")
            raise click.exceptions.Exit(1)
    else:
        log = client.tasks.read_log(task, attempt=attempt, rank=rank, tail=tail)
        print_log([log.text])
        if log.left_out_bytes and not tail:
            note(f"{decimal(log.left_out_bytes)} are left out from its middle, as it was over the cap.")
        if log.problem:
            note(log.problem)
        elif log.expired:
            note("The log was deleted, as it had been kept for as long as the hub keeps them.")
        elif not log.text and task.state == "queued":
            note(f"{task.name} has not started. {words.outlook(task)}")
        elif attempt is None and log.attempt and log.attempt > 1:
            note(f"This is attempt {log.attempt}; --attempt gives an earlier one.")


@examples("gpuyard tasks load train")
@tasks.command()
@_name
@_rank
@json_option
def load(name: str, rank: int, as_json: bool) -> None:
    """Show what a running task uses, against what it was given."""
    found = hub().tasks.load(name, rank=rank)
    if as_json:
        print_json(found)
    else:
        print_load(found, empty="It has figures only while it runs; afterwards, see `gpuyard tasks show`.")


@examples("gpuyard tasks cancel train eval")
@tasks.command()
@_names
@yes_option
def cancel(names: tuple[str, ...], yes: bool) -> None:
    """Cancel tasks. Their logs stay."""
    client = hub()
    found = list({task.id: task for task in map(client.tasks.get_unended, names)}.values())
    confirm_others(client, "Cancel", [(task.owner, task.name) for task in found if not task.ended], yes)
    for task in found:
        if task.ended:
            say(f"{task.name} has ended already: {task.state}.")
        else:
            task = client.tasks.cancel(task)
            say(f"{task.name} is cancelled." if task.ended else f"{task.name} is being cancelled.")


def confirm_others(client: Client, verb: str, owned: list[tuple[str, str]], yes: bool) -> None:
    me = client.me().user.username
    if not yes and (others := [f"{owner}/{name}" for owner, name in owned if owner != me]):
        confirm(f"{verb} other people's work: {', '.join(others)}?")


@examples("gpuyard tasks again train --follow")
@tasks.command()
@_name
@click.option("--follow", "-f", is_flag=True, help="Print its log until it ends, and exit with its code.")
def again(name: str, follow: bool) -> None:
    """Queue a task again as it was, with the folder that was sent then."""
    client = hub()
    task = client.tasks.again(name)
    (note if follow else say)(announce(task))
    if follow:
        follow_task(client, task, from_start=True)


@examples("gpuyard tasks wait train eval --timeout 2h")
@tasks.command()
@_names
@click.option("--timeout", "timeout_s", callback=duration_s, metavar="TIME", help="Fail after this long, such as 2h.")
def wait(names: tuple[str, ...], timeout_s: int | None) -> None:
    """Wait until tasks have ended. Exits with the code of the first that did not succeed."""
    client, began_s, status = hub(), time.monotonic(), 0
    found = [client.tasks.get(name) for name in names]
    with counting("Waiting", len(found)) as one_done:
        for task in found:
            left_s = None if timeout_s is None else max(0, round(began_s + timeout_s - time.monotonic()))
            with leaving_it_on(task):
                ended = client.tasks.wait(task, timeout_s=left_s)
            say(words.ending(ended))
            status = status or exit_status(ended)
            one_done()
    raise click.exceptions.Exit(status)


@examples(
    "gpuyard tasks outputs train",
    "gpuyard tasks outputs train results/",
    "gpuyard tasks outputs train --path best.ckpt",
)
@tasks.command()
@_name
@click.argument("target", required=False, type=target_type, metavar="[FOLDER]")
@click.option("--path", metavar="PATH", help="Download only this file.")
@click.option("--delete", is_flag=True, help="Delete them from the hub.")
@click.option("--fetch-again", is_flag=True, help="Have the hub try again to fetch them from the server.")
@_attempt
@yes_option
@json_option
def outputs(
    name: str,
    target: Path | None,
    path: str | None,
    delete: bool,
    fetch_again: bool,
    attempt: int | None,
    yes: bool,
    as_json: bool,
) -> None:
    """List a task's outputs, or download them into FOLDER."""
    if delete + fetch_again + bool(target or path) + as_json > 1 or (attempt and (delete or fetch_again)):
        raise click.UsageError("Do one thing at a time: list, download, --delete or --fetch-again.")
    client = hub()
    task = client.tasks.get(name)
    if delete:
        if not yes:
            confirm(f"Delete the outputs of {task.owner}/{task.name}? They cannot be brought back.")
        client.tasks.delete_outputs(task)
        say(f"The outputs of {task.name} are deleted.")
    elif fetch_again:
        client.tasks.fetch_again(task)
        say(f"The hub is fetching the outputs of {task.name}.")
    elif target or path:
        with transfer_bar(task.name) as draw:
            saved = client.tasks.download(task, target or Path(), path=path, attempt=attempt, on_progress=draw)
        say(f"Saved {counted(len(saved), 'file')} in {target or '.'}.")
        if not path:
            _note_problem(client.tasks.outputs(task, attempt=attempt))
    else:
        _list_outputs(client, task, attempt, as_json)


def _note_problem(found: Outputs) -> None:
    if found.problem:
        note(found.problem + " --fetch-again tries once more." * found.can_fetch_again)


def _list_outputs(client: Client, task: Task, attempt: int | None, as_json: bool) -> None:
    found = client.tasks.outputs(task, attempt=attempt)
    if as_json:
        print_json(found)
        return
    why_none = {
        "pending": "Its outputs come when it ends.",
        "fetching": "Its outputs are on their way from the server.",
        "deleted": "Its outputs have been deleted.",
    }
    print_table(
        ["PATH", ">SIZE", "CHANGED"],
        [[file.path, decimal(file.size_bytes), moment(file.modified_at)] for file in found.files],
        empty=why_none.get(
            found.state, "The hub has none." if found.problem else f"It has none. {words.WHAT_OUTPUTS_ARE}"
        ),
    )
    _note_problem(found)
    if found.files:
        kept = f", kept until {moment(found.kept_until)}" if found.kept_until else ""
        note(
            f"{decimal(found.total_bytes)}{kept}; `gpuyard tasks outputs {handle(client, task)} FOLDER` downloads them."
        )
