"""What a class gives neither its teacher nor its students."""

from datetime import timedelta

from gpuyard.hub.bookings.keeper import Keeper
from gpuyard.hub.store.base import now
from gpuyard.hub.templates.tables import Template
from tests.bookings.story import look
from tests.classes.school import HOUR, Room, add_server, lesson
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.story import submit

SOON = timedelta(minutes=5)


def id_of(hub, username):
    return next(each["id"] for each in ok(hub.admin.get("/users"))["items"] if each["username"] == username)


def test_a_students_other_work_in_the_class_keeps_no_gpu_from_the_lesson(hub):
    add_server(hub, "gpu-01", 2)
    room = Room.set_up(hub, ["s1"], 1, lesson(48 * HOUR, gpus=2))
    student, project_id = room.student("s1"), room.class_["project_id"]
    ok(student.post(f"{room.path}/start"))
    notebook = {"id": room.await_states("running")["s1"]["container_id"]}
    other = hub.await_state(hub.run(student, gpus=1, project_id=project_id), "running")
    for early in (HOUR, timedelta(minutes=10)):
        look(hub, Keeper, now() + 48 * HOUR - early)
    assert hub.await_state(other, "stopped")["reason_code"] == "booked"
    assert hub.await_state(notebook, "running")
    endless = submit(student, gpus=1, project_id=project_id)
    wait_until(lambda: ok(student.get(f"/tasks/{endless['id']}"))["reason_code"] == "booked", "the task to be barred")


def test_enrolling_someone_early_opens_no_home_that_they_use_later(hub):
    add_server(hub, "gpu-01", 1)
    researcher = hub.user("member1")
    room = Room.set_up(hub, ["member1"], 2, lesson(SOON))
    path = f"/containers/{room.await_states('running')['member1']['container_id']}/ports/8888/tickets"
    assert room.board()["member1"]["closed_to_you"] is None
    hub.run(researcher, gpus=0)
    refused(room.teacher.post(path), 403, "notebook-private")


def test_nothing_is_collected_from_an_existing_home_whose_owner_never_came(hub):
    hub.user("professor1")
    ok(hub.admin.patch(f"/users/{id_of(hub, 'professor1')}", json={"home_path": "/home/professor1"}))
    room = Room.set_up(hub, ["professor1"], 1, name="cs101")
    ok(room.teacher.post(f"{room.path}/collections", json={"name": "Exams"}))

    def done():
        [collection] = ok(room.teacher.get(f"{room.path}/collections"))["items"]
        return collection["state"] == "done" and collection["submissions"][0]

    assert "never opened their notebook" in wait_until(done, "the collection")["problem"]


def test_a_first_code_is_no_way_into_anothers_project_and_a_class_outlives_a_pruning_file(hub):
    room = Room.set_up(hub, ["s1", "s2"], 1)
    Room.set_up(hub, ["s1"], 1, name="Vision", teacher=hub.user("teacher2", "manager"))
    ok(hub.admin.post("/projects", json={"name": "patients", "members": ["s2"]}))
    sheet = ok(room.teacher.post("/sign-in-codes", json={"user_ids": [id_of(hub, "s1"), id_of(hub, "s2")]}))
    assert [[each["username"] for each in sheet[part]] for part in ("codes", "skipped")] == [["s1"], ["s2"]]

    refused(room.teacher.delete(f"/projects/{room.class_['project_id']}"), 409, "is-a-class")
    ok(hub.admin.post("/settings/file", files={"file": ("a.yaml", b"projects: []")}, params={"prune": True}))
    assert [each["name"] for each in ok(hub.admin.get("/projects"))["items"]] == ["Deep learning", "Vision"]


def test_a_fault_in_one_class_holds_up_no_other(hub, caplog):
    add_server(hub, "gpu-01", 2)
    first, second = [each["id"] for each in ok(hub.admin.get("/templates"))["items"] if each["port"]][:2]
    broken = Room.set_up(hub, ["s1"], 1, lesson(48 * HOUR), template_id=second)
    room = Room.set_up(hub, ["s2"], 1, lesson(48 * HOUR), name="Vision", teacher=broken.teacher, template_id=first)

    def spoil(db):
        db.query(Template).filter_by(id=second).one().values = {"name": None}

    hub.write(spoil)
    room.tick(47 * HOUR)
    assert "class.checked" in [each["action"] for each in hub.log() if each["target"] == "Vision"]
    assert "could not be seen to" in caplog.text
