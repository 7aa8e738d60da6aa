"""What a class gives neither its teacher nor its students."""

from datetime import timedelta

from gpuyard.hub.bookings.keeper import Keeper
from gpuyard.hub.store.base import now
from gpuyard.hub.templates.tables import Template
from gpuyard.protocol.mounts import Storage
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


def test_a_teacher_opens_anyones_notebook_which_has_nothing_of_theirs_but_the_class_folder(hub):
    server = add_server(hub, "gpu-01", 1, Storage(allowed_paths=("/data",)))
    professor = hub.user("professor1", "manager")
    ok(hub.admin.patch(f"/users/{id_of(hub, 'professor1')}", json={"groups": [2000]}))
    own = hub.await_state(hub.run(professor, gpus=0, env={"TOKEN": "secret"}), "running")
    room = Room.set_up(hub, ["s1"], 3)
    project_id = room.class_["project_id"]
    ok(hub.admin.patch(f"/projects/{project_id}", json={"members": ["s1", "professor1", "admin"]}))
    for name, whose in ("scratch", None), ("course", project_id):
        ok(hub.admin.post("/folders", json={"name": name, "path": f"/data/{name}", "project_id": whose}))
    ok(room.tell("extend"))
    ids = {name: each["container_id"] for name, each in room.await_states("running").items()}

    def origin(client, id_):
        return ok(client.post(f"/containers/{id_}/ports/8888/tickets"))["url"].partition("/enter/")[0]

    origins = {name: origin(room.teacher, id_) for name, id_ in ids.items()}
    assert origin(professor, ids["professor1"]) == origins["professor1"]
    assert len({*origins.values(), origin(professor, own["id"])}) == 4
    spec = server.orders[ids["professor1"]].spec
    assert (spec.class_folder, spec.owner.groups, spec.env) == ("gpuyard-classes/deep-learning", (), {})
    assert [each.name for each in spec.folders] == ["course"]

    ok(room.teacher.delete(room.path))
    hub.await_state(left := {"id": ids["professor1"]}, "stopped")
    ok(professor.post(f"/containers/{left['id']}/start", json={"gpus": 0}))
    hub.await_state(left, "running")
    spec = server.orders[left["id"]].spec
    assert (spec.class_folder, spec.folders) == ("gpuyard-classes/deep-learning", ())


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
