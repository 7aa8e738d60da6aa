"""`gpuyard classes`: the notebooks."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from gpuyard.cli.browser import open_in_browser
from gpuyard.cli.durations import duration_min
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, age, counted, note, print_json, print_table, say, state
from gpuyard.cli.people.class_common import class_argument, class_named, optional_class_argument, students_bar
from gpuyard.client import Class, Client, Notebook, NotFound, Student
from gpuyard.client.lookup import find
from gpuyard.errors import GpuyardError

detach_option = click.option("--detach", "-d", is_flag=True, help="Do not wait for the notebooks to start.")
_students_argument = click.argument("students", nargs=-1)


@examples('gpuyard classes board "ML 101"')
@click.command()
@optional_class_argument
@json_option
def board(name: str | None, as_json: bool) -> None:
    """Show each student's notebook, and what it uses."""
    api, class_ = class_named(name)
    students = api.classes.students(class_)
    if as_json:
        print_json(students)
        return
    headers = ["STUDENT", "NAME", "STATE", "SERVER", ">CPUS", ">GPU MIB", "OPENED", "UNTIL", "REASON"]
    print_table(headers, [_row(student) for student in students], empty="It has no students.")
    if class_.delay:
        note(class_.delay)


def _row(student: Student) -> list[Cell]:
    notebook, load = student.notebook, student.load
    return [
        student.username,
        student.full_name,
        state(notebook.state),
        notebook.server_name,
        f"{load.cpus:.1f}" if load and load.cpus is not None else None,
        round(load.gpu_memory_mib) if load and load.gpu_memory_mib is not None else None,
        age(student.opened_at),
        f"{notebook.runs_until.astimezone():%H:%M}" if notebook.runs_until else None,
        notebook.reason or student.handout_problem,
    ]


def in_lesson(class_: Class) -> bool:
    return class_.lesson is not None and class_.lesson.holds_from <= datetime.now(UTC)


def await_notebooks(api: Client, class_: Class) -> None:
    told: set[str] = set()

    def show(notebooks: Sequence[Notebook]) -> None:
        wanted = [each for each in notebooks if each.state != "stopped"]
        draw("Starting the notebooks", sum(each.state == "running" for each in wanted), len(wanted))
        for reason in {each.reason for each in wanted if each.reason and each.state in ("queued", "starting")} - told:
            told.add(reason)
            note(reason)

    with students_bar("The start goes on; `gpuyard classes board` shows how.") as draw:
        notebooks = api.classes.wait_until_started(class_, on_change=show)
    running = [each for each in notebooks if each.state == "running"]
    end = min((each.runs_until for each in running if each.runs_until), default=None)
    until = f", until {end.astimezone():%H:%M}" if end else ""
    if running and class_.you_teach:
        say(f"Running: {len(running)} of {counted(len(notebooks), 'notebook')}{until}.")
    elif running:
        say(f"Your notebook is running{until}.")
    if failed := Counter(each.reason for each in notebooks if each.state in ("failed", "unknown")):
        raise GpuyardError(f"{counted(failed.total(), 'notebook')} did not start. {failed.most_common(1)[0][0] or ''}")


@examples('gpuyard classes start "ML 101" --for 1h', "gpuyard classes start")
@click.command()
@optional_class_argument
@click.option(
    "--for",
    "minutes",
    default="30m",
    show_default=True,
    callback=duration_min,
    metavar="TIME",
    help="Outside a lesson.",
)
@detach_option
def start(name: str | None, minutes: int, detach: bool) -> None:
    """Start the notebooks that are stopped: a teacher everyone's, and a student their own. It books no GPUs."""
    api, class_ = class_named(name)
    if not class_.you_teach:
        api.classes.start(class_)
    elif down := [
        each.username for each in api.classes.students(class_) if each.notebook.state in ("stopped", "failed")
    ]:
        if in_lesson(class_):
            api.classes.restart(class_, down)
        else:
            api.classes.extend(class_, minutes, down)
    if class_.delay:
        note(class_.delay)
    if not detach:
        await_notebooks(api, class_)


@examples("gpuyard classes open", 'gpuyard classes open "ML 101" student-01')
@click.command("open")
@optional_class_argument
@click.argument("student", required=False)
def open_notebook(name: str | None, student: str | None) -> None:
    """Start and open your own notebook in your browser, or open a student's, who is told of it."""
    api, class_ = class_named(name)
    notebook = class_.notebook
    if student:
        notebook = find("student", student, api.classes.students(class_), lambda each: [each.username]).notebook
    elif class_.you_teach:
        raise click.UsageError("A teacher has no notebook in the class; name the class, and then a student.")
    elif notebook is None or notebook.state != "running":
        await_notebooks(api, api.classes.start(class_))
        notebook = api.classes.get(class_).notebook
    if notebook is None or notebook.open_path is None:
        raise NotFound(404, "notebook-not-found", f"That notebook in {class_.name} has never been started.")
    if not open_in_browser(link := api.url + notebook.open_path):
        note("There is no browser here; follow this link in yours.")
        say(link)


@examples('gpuyard classes restart "ML 101" student-01 --fresh')
@click.command()
@class_argument
@_students_argument
@click.option("--fresh", is_flag=True, help="Replace the container, and so what was installed outside the home.")
@yes_option
@detach_option
def restart(name: str, students: tuple[str, ...], fresh: bool, yes: bool, detach: bool) -> None:
    """Restart these students' notebooks, or everyone's."""
    if not yes and (fresh or not students):
        confirm(f"{'Replace' if fresh else 'Restart'} the notebook of {', '.join(students) or 'every student'}?")
    api, class_ = class_named(name)
    api.classes.restart(class_, students or None, fresh=fresh)
    if not detach:
        await_notebooks(api, class_)


@examples('gpuyard classes extend "ML 101" --by 45m', 'gpuyard classes extend "ML 101" student-01')
@click.command()
@class_argument
@_students_argument
@click.option("--by", "minutes", default="30m", show_default=True, callback=duration_min, metavar="TIME")
def extend(name: str, students: tuple[str, ...], minutes: int) -> None:
    """Keep these students' notebooks running longer, or everyone's. Outside a lesson, it starts them."""
    hub().classes.extend(name, minutes, students or None)
    say(f"Extended by {minutes} min.")


@examples('gpuyard classes stop "ML 101"')
@click.command()
@class_argument
@_students_argument
@yes_option
def stop(name: str, students: tuple[str, ...], yes: bool) -> None:
    """Stop these students' notebooks, or everyone's. Their files are kept."""
    if not (yes or students):
        confirm("Stop the notebook of every student?")
    hub().classes.stop(name, students or None)
    say("They are stopping.")


COMMANDS = (board, start, open_notebook, restart, extend, stop)
