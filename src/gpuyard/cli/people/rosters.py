"""`gpuyard users import`."""

from typing import BinaryIO

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import hub, json_option
from gpuyard.cli.output import counted, note, print_json, print_table, say
from gpuyard.client import RosterImported
from gpuyard.client.uploads import read_to_send
from gpuyard.errors import GpuyardError


class RowsLeftOut(GpuyardError):
    """The others were imported."""


@examples("gpuyard users import roster.csv --dry-run", "gpuyard users import roster.xlsx --project vision")
@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--project", metavar="PROJECT", help="They all join it.")
@click.option("--dry-run", is_flag=True, help="Show how the file is understood, and change nothing.")
@click.option("--columns", metavar="A,B,...", help="What each holds, from the left, such as full_name,ignore,username.")
@click.option("--header-row", type=click.IntRange(min=0), metavar="N", help="0: there is no header.")
@click.option("--encoding", metavar="NAME", help="Such as cp1250 or gb18030.")
@click.option("--sheet", metavar="NAME")
@json_option
def import_roster(
    file: BinaryIO,
    project: str | None,
    dry_run: bool,
    columns: str | None,
    header_row: int | None,
    encoding: str | None,
    sheet: str | None,
    as_json: bool,
) -> None:
    """Add and update people from a CSV, TSV, .xlsx or .ods file; - is standard input."""
    content = read_to_send(file)
    result = hub().users.import_roster(
        content,
        project=project or None,
        dry_run=dry_run,
        columns=[word.strip() or "ignore" for word in columns.split(",")] if columns else (),
        header_row=header_row,
        encoding=encoding,
        sheet=sheet,
    )
    if as_json:
        print_json(result)
    else:
        print_import(result, dry_run)
    if count := sum(problem.left_out for problem in result.problems):
        raise RowsLeftOut(f"{counted(count, 'row')} cannot be imported.")


def print_import(result: RosterImported, dry_run: bool) -> None:
    if dry_run:
        columns = [[each.heading, each.meaning, "; ".join(each.examples) or None] for each in result.columns]
        print_table(["COLUMN", "READ AS", "EXAMPLES"], columns, empty="There are no columns.")
        say("")
        rows = [[p.row, p.username, p.full_name, p.email, p.student_id, p.role, p.outcome] for p in result.users]
        print_table(
            [">ROW", "USERNAME", "FULL NAME", "EMAIL", "ID", "ROLE", "WOULD BE"], rows, empty="Nobody is found."
        )
        for line in result.skipped:
            say(f"Skipped. {line}")
    for problem in result.problems:
        note(problem.detail)
    counts = f"{len(result.created)} new, {len(result.updated)} updated, {len(result.unchanged)} unchanged."
    say(f"{counts} Nothing was changed." if dry_run else counts)
    if result.created and not dry_run:
        note("They have no password yet; `gpuyard sign-in codes` prints a sign-in code for each.")
