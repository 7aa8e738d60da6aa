"""`gpuyard classes`, beyond a first lesson."""

import json
import re
from datetime import timedelta
from pathlib import Path

import click
import pytest
from sqlalchemy import select

from gpuyard.cli.people import classes as commands
from gpuyard.cli.people.classes import lesson_times
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.live.waiting import JUST_QUEUED
from gpuyard.hub.projects.tables import Member, Project
from gpuyard.hub.queue.decision import NEXT_UP
from gpuyard.hub.users.tables import User
from gpuyard.sim.demo import script
from tests.classes.school import Room, add_server, roster
from tests.hub.harness import ok
from tests.tasks.command import drawn, gpuyard


def test_a_second_class_ends_no_code_and_a_teacher_needs_neither_projects_nor_ids(hub, tmp_path, monkeypatch):
    add_server(hub, "gpu-01", 1)
    teacher = hub.user("teacher1", "manager")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "roster.csv").write_text("Username\ns1\ns2\n")
    (tmp_path / "late.csv").write_text("Username\ns2\ns3\n")

    def classes(line, status=0):
        return gpuyard(hub, f"classes {line}", status, teacher, BROWSER="true").output

    def on_a_terminal(line):
        return drawn(f"classes {line}", hub, teacher)

    first = classes("add Art --roster roster.csv")
    assert "`gpuyard classes add-lesson Art now` begins one." in first
    assert re.findall(r"(?m)^s\d", classes("add-students Art late.csv")) == ["s3"]
    (tmp_path / "excel.csv").write_text("Username;Name\r\ns3;Jörg Müller\r\n", encoding="cp1252")
    assert re.search("(?s)Jörg Müller.*add --yes", classes("add-students Art excel.csv", 1))
    assert classes("add-students Art excel.csv --yes").endswith("Art has 3 students.\n")
    assert classes("remove-students Art S3") == "Art has 2 students.\n"
    assert re.findall(r"(?m)^s\d", classes("codes Art s2")) == ["s2"]

    assert re.search(r"Starting the notebooks .*2/2", on_a_terminal("start"))
    assert re.search(r"(?s)Sending .*Handing out .*0/2", on_a_terminal("hand-out Art late.csv"))
    assert "roster.csv (1 file" in classes("hand-out roster.csv")
    assert "'lab9' does not exist" in classes("hand-out Art lab9", 2)
    assert re.search(r"(?s)Collecting .*2/2.*Saving .*\d/\d", on_a_terminal("collect Art Lab"))
    piped = classes("collect Art lab")
    assert piped.endswith("students in Art-lab-2.zip.\n")
    assert "Collecting" not in piped
    assert {each["class_id"] for each in ok(teacher.get("/notices"))["items"]} == {
        ok(teacher.get("/classes"))["items"][0]["id"]
    }

    assert "CODE" not in classes("add Music --roster roster.csv")
    assert re.search("Name the class: (Art.*Music|Music.*Art)", classes("board", 2))
    classes("delete Art --yes")
    assert ok(teacher.get("/notices"))["items"] == []
    body = {"username": "s1", "password": re.search(r"s1 +- +(\S+)", first)[1], "new_password": "a long password"}
    ok(hub.client().post("/tokens", json=body))
    started = gpuyard(hub, "classes start", user=hub.sign_in("s1", "a long password"))
    assert started.stdout == "Your notebook is running.\n"
    assert set(started.stderr.splitlines()) <= {JUST_QUEUED.reason, NEXT_UP.reason}  # if it looked before the start


def test_a_script_gets_json_alone_and_is_told_who_has_no_code(hub, tmp_path, monkeypatch):
    add_server(hub, "gpu-01", 1)
    teacher = hub.user("teacher1", "manager")
    ok(hub.admin.post("/users/import", files=roster("imported1", "imported2")))
    monkeypatch.chdir(tmp_path)
    Path("roster.csv").write_text("Username\ns1\nimported1\n")
    Path("late.csv").write_text("Username\ns1\ns2\nimported1\nimported2\n")

    def classes(line):
        done = gpuyard(hub, f"classes {line} --json", user=teacher)
        return json.loads(done.stdout), done.stderr

    for line, count, new, older in (
        ("add Art --roster roster.csv --lesson now", 2, "s1", "imported1"),
        ("add-students Art late.csv", 4, "s2", "imported2"),
    ):
        class_, remarks = classes(line)
        assert (class_["student_count"], [each["username"] for each in class_["codes"]]) == (count, [new])
        assert re.search(f"No code for {older}, who .*\n.*ask an admin", remarks)
    assert classes("hand-out late.csv")[0]["file_count"] == 1
    assert len(classes("collect Art Lab")[0]["submissions"]) == 4
    assert "name a file" in gpuyard(hub, "classes collect --json -o -", 2, teacher).stderr
    assert "choose another name" in gpuyard(hub, "classes add art", 1, teacher).stderr


def test_the_examples_add_no_class_whose_name_the_demo_has_taken():
    root = Path(__file__).parents[2]
    texts = [
        path.read_text() for path in (root / "README.md", root / "docs/how-to/classes.md", Path(commands.__file__))
    ]
    names = {name.strip('"').lower() for name in re.findall(r'classes add ("[^"]+"|\w+)', "".join(texts))}
    assert names
    assert names.isdisjoint({script.CLASS.lower(), *script.PROJECTS})


@pytest.mark.parametrize(
    ("text", "hours"),
    [("Now", 2), ("9:00-10:30", 1.5), ("2030-01-14 22:00 to 01:00", 3), ("9.00-0.00", 15), ("9:00-1:00", -8)],
)
def test_a_lessons_times_pass_midnight_only_in_the_evening(text, hours):
    start, end = lesson_times(text)
    assert end - start == timedelta(hours=hours)


def test_times_that_cannot_be_read_get_examples():
    with pytest.raises(click.BadParameter, match="now-11:00"):
        lesson_times("25:00-26:00")


@pytest.mark.on_both_databases
def test_a_student_has_a_seat_from_the_very_transaction_that_makes_them_one(hub, tmp_path):
    room = Room.set_up(hub, ["s1", "s2"], 2)
    (file := tmp_path / "notes.txt").write_text("6 * 7")
    done = gpuyard(hub, f"classes hand-out {file}", user=room.teacher)
    assert "0 of 2 students" in done.stdout
    assert "s2 at their first start" in done.stderr

    def change_members(db):
        def seated():
            return sorted(seat.user.username for seat in db.scalars(select(Seat).where(Seat.class_id == class_.id)))

        teacher, student = (db.scalar(select(User).filter_by(username=name)) for name in ("teacher1", "s1"))
        db.add(project := Project(name="older", members=[Member(user=student), Member(user=teacher, manages=True)]))
        db.flush()
        db.add(class_ := Class(project=project, template_id="", students_per_gpu=4, lead_minutes=10, folder="older"))
        db.flush()
        assert seated() == ["s1"]
        db.get_one(Member, (project.id, teacher.id)).manages = False
        assert seated() == ["s1", "teacher1"]
        project.members = []
        db.flush()
        for user in db.scalars(select(User)).all():  # as a directory's group does; two of them come back
            db.add(Member(project_id=project.id, user_id=user.id))
        assert seated() == ["admin", "s1", "s2", "teacher1"]

    hub.write(change_members)
