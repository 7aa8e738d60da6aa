"""`gpuyard queue`."""

from collections.abc import Sequence

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import age, note, print_json, print_table
from gpuyard.cli.tasks.tasks_text import clock
from gpuyard.client import QueueState, Standing

_MOST = 1000


@examples("gpuyard queue", "gpuyard queue --quotas", "gpuyard queue --timeline --server H100")
@click.command()
@click.option("--owner", metavar="USER", help="Only this user's waiting work.")
@click.option("--limit", "-n", type=click.IntRange(1, _MOST), default=30, show_default=True, help="How many to list.")
@click.option("--skip", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Begin after the first N.")
@click.option("--quotas", is_flag=True, help="Instead, what each user and project holds, and may hold.")
@click.option("--timeline", is_flag=True, help="Instead, what holds each GPU until when, and what is likely to follow.")
@click.option("--server", metavar="TEXT", help="The timeline of servers with this in their name or GPU model.")
@json_option
def queue(
    owner: str | None, limit: int, skip: int, quotas: bool, timeline: bool, server: str | None, as_json: bool
) -> None:
    """Show who waits, in the order of their turns, why, and until when."""
    timeline = timeline or server is not None
    server_limit = min(limit, 200) if timeline or as_json else 0
    found = hub().queue.get(
        owner=owner,
        offset=0 if timeline else skip,
        limit=limit,
        server=server,
        server_offset=skip if timeline else 0,
        server_limit=server_limit,
    )
    if as_json:
        print_json(found)
    elif quotas:
        _print_standings("USER", found.users)
        if found.projects:
            click.echo()
            _print_standings("PROJECT", found.projects)
    elif timeline:
        _print_timeline(found, skip)
    else:
        _print_waiting(found, skip)


def _print_waiting(found: QueueState, skipped: int) -> None:
    rows = [
        [
            each.position,
            each.name,
            each.kind,
            each.owner,
            each.label,
            age(each.since),
            clock(each.estimated_start) if each.estimated_start else "unknown",
            each.reason,
        ]
        for each in found.waiting
    ]
    empty = "Nothing more waits." if found.waiting_count else "Nothing waits."
    print_table([">TURN", "NAME", "KIND", "OWNER", "ASKS FOR", "QUEUED", "LIKELY START", "REASON"], rows, empty)
    if (more := found.waiting_count - skipped - len(rows)) > 0:
        note(f"And {more:,} more.")


def _print_standings(kind: str, standings: Sequence[Standing]) -> None:
    rows = [
        [each.name, _figure(each.gpus), _figure(each.quota_gpus), each.waiting]
        + [_figure(each.recent_gpus)] * (kind == "USER")
        for each in standings
    ]
    print_table([kind, ">GPUS", ">QUOTA", ">WAITING", *[">RECENT USE"] * (kind == "USER")], rows, "")


def _figure(gpus: float | None) -> str | None:
    return None if gpus is None else f"{round(gpus, 2):g}"


def _print_timeline(found: QueueState, skipped: int) -> None:
    rows: list[list[str | int | None]] = []
    for server in found.timeline:
        for ordinal, gpu in enumerate(server.gpus, 1):
            rows += [
                [
                    server.name,
                    ordinal,
                    "forecast" if span.forecast else "running",
                    f"{span.owner}/{span.name}" + (f" ({span.share:.0%})" if span.share < 1 else ""),
                    clock(span.start),
                    clock(span.end) if span.end else "unknown",
                ]
                for span in gpu.spans
            ] or [[server.name, ordinal, gpu.state, None, None, None]]
            rows += [
                [server.name, ordinal, "booked", f"{each.holder}/{each.name}", clock(each.start), clock(each.end)]
                for each in gpu.bookings
            ]
    print_table(["SERVER", ">GPU", "STATE", "WORK", "FROM", "UNTIL"], rows, "No GPU matches.")
    if (more := found.server_count - skipped - len(found.timeline)) > 0:
        note(f"And {more:,} more servers; --server narrows the list.")
