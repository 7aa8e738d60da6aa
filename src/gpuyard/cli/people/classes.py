"""`gpuyard classes`: setting one up, and its timetable."""

import re
import shlex
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, BinaryIO

import click

from gpuyard.cli.durations import duration_min
from gpuyard.cli.flags import DAY, examples, together
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, counted, note, print_json, print_table, say
from gpuyard.cli.people import class_board, class_files, class_students
from gpuyard.cli.people.class_common import as_remarks, class_argument, class_named, optional_class_argument
from gpuyard.client import Class, Client, Lesson, NotFound, Readiness, WaitTimedOut

_CLOCK = r"(\d{1,2})[:.](\d\d)"
_TIMES = re.compile(rf"(?:now|(?:(\d{{4}}-\d\d-\d\d)[ t]+)?{_CLOCK})\s*(?:[-\u2013]|to)\s*{_CLOCK}")
_USUAL_LENGTH = timedelta(hours=2)
_EXAMPLE = 'now (for two hours), now-11:00, 09:00-11:00 (today) or "2027-01-11 09:00-11:00"'
_lesson_flags = together(
    click.option("--weekly-until", type=DAY, metavar="DAY", help="Repeat each week, up to this day."),
    click.option("--time-zone", metavar="ZONE", help="By default this machine's."),
    click.option("--gpus", type=int, metavar="N", help="Book so many; by default as many as the class needs."),
    click.option("--gpu-model", "gpu_models", multiple=True, metavar="MODEL", help="Book only this model."),
    click.option("--server", "servers", multiple=True, metavar="SERVER", help="Book only on these."),
)
_TIES = ("move-home", "replace-container")
_FINDING_ROOM_S = 10
_PER_GPU = "How many students share one GPU."


def lesson_times(text: str) -> tuple[datetime, datetime]:
    text, now = text.strip().lower(), datetime.now(UTC).astimezone().replace(second=0, microsecond=0)
    if text == "now":
        return now, now + _USUAL_LENGTH
    with suppress(ValueError):
        if match := _TIMES.fullmatch(text):
            day = date.fromisoformat(match[1]) if match[1] else now.date()
            start = datetime.combine(day, time(int(match[2]), int(match[3]))) if match[2] else now
            end = datetime.combine(day, time(int(match[4]), int(match[5])))
            # Not whenever it ends before it begins: that is more often 1:00 for 13:00.
            passes_midnight = end.time() == time() or (start.hour >= 18 and end.time() <= time(6))
            return start, end + timedelta(days=passes_midnight)
    raise click.BadParameter(f"give {_EXAMPLE}.")


@examples(
    'gpuyard classes add "ML 101" --roster canvas.csv --lesson now',
    'gpuyard classes hand-out "ML 101" lab1/',
    "gpuyard classes board",
    "gpuyard classes collect",
)
@click.group(cls=ListingGroup)
def classes() -> None:
    """Set up classes, watch their notebooks, hand files out and collect them.

    Whoever has one class can leave out a [CLASS]. To teach takes the role manager, which an admin gives.
    """


for _command in (*class_board.COMMANDS, *class_files.COMMANDS, *class_students.COMMANDS):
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
    'gpuyard classes add "ML 101" --roster canvas.csv --lesson now',
    'gpuyard classes add Statistics --roster moodle.xlsx --lesson "2030-01-14 09:00-11:00" --weekly-until 2030-03-25',
    "gpuyard classes add Seminar --student student-01 --student student-02 --per-gpu 2",
)
@classes.command()
@click.argument("name")
@click.option("--roster", type=click.File("rb"), help="A CSV, TSV, .xlsx or .ods file; - is standard input.")
@click.option("--student", "students", multiple=True, metavar="USER", help="One who is a user; can be repeated.")
@click.option("--template", metavar="TEMPLATE", default="JupyterLab", show_default=True, help="What each student gets.")
@click.option(
    "--per-gpu", type=int, metavar="N", help=f"{_PER_GPU} By default 4, or more if the class needs that to fit."
)
@click.option(
    "--lesson",
    "lessons",
    type=lesson_times,
    metavar="TIMES",
    multiple=True,
    help=f"One of {_EXAMPLE}; can be repeated.",
)
@_lesson_flags
@click.option(
    "--lead", callback=duration_min, metavar="TIME", help="Start the notebooks so long before; by default 10m."
)
@click.option("--teacher", "teachers", multiple=True, metavar="USER", help="Another; can be repeated.")
@class_board.detach_option
@yes_option
@json_option
def add(
    name: str,
    roster: BinaryIO | None,
    students: tuple[str, ...],
    template: str,
    per_gpu: int | None,
    detach: bool,
    yes: bool,
    as_json: bool,
    lessons: tuple[tuple[datetime, datetime], ...],
    lead: int | None,
    teachers: tuple[str, ...],
    weekly_until: datetime | None,
    **options: Any,
) -> None:
    """Import the roster, book the GPUs that it needs, and print the students' sign-in codes.

    --json prints the class, with its new `codes`.
    """
    api = hub()
    with as_remarks(as_json):
        content, preview = class_students.clear_roster(api, roster, yes) if roster else (None, None)
    class_ = api.classes.create(
        name,
        template,
        per_gpu,
        students=students,
        expected_students=len({*students, *(each.username for each in preview.users)}) if preview else 0,
        teachers=teachers,
        lessons=lessons,
        lead_minutes=lead,
        weekly_until=weekly_until.date() if weekly_until else None,
        **options,
    )
    class_students.enrol(api, class_, content, as_json)
    with as_remarks(as_json):
        _tell_of_lesson(api, class_, detach)


