"""`gpuyard usage`."""

from typing import Unpack

import click

from gpuyard.cli.export_file import export_file
from gpuyard.cli.flags import DAY, examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import Cell, note, print_json, print_table
from gpuyard.client.usage import By, UsageFigures, UsageFilters, UsageReport, UsageRow

_NAMELESS = {"idle": "(idle GPUs)", "no-project": "(no project)", "outside": "(outside work, user unknown)"}


@examples("gpuyard usage --by project", "gpuyard usage --since 2027-01-01 --until 2027-03-31 --export q1.csv")
@click.command()
@click.option("--by", type=click.Choice(["user", "project", "class", "server"]), default="user", show_default=True)
@click.option("--since", type=DAY, metavar="DAY", help="The first day; by default, the first of the month.")
@click.option("--until", type=DAY, metavar="DAY", help="The last day; by default, today.")
@click.option("--time-zone", metavar="ZONE", help="Where the days begin; by default this machine's.")
@click.option("--user", metavar="USER", help="Only their use.")
@click.option("--project", metavar="PROJECT", help="Only this project's or class's.")
@click.option("--server", metavar="SERVER", help="Only what ran there.")
@click.option("--daily", is_flag=True, help="A row for each day.")
@click.option("--export", metavar="FILE", help="Write it as CSV; - is standard output.")
@json_option
def usage(by: By, daily: bool, export: str | None, as_json: bool, **filters: Unpack[UsageFilters]) -> None:
    """Show GPU-hours, kWh and cost: your own, your projects', or for an admin everyone's."""
    api = hub().usage
    if export:
        with export_file(export) as (file, draw):
            api.export(file, by, daily=daily, on_progress=draw, **filters)
        return
    report = api.report(by, **filters)
    if report.problem:
        note(report.problem)
    if as_json:
        print_json(report)
        return
    named: list[tuple[str, UsageFigures]] = [(_name(row), row) for row in report.rows]
    if daily:
        named = [(str(day.day), day.figures) for day in report.days if day.figures]
    priced = [f">COST {report.currency}"] if report.currency else []
    print_table(
        ["DAY" if daily else by.upper(), ">ALLOCATED h", ">OUTSIDE h", ">USED h", ">kWh", *priced],
        [_cells(name, figures)[: 5 + len(priced)] for name, figures in named and [*named, ("(total)", report.total)]],
        empty="Nothing was counted.",
    )
    _explain(report)


def _name(row: UsageRow) -> str:
    if row.name is None:
        return _NAMELESS.get(row.kind, row.kind)
    return f"{row.name} (outside work)" if row.kind == "outside" else row.name


def _cells(name: str, f: UsageFigures) -> list[Cell]:
    figures = (f.allocated_gpu_hours, f.outside_gpu_hours, f.used_gpu_hours, f.kwh, f.cost)
    return [name, *("unknown" if figure is None else f"{figure:,.2f}" for figure in figures)]


def _explain(report: UsageReport) -> None:
    total = report.total
    note(f"From {report.since} to {report.until}, {report.time_zone} time.")
    if total.use_unknown_gpu_hours:
        note(f"The use of {total.use_unknown_gpu_hours:,.2f} GPU-hours is unknown.")
    if total.power_unknown_gpu_hours:
        note(f"The power of {total.power_unknown_gpu_hours:,.2f} GPU-hours is unknown.")
    if total.offline_gpu_hours:
        note(f"{total.offline_gpu_hours:,.2f} more GPU-hours were held while a server or the hub was offline.")
    if report.unpriced_models:
        note(f"The cost leaves out the GPU-hours of these, which have no price: {', '.join(report.unpriced_models)}.")
    if report.asleep_server_hours:
        saved = "an unknown amount" if report.saved_kwh is None else f"{report.saved_kwh:,.2f} kWh"
        note(f"Idle servers were switched off for {report.asleep_server_hours:,.1f} h, which saved {saved}.")
