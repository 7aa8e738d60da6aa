"""`gpuyard classes`: setting one up, and its timetable."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, BinaryIO

import click

from gpuyard.cli.account.sign_in import codes
from gpuyard.cli.durations import duration_min
from gpuyard.cli.flags import DAY, examples, together
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, note, print_json, print_table, say
from gpuyard.cli.people import class_board, class_files
from gpuyard.cli.people.rosters import print_import
from gpuyard.client import Class, Lesson, NotFound, Readiness
from gpuyard.client.uploads import read_to_send

_TIMES = re.compile(r"(\d{4}-\d\d-\d\d)[ T]+(\d{1,2})[:.](\d\d)\s*(?:[-\u2013]|to)\s*(\d{1,2})[:.](\d\d)")
_EXAMPLE = '"2027-01-11 09:00-11:00"'
_lesson_flags = together(
    click.option("--weekly-until", type=DAY, metavar="DAY", help="Repeat each week, up to this day."),
    click.option("--time-zone", metavar="ZONE", help="By default this machine's."),
    click.option("--gpus", type=int, metavar="N", help="Book so many; by default as many as the class needs."),
    click.option("--gpu-model", "gpu_models", multiple=True, metavar="MODEL", help="Book only this model."),
    click.option("--server", "servers", multiple=True, metavar="SERVER", help="Book only on these."),
)
_PER_GPU = "How many students share one GPU."


def _times(text: str) -> tuple[datetime, datetime]:
    with suppress(ValueError):
        if match := _TIMES.fullmatch(text.strip()):
            day = date.fromisoformat(match[1])
            start, end = (datetime.combine(day, time(int(match[at]), int(match[at + 1]))) for at in (2, 4))
            return start, end + timedelta(days=end.time() == time())
    raise click.BadParameter(f"give a day and two times, such as {_EXAMPLE}.")


@examples(
    'gpuyard classes add "Deep learning" --roster canvas.csv --lesson "2030-01-14 09:00-11:00"',
    'gpuyard classes board "Deep learning"',
    'gpuyard classes hand-out "Deep learning" lab1/',
    'gpuyard classes collect "Deep learning" "Lab 1" -o lab1.zip',
)
@click.group(cls=ListingGroup)
def classes() -> None:
    """Set up classes, watch their notebooks, hand files out and collect them."""


for _command in (*class_board.COMMANDS, *class_files.COMMANDS):
    classes.add_command(_command)


def _when(lesson: Lesson) -> str:
    return f"{lesson.starts_at.astimezone():%a %Y-%m-%d %H:%M}-{lesson.ends_at.astimezone():%H:%M}"


@examples("gpuyard classes list --json")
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


@examples(
    'gpuyard classes add "Deep learning" --roster canvas.csv --lesson "2030-01-14 09:00-11:00"',
    "gpuyard classes add Seminar --student student-01 --student student-02 --per-gpu 2",
)
@classes.command()
@click.argument("name")
@click.option("--roster", type=click.File("rb"), help="A CSV, TSV, .xlsx or .ods file; - is standard input.")
@click.option("--student", "students", multiple=True, metavar="USER", help="One who is a user; can be repeated.")
@click.option("--template", metavar="TEMPLATE", default="JupyterLab", show_default=True)
@click.option("--per-gpu", type=int, default=4, show_default=True, help=_PER_GPU)
@click.option(
    "--lesson", "lessons", type=_times, metavar="TIMES", multiple=True, help=f"Such as {_EXAMPLE}; can be repeated."
)
@_lesson_flags
@click.option(
    "--lead", callback=duration_min, metavar="TIME", help="Start the notebooks so long before; by default 10m."
)
@click.option("--teacher", "teachers", multiple=True, metavar="USER", help="Another; can be repeated.")
def add(
    name: str,
    roster: BinaryIO | None,
    students: tuple[str, ...],
    template: str,
    per_gpu: int,
    lessons: tuple[tuple[datetime, datetime], ...],
    lead: int | None,
    teachers: tuple[str, ...],
    weekly_until: datetime | None,
    **options: Any,
) -> None:
    """Import the roster, book the GPUs that it needs, and print the students' sign-in codes."""
    api, content = hub(), read_to_send(roster) if roster else None
    preview = None if content is None else api.users.import_roster(content, dry_run=True)
    if preview and (not preview.people or preview.encoding_guessed):
        print_import(preview, dry_run=True)
        raise click.UsageError("That roster is not clear, so no class was added; save it as UTF-8, or use the page.")
    class_ = api.classes.create(
        name,
        template,
        per_gpu,
        students=students,
        expected_students=len({*students, *(each.username for each in preview.people)}) if preview else 0,
        teachers=teachers,
        lessons=lessons,
        lead_minutes=lead,
        weekly_until=weekly_until.date() if weekly_until else None,
        **options,
    )
    if content is not None:
        print_import(api.users.import_roster(content, project=class_.project_id), dry_run=False)
        click.get_current_context().invoke(codes, project=class_.project_id)
    _print_readiness(api.classes.check(class_), leaving_out="never-signed-in")


@examples('gpuyard classes check "Deep learning"')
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


@examples('gpuyard classes change "Deep learning" --per-gpu 6')
@classes.command()
@click.argument("class_", metavar="CLASS")
@click.option("--name")
@click.option("--template", metavar="TEMPLATE", help="Each container is replaced at its next start; homes are kept.")
@click.option("--per-gpu", type=int, help=_PER_GPU)
@click.option("--gpus", type=int, help="Book so many for the lessons that have not begun.")
def change(class_: str, name: str | None, template: str | None, per_gpu: int | None, gpus: int | None) -> None:
    """Change a class. Add students with `gpuyard users import --project`, and remove them as its project's members."""
    api = hub().classes
    changed = api.change(class_, name=name, template=template, students_per_gpu=per_gpu, gpus=gpus)
    _print_readiness(api.check(changed))


@examples('gpuyard classes delete "Deep learning"')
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


@examples('gpuyard classes lessons "Deep learning"')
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


@examples('gpuyard classes add-lesson "Deep learning" "2030-01-16 14:00-16:00" --weekly-until 2030-03-27')
@classes.command("add-lesson")
@click.argument("class_", metavar="CLASS")
@click.argument("times", type=_times)
@_lesson_flags
def add_lesson(class_: str, times: tuple[datetime, datetime], weekly_until: datetime | None, **options: Any) -> None:
    """Book a lesson. TIMES is such as "2027-01-11 09:00-11:00"."""
    until = weekly_until.date() if weekly_until else None
    found = hub().classes.add_lesson(class_, times, weekly_until=until, **options)
    say(f"Booked. The next lesson is {_next(found)}.")


@examples('gpuyard classes skip-lesson "Deep learning" 2030-02-11')
@classes.command("skip-lesson")
@click.argument("class_", metavar="CLASS")
@click.argument("day", type=DAY, metavar="DAY")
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