def _tell_of_lesson(api: Client, class_: Class, detach: bool) -> None:
    if class_.lesson is None:
        say(f"It has no lesson yet; `gpuyard classes add-lesson {shlex.quote(class_.name)} now` begins one.")
        return
    result, waits = api.classes.check(class_), class_board.in_lesson(class_) and not detach
    if waits and any(finding.code in _TIES for finding in result.findings):
        with suppress(WaitTimedOut):  # only its start shows whether a notebook finds room outside the booking
            api.classes.wait_until_started(class_, timeout_s=_FINDING_ROOM_S)
        result = api.classes.check(class_)
    _print_readiness(result, leaving_out="never-signed-in")
    if result.ready and waits:
        class_board.await_notebooks(api, class_)


@examples('gpuyard classes check "ML 101"')
@classes.command()
@optional_class_argument
@json_option
def check(name: str | None, as_json: bool) -> None:
    """Say whether everyone will fit in the next lesson, and what to change. Exits with 1 if not."""
    api, class_ = class_named(name)
    result = api.classes.check(class_)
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


@examples('gpuyard classes change "ML 101" --per-gpu 6')
@classes.command()
@class_argument
@click.option("--name", "new_name")
@click.option("--template", metavar="TEMPLATE", help="Each container is replaced at its next start; homes are kept.")
@click.option("--per-gpu", type=int, help=_PER_GPU)
@click.option("--gpus", type=int, help="Book so many for the lessons that have not begun.")
def change(name: str, new_name: str | None, template: str | None, per_gpu: int | None, gpus: int | None) -> None:
    """Change a class's name, its template or its GPUs."""
    api = hub()
    changed = api.classes.change(name, name=new_name, template=template, students_per_gpu=per_gpu, gpus=gpus)
    _print_readiness(api.classes.check(changed))


@examples('gpuyard classes delete "ML 101"')
@classes.command()
@class_argument
@yes_option
def delete(name: str, yes: bool) -> None:
    """Delete a class, with its bookings, hand-outs and collections. Students keep their files."""
    api, found = class_named(name)
    if not yes:
        confirm(f"Delete {found.name}, with its bookings, hand-outs and collections?")
    api.classes.delete(found)
    say(f"{found.name} is deleted.")


@examples('gpuyard classes lessons "ML 101"')
@classes.command()
@optional_class_argument
@json_option
def lessons(name: str | None, as_json: bool) -> None:
    """List the timetable."""
    api, class_ = class_named(name)
    found = api.classes.lessons(class_)
    if as_json:
        print_json(found)
        return
    rows: list[list[Cell]] = [[_when(each), each.state, each.gpus, ", ".join(each.servers)] for each in found]
    print_table(["WHEN", "STATE", ">GPUS", "SERVERS"], rows, empty="It has no lessons.")


@examples(
    'gpuyard classes add-lesson "ML 101" now',
    'gpuyard classes add-lesson "ML 101" "2030-01-16 14:00-16:00" --weekly-until 2030-03-27',
)
@classes.command("add-lesson")
@class_argument
@click.argument("times", type=lesson_times)
@_lesson_flags
@class_board.detach_option
def add_lesson(
    name: str, times: tuple[datetime, datetime], weekly_until: datetime | None, detach: bool, **options: Any
) -> None:
    """Book a lesson. TIMES is now (for two hours), now-11:00, 09:00-11:00 (today) or "2027-01-11 09:00-11:00"."""
    api, class_ = class_named(name)
    class_ = api.classes.add_lesson(
        class_, times, weekly_until=weekly_until.date() if weekly_until else None, **options
    )
    say("It is booked.")
    _tell_of_lesson(api, class_, detach)


@examples('gpuyard classes skip-lesson "ML 101" 2030-02-11')
@classes.command("skip-lesson")
@class_argument
@click.argument("day", type=DAY, metavar="DAY")
@click.option("--undo", is_flag=True, help="Book it again.")
@click.option("--every-week", is_flag=True, help="Remove it from the timetable.")
def skip_lesson(name: str, day: datetime, undo: bool, every_week: bool) -> None:
    """Give up the lessons of one day."""
    api, found = class_named(name)
    chosen = [each for each in api.classes.lessons(found) if each.starts_at.astimezone().date() == day.date()]
    if not chosen:
        raise NotFound(404, "lesson-not-found", f"{found.name} has no lesson on {day:%Y-%m-%d}.")
    for lesson in chosen:
        if every_week and not undo:
            api.classes.remove_lesson(found, lesson)
        else:
            api.classes.skip_lesson(found, lesson, not undo)
        note(f"{_when(lesson)} is {'booked' if undo else 'removed' if every_week else 'skipped'}.")
