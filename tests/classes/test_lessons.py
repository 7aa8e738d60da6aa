"""Before, during and after a lesson."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

from gpuyard.hub.load.idle import take_activities
from gpuyard.protocol.load import Activity
from tests.classes.school import HOUR, Room, add_server, lesson, notices
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.command import gpuyard

SOON = timedelta(minutes=5)  # within the lead, so the notebooks start at once
CANVAS = "\r\n".join(
    [
        "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (101)",
        "    Points Possible,,,,,10.00",
        *(f'"Number{n}, Student",{500 + n},00{n:04},student.{n:02},DL-1,' for n in range(1, 41)),
        '"Student, Test",999,,5f1c0a7e9b3d4f6a8c2e1d0b7a9f3c5e6d4b2a10,DL-1,',
    ]
)


def container(room, username):
    return ok(room.hub.admin.get(f"/containers/{room.notebook(username)['container_id']}"))


def test_forty_from_a_canvas_export_all_run_on_eight_gpus_before_the_lesson(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.classes.views.LOAD_TIMEOUT_S", 30)  # or a busy machine's board would have gaps
    servers = [add_server(hub, "gpu-01", 4), add_server(hub, "gpu-02", 4)]
    researcher = hub.await_state(hub.run(hub.user("member1"), gpus=2, home=False), "running")
    ok(hub.admin.patch("/settings/bookings", json={"warning_minutes": 0}))
    teacher, start = hub.user("teacher1", "manager"), datetime.now(UTC) + SOON
    (export := tmp_path / "canvas.csv").write_text(CANVAS)
    end = min(start + HOUR, start.replace(hour=0, minute=0) + 24 * HOUR)
    line = f"--roster {export} --time-zone UTC --lesson '{start:%Y-%m-%d %H:%M}-{end:%H:%M}'"
    said = gpuyard(hub, f"classes add 'Deep learning' {line}", user=teacher).stdout
    assert len(set(re.findall(r"student\.\d\d", said))) == 40
    assert "Ready. All 40 notebooks will fit" in said
    assert "Running: 40 of 40 notebooks" in said

    room = Room(hub, teacher, ok(teacher.get("/classes"))["items"][0])
    assert datetime.now(UTC) < datetime.fromisoformat(room.class_["lesson"]["starts_at"])
    assert hub.await_state(researcher, "stopped")
    running = [each for each in ok(hub.admin.get("/containers"))["items"] if each["state"] == "running"]
    assert list(Counter(each["gpu_uuids"][0] for each in running).values()) == [5] * 8
    board = json.loads(gpuyard(hub, "classes board 'deep learning' --json", user=teacher).stdout)
    assert [each["load"]["gpu_memory_mib"] for each in board] == [1200] * 40
    assert sum(len(server.attempts) for server in servers) == 41


def test_each_student_keeps_one_container_and_starts_once_a_lesson_across_a_restart_of_the_hub(hub):
    server = add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, ["s1", "s2"], 3, lesson(SOON))
    first = room.await_states("running")
    ok(room.student("s2").post(f"/containers/{first['s2']['container_id']}/stop"))
    room.await_states("stopped", "s2")
    hub.stop()
    hub.start()
    server.connect()
    room.enrol("late")
    room.await_states("running", "s1", "late")
    assert (room.notebook("s2")["state"], len(server.attempts)) == ("stopped", 3)
    assert container(room, "late")["share"]["fraction"] == 0.333

    ok(room.teacher.delete(f"{room.path}/lessons/{room.class_['lesson']['id']}"))
    assert room.await_states("stopped")["s1"]["reason"] == "The lesson is over; its files are kept."
    ok(room.teacher.post(f"{room.path}/lessons", json=lesson(SOON)))
    again = room.await_states("running")
    assert [again[name]["container_id"] for name in first] == [each["container_id"] for each in first.values()]


def test_a_notebook_that_fails_is_tried_three_more_times_and_then_left(hub):
    server = add_server(hub, "gpu-01", 1)
    server.breaks = {"s1"}
    room = Room.set_up(hub, ["s1"], 1, lesson(SOON))
    for count in (1, 2, 3, 4):
        wait_until(lambda count=count: len(server.attempts) == count, "another try")
        room.await_states("failed")
        room.tick(timedelta())
        assert ("tried again" in room.notebook("s1")["reason"]) == (count < 4)
        room.tick(SOON)
    server.breaks = set()
    ok(room.student("s1").post(f"{room.path}/start"))
    room.await_states("running")
    assert len(server.attempts) == 5


def test_neither_idle_reclaim_nor_a_time_limit_stops_a_notebook_in_its_lesson(hub):
    server = add_server(hub, "gpu-01", 1)
    ok(hub.admin.patch("/settings/idle", json={"reclaim": True}))
    room = Room.set_up(hub, ["s1"], 2)
    student = room.student("s1")
    ok(student.post(f"{room.path}/start"))
    path = f"/containers/{room.await_states('running')['s1']['container_id']}"
    ok(student.post(f"{path}/stop"))
    room.await_states("stopped")
    ok(student.post(f"{path}/start", json={"time_limit_s": 600}))
    room.await_states("running")

    ok(room.teacher.post(f"{room.path}/lessons", json=lesson(SOON)))
    wait_until(lambda: container(room, "s1")["time_limit_s"] is None, "a start with no limit")
    room.await_states("running")
    room.tick(timedelta())
    order = server.orders[container(room, "s1")["id"]]
    idle = Activity(workload_id=order.workload_id, attempt_id=order.attempt_id, idle_s=10**6)
    hub.write(lambda db: take_activities(db, server.id, [idle]))
    assert (container(room, "s1")["idle_stop_at"], order.spec.time_limit_s) == (None, None)


def test_a_notebook_that_its_student_has_enlarged_makes_room_for_the_class(hub):
    add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, ["s1", "s2"], 2)
    ok(room.tell("extend", "s1"))
    path = f"/containers/{room.await_states('running', 's1')['s1']['container_id']}"
    ok(room.tell("stop"))
    room.await_states("stopped")
    ok(room.student("s1").post(f"{path}/start", json={"gpus": 1}))
    ok(room.teacher.post(f"{room.path}/lessons", json=lesson(SOON)))
    room.await_states("running")
    assert container(room, "s1")["gpu_share"] == 0.5


def test_a_teachers_acts_are_logged_and_shown_and_an_extended_notebook_outlasts_the_lesson(hub):
    server = add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, ["s1", "s2"], 2, lesson(SOON))
    id_ = room.await_states("running")["s1"]["container_id"]
    ok(room.tell("restart", "s1"))
    wait_until(lambda: len(server.attempts) == 3, "the restart")
    ok(room.tell("extend", "s1", minutes=45))
    ok(room.teacher.post(f"/containers/{id_}/ports/8888/tickets"))
    student = room.student("s1")
    assert notices(student) == [
        "teacher1 opened your notebook.",
        "teacher1 extended your notebook by 45 min.",
        "teacher1 restarted your notebook. Its files are kept.",
    ]
    theirs = {entry["action"] for entry in ok(student.get("/log"))["items"] if entry["actor"] == "teacher1"}
    assert theirs >= {"class.restart", "class.extend", "port.open"}

    room.await_states("running")
    spans = ok(student.get("/queue"))["timeline"][0]["gpus"][0]["spans"]
    assert {span["owner"]: span["end"] for span in spans} == {s: room.notebook(s)["runs_until"] for s in ("s1", "s2")}
    room.tick(2 * HOUR + 2 * SOON)
    room.await_states("stopped", "s2")
    assert room.notebook("s1")["state"] == "running"
    room.tick(3 * HOUR)
    room.await_states("stopped")


def test_a_later_booking_warns_only_a_student_whose_notebook_would_still_run(hub):
    add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, ["s1", "s2"], 2, lesson(SOON))
    room.await_states("running")
    ok(room.tell("extend", "s1", minutes=180))
    ok(hub.admin.post("/bookings", json=lesson(4 * HOUR, name="demo")))
    wait_until(lambda: "admin has booked its GPU for demo" in notices(room.student("s1"))[0], "the warning")
    assert notices(room.student("s2")) == []


def test_a_teacher_reaches_only_the_notebooks_of_their_own_class(hub):
    add_server(hub, "gpu-01", 2)
    researcher = hub.user("member1")
    own = hub.await_state(hub.run(researcher, gpus=0), "running")
    room = Room.set_up(hub, ["s1", "member1"], 2, lesson(SOON))
    ids = {name: each["container_id"] for name, each in room.await_states("running").items()}

    def open_(client, id_, port=8888):
        return client.post(f"/containers/{id_}/ports/{port}/tickets")

    other = hub.user("teacher2", "manager")
    refused(other.get(f"{room.path}/students"), 404, "no-such-class")
    for client, id_, port in (other, ids["s1"], 8888), (researcher, ids["s1"], 8888), (room.teacher, own["id"], 8888):
        refused(open_(client, id_, port), 404, "no-such-container")
    refused(open_(room.teacher, ids["s1"], 22), 404, "no-such-container")
    refused(room.teacher.post(f"/containers/{ids['s1']}/files", json={}), 404, "no-such-container")
    refused(room.tell("restart", "teacher2"), 422, "no-such-student")

    ok(open_(room.teacher, ids["member1"]))

    ok(room.teacher.patch(f"/projects/{room.class_['project_id']}", json={"members": ["s1"]}))
    refused(open_(room.teacher, ids["member1"]), 404, "no-such-container")
    assert hub.await_state({"id": ids["member1"]}, "stopped")["reason_code"] == "left-class"
    ok(room.teacher.delete(room.path))
    hub.await_state({"id": ids["s1"]}, "stopped")
    assert Room.set_up(hub, ["s1"], 2, teacher=other).class_["folder"] == "gpuyard-classes/deep-learning-2"


def test_a_class_whose_booking_clashes_is_not_made_at_all(hub):
    add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, ["s1"], 1, lesson(48 * HOUR))
    body = {"name": "Vision", "template_id": room.class_["template_id"], "students_per_gpu": 1}
    answer = room.teacher.post("/classes", json=body | {"lessons": [lesson(72 * HOUR), lesson(49 * HOUR)]})
    assert "nearest free slot" in refused(answer, 409, "booking-clash")
    assert [len(ok(hub.admin.get(path))["items"]) for path in ("/classes", "/projects", "/bookings")] == [1, 1, 1]
