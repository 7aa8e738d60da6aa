"""`gpuyard submit`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from gpuyard.cli.containers.previews import prospects, require_possible
from gpuyard.cli.containers.sizes import size_flags
from gpuyard.cli.containers.work_flags import WorkCommand, work_flags
from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import counted, note, print_json, say
from gpuyard.cli.tasks import submit_folder, submit_request
from gpuyard.cli.tasks.schedules import describe
from gpuyard.cli.tasks.submit_request import Request
from gpuyard.cli.tasks.tasks_follow import announce, follow_sweep, follow_task, handle
from gpuyard.client import Client, HubError, Preview
from gpuyard.client.sweeps import size_of
from gpuyard.protocol.sweeps import grid_line, variable_of
from gpuyard.shared.quantities import start_time

_NOT_OF_A_TASK = ("grid", "tasks", "max_running", "cron", "time_zone")


def _grid(ctx: click.Context, param: click.Parameter, axes: tuple[str, ...]) -> dict[str, list[str]]:
    grid = {}
    for axis in axes:
        try:
            name, values = grid_line(axis)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error
        if name in grid:
            raise click.BadParameter(f"{name[:80]} is given twice; put all its values in one, with commas between.")
        grid[name] = values
    return grid


def _time(text: str) -> datetime:
    return start_time(text, datetime.now(UTC))


@examples(
    "gpuyard submit --image pytorch/pytorch -- python train.py",
    "gpuyard submit --gpus 4 --time-limit 6h --follow -- torchrun --nproc-per-node 4 train.py",
    "gpuyard submit --grid lr=0.1,0.01 --grid seed=1,2,3 -- python train.py --lr {lr} --seed {seed}",
    "gpuyard submit -f task.yaml --at 22:00",
)
@click.command(cls=WorkCommand)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--file", "-f", metavar="FILE", help="A task in YAML; - is standard input. Options override it.")
@click.option("--image", "-i", metavar="IMAGE", help="By default that of your latest task or container.")
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Run in a copy of it. By default the current one, if the command names a file in it.",
)
@click.option("--no-folder", is_flag=True, help="Send none.")
@size_flags
@work_flags
@click.option("--servers", type=int, metavar="N", help="Run on N servers at once, each with all that is asked for.")
@click.option("--home/--no-home", default=None, help="With your lasting home.  [default: where homes are shared]")
@click.option("--root/--no-root", default=None, help="Run as root, where an admin allows it.")
@click.option("--retries", type=int, metavar="N", help="Further attempts after a failure; none by default.")
@click.option("--after", multiple=True, metavar="TASK", help="Start once that task has succeeded; repeat for several.")
@click.option("--at", "start_at", type=_time, metavar="TIME", help="No sooner than 22:00, or 2027-01-05 09:00.")
@click.option("--cron", metavar="LINE", help="Submit it by the clock, such as '30 2 * * 1-5'.")
@click.option("--time-zone", metavar="ZONE", help="For --cron; by default this machine's.")
@click.option("--grid", multiple=True, callback=_grid, metavar="K=V,V", help="A task for each V, with {K} filled in.")
@click.option("--max-running", type=int, metavar="N", help="At most N tasks of the sweep at once.")
@click.option("--follow", is_flag=True, help="Show its log, or a sweep's progress, and exit with its code.")
@json_option
def submit(file: str | None, dry_run: bool, follow: bool, as_json: bool, **flags: Any) -> None:
    """Queue a task, a sweep or a schedule.

    A task runs COMMAND in a copy of this folder, on one GPU by default. What it writes to outputs/ is kept.
    """
    request = submit_request.gather(file, flags)
    options = request.options
    if follow and (as_json or dry_run or request.kind == "schedule"):
        other = "--json" if as_json else "--dry-run" if dry_run else "a schedule"
        raise click.UsageError(f"--follow waits for the end, so it cannot go with {other}.")
    count = size_of(options.get("grid", {}), options.get("tasks", ()))
    folder = submit_folder.choose(request)
    client = hub()
    if "image" not in options:
        options["image"] = submit_request.latest_image(client)
    for name in submit_request.unused_parameters(options):
        note(f"The command has no {{{name}}}, so it gets {name} only as ${variable_of(name)}.")
    with request.pointing_at_the_cause():
        preview = _preview(client, options, needed=dry_run)
        if preview and dry_run:
            _tell_only(request, preview, count, folder, as_json)
            return
        if folder:
            options["code_id"] = submit_folder.send(client, folder)
        _queue(client, request, preview, follow, as_json)


def _preview(client: Client, options: dict[str, Any], needed: bool) -> Preview | None:
    """It also finds most faults before the folder is sent. A script that submits fast goes on without it."""
    try:
        preview = client.tasks.preview(**{name: value for name, value in options.items() if name not in _NOT_OF_A_TASK})
    except HubError as error:
        if needed or error.code != "too-many-previews":
            raise
        return None
    return require_possible(preview)


def _queue(client: Client, request: Request, preview: Preview | None, follow: bool, as_json: bool) -> None:
    if request.kind == "schedule":
        schedule = client.schedules.create(**request.options)
        (note if as_json else say)(describe(schedule))
        if as_json:
            print_json(schedule)
        return
    tell = note if follow or as_json else say
    if request.kind == "sweep":
        sweep = client.sweeps.submit(**request.options)
        tell(f"{sweep.name} is queued, with {counted(sweep.total, 'task')}.")
        _tell_outlook(request, preview, "Its first task", will=True)
        if follow:
            follow_sweep(client, sweep)
        elif as_json:
            print_json(sweep)
        else:
            note(f"`gpuyard sweeps show {handle(client, sweep)} --follow` shows its progress.")
        return
    task = client.tasks.submit(**request.options)
    tell(announce(task))
    if task.attempt:
        _tell_outlook(request, preview, "It", will=True)
    if follow:
        follow_task(client, task, from_start=True)
    elif as_json:
        print_json(task)
    elif not task.ended:
        note(f"`gpuyard tasks logs {handle(client, task)} --follow` shows its log.")
    if task.state == "cancelled":
        raise click.exceptions.Exit(1)


def _tell_outlook(request: Request, preview: Preview | None, subject: str, will: bool) -> None:
    if preview is None:
        return
    tell = note if will else say
    if request.options.keys() & {"after", "start_at", "cron"}:
        tell(f"{subject} {'asks' if will else 'would ask'} for {preview.label} when its time comes.")
    else:
        for line in prospects(preview, subject, will):
            tell(line)


def _tell_only(request: Request, preview: Preview, count: int, folder: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(preview)
        return
    _tell_outlook(request, preview, f"The first of {count:,} tasks" if request.kind == "sweep" else "It", will=False)
    note(f"Nothing was queued{f', and {folder} was not sent' if folder else ''}.")
