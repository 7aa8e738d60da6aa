"""`gpuyard classes`: the notebooks."""

import webbrowser

import click

from gpuyard.cli.durations import duration_min
from gpuyard.cli.flags import examples
from gpuyard.cli.options import confirm, hub, json_option, yes_option
from gpuyard.cli.output import Cell, age, note, print_json, print_table, say, state
from gpuyard.client import NotFound, Student
from gpuyard.client.lookup import find

_class_argument = click.argument("class_", metavar="CLASS")
_students_argument = click.argument("students", nargs=-1)


@examples('gpuyard classes board "Deep learning"')
@click.command()
@_class_argument
@json_option
def board(class_: str, as_json: bool) -> None:
    """Show each student's notebook, and what it uses."""
    students = hub().classes.students(class_)
    if as_json:
        print_json(students)
        return
    headers = ["STUDENT", "NAME", "STATE", "SERVER", ">CPUS", ">GPU MIB", "OPENED", "UNTIL", "REASON"]
    print_table(headers, [_row(student) for student in students], empty="It has no students.")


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


@examples('gpuyard classes start "Deep learning"')
@click.command()
@_class_argument
def start(class_: str) -> None:
    """Start your own notebook."""
    found = hub().classes.start(class_)
    say(f"Your notebook in {found.name} is {found.notebook.state if found.notebook else 'starting'}.")


@examples('gpuyard classes open "Deep learning"', 'gpuyard classes open "Deep learning" student-01')
@click.command("open")
@_class_argument
@click.argument("student", required=False)
def open_notebook(class_: str, student: str | None) -> None:
    """Open your own notebook in your browser, or a student's, who is told of it."""
    api = hub()
    found = api.classes.get(class_)
    notebook = found.notebook
    if student:
        notebook = find("student", student, api.classes.students(found), lambda each: [each.username]).notebook
    if notebook is None or notebook.open_path is None:
        raise NotFound(404, "notebook-not-found", f"That notebook in {found.name} has never been started.")
    if not webbrowser.open(link := api.url + notebook.open_path):
        note("There is no browser here; follow this link in yours.")
        say(link)


@examples('gpuyard classes restart "Deep learning" student-01 --fresh')
@click.command()
@_class_argument
@_students_argument
@click.option("--fresh", is_flag=True, help="Replace the container, and so what was installed outside the home.")
@yes_option
def restart(class_: str, students: tuple[str, ...], fresh: bool, yes: bool) -> None:
    """Restart these students' notebooks, or everyone's."""
    if not yes and (fresh or not students):
        confirm(f"{'Replace' if fresh else 'Restart'} the notebook of {', '.join(students) or 'every student'}?")
    hub().classes.restart(class_, students or None, fresh=fresh)
    say("Done; `gpuyard classes board` shows how it goes.")


@examples('gpuyard classes extend "Deep learning" --by 45m', 'gpuyard classes extend "Deep learning" student-01')
@click.command()
@_class_argument
@_students_argument
@click.option("--by", "minutes", default="30m", show_default=True, callback=duration_min, metavar="TIME")
def extend(class_: str, students: tuple[str, ...], minutes: int) -> None:
    """Keep these students' notebooks running longer, or everyone's. Outside a lesson, it starts them."""
    hub().classes.extend(class_, minutes, students or None)
    say(f"Extended by {minutes} min.")


@examples('gpuyard classes stop "Deep learning"')
@click.command()
@_class_argument
@_students_argument
@yes_option
def stop(class_: str, students: tuple[str, ...], yes: bool) -> None:
    """Stop these students' notebooks, or everyone's. Their files are kept."""
    if not (yes or students):
        confirm("Stop the notebook of every student?")
    hub().classes.stop(class_, students or None)
    say("They are stopping.")


COMMANDS = (board, start, open_notebook, restart, extend, stop)
