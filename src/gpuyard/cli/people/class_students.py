"""`gpuyard classes`: the students, and their sign-in codes."""

import json
import shlex
from collections.abc import Collection, Sequence
from typing import BinaryIO

import click

from gpuyard.cli.account.sign_in import print_codes
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, json_option, yes_option
from gpuyard.cli.output import counted, note, say
from gpuyard.cli.people.class_common import as_remarks, class_argument, class_named, optional_class_argument
from gpuyard.cli.people.rosters import print_import
from gpuyard.client import Class, Client, RosterImported
from gpuyard.client.uploads import read_to_send
from gpuyard.shared.listing import first_names


def clear_roster(api: Client, file: BinaryIO, yes: bool) -> tuple[bytes, RosterImported]:
    """Its content, and what the hub makes of it."""
    preview = api.users.import_roster(content := read_to_send(file), dry_run=True)
    if not preview.users:
        print_import(preview, dry_run=True)
        raise click.UsageError("No student was found in that roster; on the page you can say what each column holds.")
    if preview.encoding_guessed and not yes:  # as in Excel's plain CSV
        print_import(preview, dry_run=True)
        note('If the names look wrong, save the roster as "CSV UTF-8" or .xlsx.')
        confirm("Are the names right?")
    return content, preview


def enrol(api: Client, class_: Class, roster: bytes | None, as_json: bool, earlier: Collection[str] = ()) -> None:
    """`earlier` are the usernames of those who were in the class before this command."""
    created: Sequence[str] = ()
    if roster is not None:
        imported = api.users.import_roster(roster, project=class_.project_id)
        for problem in imported.problems:
            note(problem.detail)
        class_, created = api.classes.get(class_), imported.created
    sheet = api.sign_in.codes(created) if created else None  # for others, it would end a code that they have on paper
    if as_json:
        click.echo(json.dumps(class_.raw | {"codes": sheet.raw["codes"] if sheet else []}, indent=2))
    else:
        say(f"{class_.name} has {counted(class_.student_count, 'student')}.")
        if sheet:
            print_codes(sheet)
    unclaimed = {each.username for each in api.classes.students(class_) if each.signs_in_with is None}
    if names := sorted(unclaimed.difference(earlier, created)):
        command = shlex.join(["gpuyard", "classes", "codes", class_.name, *names])
        note(f"No code for {first_names(names, 10)}, who had an account already but no password.")
        note(f"If they have no earlier code, ask an admin; for accounts that you made, `{command}` prints new ones.")


@examples('gpuyard classes add-students "ML 101" late.csv')
@click.command("add-students")
@class_argument
@click.argument("roster", type=click.File("rb"))
@yes_option
@json_option
def add_students(name: str, roster: BinaryIO, yes: bool, as_json: bool) -> None:
    """Add the students of a roster, and print sign-in codes for those who are new. - is standard input.

    --json prints the class, with its new `codes`.
    """
    api, class_ = class_named(name)
    with as_remarks(as_json):
        content, _ = clear_roster(api, roster, yes)
    enrol(api, class_, content, as_json, earlier={each.username for each in api.classes.students(class_)})


@examples('gpuyard classes remove-students "ML 101" student-01')
@click.command("remove-students")
@class_argument
@click.argument("students", nargs=-1, required=True)
def remove_students(name: str, students: Sequence[str]) -> None:
    """Remove students from a class. They keep their accounts and their files."""
    api, class_ = class_named(name)
    api.classes.remove_students(class_, students)
    say(f"{class_.name} has {counted(api.classes.get(class_).student_count, 'student')}.")


@examples("gpuyard classes codes", 'gpuyard classes codes "ML 101" student-01')
@click.command()
@optional_class_argument
@click.argument("students", nargs=-1)
@json_option
def codes(name: str | None, students: Sequence[str], as_json: bool) -> None:
    """Print new sign-in codes for all who have no password yet, or for those named, who have forgotten theirs."""
    api, class_ = class_named(name)
    names = students or [each.username for each in api.classes.students(class_)]
    if not names:
        raise click.UsageError(f"{class_.name} has no students; add them with `gpuyard classes add-students`.")
    print_codes(sheet := api.sign_in.codes(names, reset=bool(students)), as_json)
    if not sheet.codes:
        raise click.exceptions.Exit(1)


COMMANDS = (add_students, remove_students, codes)
