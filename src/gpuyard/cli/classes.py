"""`gpuyard classes`: setting one up, and its timetable."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import BinaryIO

import click

from gpuyard.cli import class_board, class_files
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, note, print_json, print_table, say
from gpuyard.cli.rosters import print_import
from gpuyard.cli.sign_in import codes
from gpuyard.client import Class, Lesson, NotFound, Readiness
from gpuyard.client.uploads import read_to_send

_TIMES = re.compile(r"(\d{4}-\d\d-\d\d)[ T]+(\d{1,2})[:.](\d\d)\s*(?:[-\u2013]|to)\s*(\d{1,2})[:.](\d\d)")
_EXAMPLE = '"2027-01-11 09:00-11:00"'
_DAY = click.DateTime(["%Y-%m-%d"])
_weekly_option = click.option("--weekly-until", type=_DAY, metavar="DAY", help="Repeat each week, up to this day.")
_zone_option = click.option("--time-zone", metavar="ZONE", help="By default this machine's.")
_server_option = click.option("--server", "servers", multiple=True, metavar="NAME", help="Book only on these.")
_PER_GPU = "How many students share one GPU."


def _times(text: str) -> tuple[datetime, datetime]:
    with suppress(ValueError):
        if match := _TIMES.fullmatch(text.strip()):
            day = date.fromisoformat(match[1])
            start, end = (datetime.combine(day, time(int(match[at]), int(match[at + 1]))) for at in (2, 4))
            return start, end + timedelta(days=end.time() == time())
    raise click.BadParameter(f"give a day and two times, such as {_EXAMPLE}.")


@click.group(cls=ListingGroup)
def classes() -> None:
    """Set up classes, watch their notebooks, hand files out and collect them.

    \b
    Examples:
      gpuyard classes add "Deep learning" --roster canvas.csv --per-gpu 5 \\
          --lesson "2027-01-11 09:00-11:00" --weekly-until 2027-03-29
      gpuyard classes board "Deep learning"
      gpuyard classes hand-out "Deep learning" lab1/
      gpuyard classes collect "Deep learning" "Lab 1" -o lab1.zip
    """


for _command in (*class_board.COMMANDS, *class_files.COMMANDS):
    classes.add_command(_command)


def _when(lesson: Lesson) -> str:
    return f"{lesson.starts_at.astimezone():%a %Y-%m-%d %H:%M}-{lesson.ends_at.astimezone():%H:%M}"


@classes.command("list")
@json_option
def list_classes(as_json: bool) -> None:
    """List the classes that you attend or teach; an admin sees all. This is the default."""
    found = hub().classes.list()
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [
        [each.name, ", ".join(each.teachers) or None, each.student_count, each.template_name, _next(each)]
        for each in found
    ]
    print_table(["NAME", "TEACHERS", ">STUDENTS", "TEMPLATE", "NEXT LESSON"], rows, empty="There are no classes.")


def _next(class_: Class) -> str | None:
    return f"{_when(class_.lesson)}, {counted(class_.lesson.gpus, 'GPU')}" if class_.lesson else None


@classes.command()
@click.argument("name")
@click.option("--roster", type=click.File("rb"), required=True, help="A CSV, TSV, .xlsx or .ods file, as exported.")
@click.option("--template", default="JupyterLab", show_default=True)
@click.option("--per-gpu", type=int, default=4, show_default=True, help=_PER_GPU)
@click.option(
    "--lesson", "lessons", type=_times, metavar="TIMES", multiple=True, help=f"Such as {_EXAMPLE}; can be repeated."
)
@_weekly_option
@_zone_option
@_server_option
@click.option("--lead", type=int, metavar="MINUTES", help="Start the notebooks so long before; by default 10.")
@click.option("--teacher", "teachers", multiple=True, metavar="USERNAME", help="Another; can be repeated.")
def add(
    name: str,
    roster: BinaryIO,
    template: str,
    per_gpu: int,
    lessons: tuple[tuple[datetime, datetime], ...],
    weekly_until: datetime | None,
    time_zone: str | None,
    servers: tuple[str, ...],
    lead: int | None,
    teachers: tuple[str, ...],
) -> None:
    """Import the roster, book the GPUs that it needs, and print the students' sign-in codes."""
    api, content = hub(), read_to_send(roster)
    preview = api.users.import_roster(content, dry_run=True)
    if not preview.people or preview.encoding_guessed:
        print_import(preview, dry_run=True)
        raise click.UsageError("That roster is not clear, so no class was added; save it as UTF-8, or use the page.")
    class_ = api.classes.create(
        name,
        template,
        per_gpu,
        expected_students=len(preview.people),
        teachers=teachers,
        lessons=lessons,
        weekly_until=weekly_until.date() if weekly_until else None,
        time_zone=time_zone,
        server_ids=[api.servers.get(server).id for server in servers],
        lead_minutes=lead,
    )
    print_import(api.users.import_roster(content, project_id=class_.project_id), dry_run=False)
    click.get_current_context().invoke(codes, project=class_.project_id)
    _print_readiness(api.classes.check(class_), leaving_out="never-signed-in")


