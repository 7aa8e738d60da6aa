"""`gpuyard sweeps`."""

from pathlib import Path

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, hub, json_option, yes_option
from gpuyard.cli.output import age, counted, moment, note, print_fields, print_json, print_table, say, state
from gpuyard.cli.tasks import tasks_text as words
from gpuyard.cli.tasks.tasks import confirm_others, target_type
from gpuyard.cli.tasks.tasks_follow import follow_sweep
from gpuyard.cli.terminal import transfer_bar
from gpuyard.protocol.sweeps import plain_name

_MOST_ASKED = 10  # tasks, for why they have no outputs
_name = click.argument("name", metavar="SWEEP")
_follow = click.option("--follow", "-f", is_flag=True, help="Show its progress until it ends; fail if a task does.")


@examples("gpuyard sweeps", "gpuyard sweeps show lr-search --follow", "gpuyard sweeps outputs lr-search results/")
@click.group(cls=ListingGroup)
def sweeps() -> None:
    """List, cancel and retry sweeps, and get their outputs. `gpuyard submit --grid` makes one.

    SWEEP is a name, OWNER/NAME or an id. A name means the newest sweep that has it.
    """


@examples("gpuyard sweeps list --json")
@sweeps.command("list")
@json_option
def list_sweeps(as_json: bool) -> None:
    """List your sweeps, newest first; an admin sees everyone's. This is the default."""
    found = hub().sweeps.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["NAME", "ID", "OWNER", ">ENDED", "TASKS", "SUBMITTED"],
        [[s.name, s.id, s.owner, f"{s.done}/{s.total}", words.tally(s), age(s.created_at)] for s in found],
        empty="There are no sweeps; make one with `gpuyard submit --grid lr=0.1,0.01 -- COMMAND`.",
    )


@examples("gpuyard sweeps show lr-search", "gpuyard sweeps show lr-search --follow")
@sweeps.command()
@_name
@_follow
@json_option
def show(name: str, follow: bool, as_json: bool) -> None:
    """Show a sweep, and each task with its parameters."""
    if follow and as_json:
        raise click.UsageError("--follow shows progress, so it cannot go with --json.")
    client = hub()
    sweep = client.sweeps.get(name)
    if follow:
        follow_sweep(client, sweep)
    if as_json:
        print_json(sweep)
        return
    print_fields(
        {
            "Name": sweep.name,
            "Id": sweep.id,
            "Owner": sweep.owner,
            "Tasks": words.tally(sweep),
            "At once": sweep.max_running and f"at most {sweep.max_running}",
            "Submitted": moment(sweep.created_at),
            "Ended": moment(sweep.ended_at),
        }
    )
    click.echo()
    print_table(
        ["NAME", "PARAMETERS", "STATE", "SERVER", ">TIME", "NOTE"],
        [
            [t.name, words.parameters(t), state(t.state), words.servers_of(t), words.took(t), words.remark(t)]
            for t in client.sweeps.tasks(sweep)
        ],
        empty="Its tasks are no longer kept.",
    )


@examples("gpuyard sweeps cancel lr-search")
@sweeps.command()
@_name
@yes_option
def cancel(name: str, yes: bool) -> None:
    """Cancel every task that has not ended."""
    client = hub()
    sweep = client.sweeps.get_unended(name)
    confirm_others(client, "Cancel", [(sweep.owner, sweep.name)], yes)
    sweep = client.sweeps.cancel(sweep)
    stopping = f"; {counted(sweep.counts.running, 'task')} must still stop" if sweep.counts.running else ""
    say(f"{sweep.name} is cancelled{stopping}.")


@examples("gpuyard sweeps retry lr-search --follow")
@sweeps.command()
@_name
@_follow
def retry(name: str, follow: bool) -> None:
    """Queue the tasks that have failed."""
    client = hub()
    before = client.sweeps.get(name)
    sweep = client.sweeps.retry(before)
    say(f"Queued {counted(before.counts.failed, 'task')} of {sweep.name} again.")
    if follow:
        follow_sweep(client, sweep)


@examples("gpuyard sweeps outputs lr-search", "gpuyard sweeps outputs lr-search results/")
@sweeps.command()
@_name
@click.argument("target", default="outputs", type=target_type, metavar="[FOLDER]")
def outputs(name: str, target: Path) -> None:
    """Download each task's outputs, and a table of their parameters. FOLDER is outputs by default."""
    client = hub()
    sweep = client.sweeps.get(name)
    with transfer_bar(sweep.name) as draw:
        table, *saved = client.sweeps.download(sweep, target, on_progress=draw)
    rest = "" if sweep.ended else f" Tasks that have yet to end: {sweep.total - sweep.done:,}."
    say(f"Saved {counted(len(saved), 'file')} in {target}; {table} has each task's parameters.{rest}")
    folders = {path.relative_to(target).parts[0] for path in saved}
    without = [task for task in client.sweeps.tasks(sweep) if task.ended and plain_name(task.name) not in folders]
    without.sort(key=lambda task: task.state != "succeeded")
    problems = [f"{t.name}: {why}" for t in without[:_MOST_ASKED] if (why := client.tasks.outputs(t).problem)]
    for problem in problems:
        note(problem)
    if problems and len(without) > _MOST_ASKED:
        note(f"In all, {counted(len(without), 'ended task')} gave no outputs.")
    elif not (saved or problems) and sweep.done:
        note(f"No task has left any. {words.WHAT_OUTPUTS_ARE}")
