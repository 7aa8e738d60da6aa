"""`gpuyard log`."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Unpack

import click

from gpuyard.cli.export_file import export_file
from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import moment, print_json, print_table, say, state
from gpuyard.client.log import LogEntry, LogFilters
from gpuyard.shared.quantities import span_s


def _time(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.strip()).astimezone()
    with suppress(ValueError, OverflowError):
        if ":" not in text:  # 9:00:00 could be this morning, or nine hours ago
            return datetime.now(UTC) - timedelta(seconds=span_s(text))
    raise click.BadParameter('give a day or a time, such as 2027-01-05 or "2027-01-05 09:00", or an age, such as 2h.')


@examples(
    "gpuyard log --server gpu-01 --since 2h",
    "gpuyard log --outcome refused --follow",
    "gpuyard log out of memory --export oom.csv",
)
@click.command()
@click.argument("words", nargs=-1)
@click.option("--since", callback=_time, metavar="TIME", help='Such as "2027-01-05 09:00", or 2h for so long ago.')
@click.option("--until", callback=_time, metavar="TIME", help="Entries before this time.")
@click.option("--user", metavar="USER", help="What they did, and what befell their work.")
@click.option("--server", metavar="SERVER", help="About it, and about the work on it.")
@click.option("--action", metavar="ACTION", help="Such as task.failed, or all of task.")
@click.option("--actions", is_flag=True, help="Instead, list the actions that have been logged.")
@click.option("--source", type=click.Choice(["user", "system"]), help="Actions, or what happened by itself.")
@click.option("--outcome", type=click.Choice(["ok", "refused", "failed"], case_sensitive=False))
@click.option("--about", metavar="NAME", help="The history of a container, a task, an image or the like.")
@click.option("--limit", "-n", type=click.IntRange(1, 1_000_000), default=50, show_default=True, metavar="N")
@click.option("--follow", "-f", is_flag=True, help="Oldest first, and go on with each new entry.")
@click.option("--export", metavar="FILE", help="Write all that match as CSV, or with --json as JSON lines.")
@json_option
def log(
    words: tuple[str, ...],
    actions: bool,
    limit: int,
    follow: bool,
    export: str | None,
    as_json: bool,
    **filters: Unpack[LogFilters],
) -> None:
    """Show who did what, newest first, or search for WORDS. Admins see everyone's, and others their own."""
    api, filters["search"] = hub().log, " ".join(words) or None
    if export and follow:
        raise click.UsageError("--export ends and --follow does not; give one of them.")
    if actions:
        for line in [json.dumps(api.actions())] if as_json else api.actions():
            say(line)
    elif export:
        with export_file(export) as (file, draw):
            api.export(file, "jsonl" if as_json or export.endswith(".jsonl") else "csv", on_progress=draw, **filters)
    elif follow:
        for e in api.follow(limit, **filters):
            parts = (moment(e.at), e.actor, e.action, _target(e), e.outcome, e.detail)
            say(json.dumps(e.raw) if as_json else "  ".join(filter(None, parts)))
    elif as_json:
        print_json(api.entries(limit, **filters))
    else:
        print_table(
            ["TIME", "ACTOR", "ACTION", "TARGET", "OUTCOME", "DETAIL"],
            [
                [moment(e.at), e.actor, e.action, _target(e), state(e.outcome), e.detail or ""]
                for e in api.entries(limit, **filters)
            ],
            empty="No entry matches." if any(filters.values()) else "The log is empty.",
        )


def _target(entry: LogEntry) -> str | None:
    """Names of work are unique only to their owner: a whole class has the same one."""
    unclear = entry.target_kind in ("container", "task", "sweep") and entry.owner not in (None, entry.actor)
    return f"{entry.owner}/{entry.target}" if unclear else entry.target