@classes.command()
@click.argument("class_", metavar="CLASS")
@json_option
def check(class_: str, as_json: bool) -> None:
    """Say whether everyone will fit in the next lesson, and what to change. Exits with 1 if not."""
    result = hub().classes.check(class_)
    if as_json:
        print_json(result)
    else:
        _print_readiness(result)
    if not result.ready:
        click.get_current_context().exit(1)


def _print_readiness(result: Readiness, leaving_out: str = "") -> None:
    say(result.summary)
    for finding in result.findings:
        if finding.code != leaving_out:
            say(f"- {finding.detail}")


@classes.command()
@click.argument("class_", metavar="CLASS")
@click.option("--name")
@click.option("--template", help="Each container is replaced at its next start; homes are kept.")
@click.option("--per-gpu", type=int, help=_PER_GPU)
@click.option("--gpus", type=int, help="Book so many for the lessons that have not begun.")
def change(class_: str, name: str | None, template: str | None, per_gpu: int | None, gpus: int | None) -> None:
    """Change a class. Add students with `gpuyard users import --project`, and remove them as its project's members."""
    api = hub().classes
    changed = api.change(class_, name=name, template=template, students_per_gpu=per_gpu, gpus=gpus)
    _print_readiness(api.check(changed))


@classes.command()
@click.argument("class_", metavar="CLASS")
@yes_option
def delete(class_: str, yes: bool) -> None:
    """Delete a class, with its bookings, hand-outs and collections. Students keep their files."""
    api = hub().classes
    found = api.get(class_)
    if not yes:
        confirm(f"Delete {found.name}, with its bookings, hand-outs and collections?")
    api.delete(found)
    say(f"{found.name} is deleted.")


@classes.command()
@click.argument("class_", metavar="CLASS")
@json_option
def lessons(class_: str, as_json: bool) -> None:
    """List the timetable."""
    found = hub().classes.lessons(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [[_when(each), each.state, each.gpus, ", ".join(each.servers)] for each in found]
    print_table(["WHEN", "STATE", ">GPUS", "SERVERS"], rows, empty="It has no lessons.")


@classes.command("add-lesson")
@click.argument("class_", metavar="CLASS")
@click.argument("times", type=_times)
@_weekly_option
@_zone_option
@_server_option
def add_lesson(
    class_: str,
    times: tuple[datetime, datetime],
    weekly_until: datetime | None,
    time_zone: str | None,
    servers: tuple[str, ...],
) -> None:
    """Book a lesson. TIMES is such as "2027-01-11 09:00-11:00"."""
    until = weekly_until.date() if weekly_until else None
    api = hub()
    server_ids = [api.servers.get(server).id for server in servers]
    found = api.classes.add_lesson(class_, times, weekly_until=until, time_zone=time_zone, server_ids=server_ids)
    say(f"Booked. The next lesson is {_next(found)}.")


@classes.command("skip-lesson")
@click.argument("class_", metavar="CLASS")
@click.argument("day", type=_DAY, metavar="DAY")
@click.option("--undo", is_flag=True, help="Book it again.")
@click.option("--every-week", is_flag=True, help="Remove it from the timetable.")
def skip_lesson(class_: str, day: datetime, undo: bool, every_week: bool) -> None:
    """Give up the lessons of one day."""
    api = hub().classes
    found = api.get(class_)
    chosen = [each for each in api.lessons(found) if each.starts_at.astimezone().date() == day.date()]
    if not chosen:
        raise NotFound(404, "lesson-not-found", f"{found.name} has no lesson on {day:%Y-%m-%d}.")
    for lesson in chosen:
        if every_week and not undo:
            api.remove_lesson(found, lesson)
        else:
            api.skip_lesson(found, lesson, not undo)
        note(f"{_when(lesson)} is {'booked' if undo else 'removed' if every_week else 'skipped'}.")
