"""The check before a lesson says what to change."""

from gpuyard.hub.homes.tables import Home
from gpuyard.hub.images.needs import remember_refusal
from gpuyard.protocol.cuda import CudaNeed
from tests.classes.school import HOUR, Room, add_server, lesson, notices
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.tasks.command import gpuyard

STUDENTS = [f"s{number}" for number in range(1, 5)]


def test_a_lesson_that_begins_now_says_until_when_it_waits_for_others_containers(hub):
    add_server(hub, "gpu-01", 1)
    hub.await_state(hub.run(other := hub.user("member1"), home=False), "running")
    room = Room.set_up(hub, STUDENTS, 4)
    said = gpuyard(hub, "classes add-lesson 'Deep learning' now --detach", user=room.teacher).stdout
    assert "notebooks that need those GPUs start on" in said
    (warning,) = wait_until(lambda: notices(other), "the warning")
    when = warning.partition("stopped on ")[2].partition(",")[0]
    for command in ("check", "board", "start --detach"):
        assert f"start on {when}." in gpuyard(hub, f"classes {command}", user=room.teacher).output


def test_the_day_before_the_teacher_is_told_once_and_the_image_is_pulled(hub):
    server = add_server(hub, "gpu-01", 2)
    room = Room.set_up(hub, STUDENTS, 2, lesson(30 * HOUR))
    room.tick(5 * HOUR)
    assert notices(room.teacher) == []
    for hours in (7, 8):
        room.tick(hours * HOUR)
    assert [text.partition(" on ")[0] for text in notices(room.teacher)] == ["Ready. All 4 notebooks will fit"]
    assert len(hub.log("class.checked")) == 1
    assert wait_until(lambda: server.pulled, "the pull") == ["quay.io/jupyter/pytorch-notebook:cuda12-latest"]

    server.pull_problem = {"code": "no-such-image", "detail": "The registry has no such image."}
    server.set_gpu(0, health="faulty")
    wait_until(lambda: "gpu-unusable" in room.findings(), "the fault")
    room.tick(29.5 * HOUR)
    assert any(text.startswith("Not ready. Only 2 of 4") for text in notices(room.teacher))
    assert "no such image" in wait_until(lambda: room.findings().get("pull-failed"), "the failed pull")["detail"]


def test_too_many_students_need_more_gpus_or_a_smaller_part(hub):
    add_server(hub, "gpu-01", 4)
    room = Room.set_up(hub, STUDENTS, 2, lesson(48 * HOUR))
    room.enrol("s5")
    hub.run(room.teacher, gpus=4, project_id=room.class_["project_id"])
    assert "of teacher1 is on the booked GPUs" in room.findings()["project-work"]["detail"]
    said = gpuyard(hub, "classes check 'Deep learning'", status=1, user=room.teacher).stdout
    assert "need 3 GPUs, and the lesson has 2 that it can use. Book 3, or put 3 students on each GPU." in said
    for cure in ("--per-gpu 3", "--per-gpu 2 --gpus 3"):
        assert gpuyard(hub, f"classes change 'Deep learning' {cure}", user=room.teacher).stdout.startswith("Ready.")


def test_a_home_or_a_container_on_another_server_is_named_and_homework_starts_where_the_lesson_will_be(hub):
    far, near = add_server(hub, "gpu-01", 4), add_server(hub, "gpu-02", 2)
    hub.await_state(hub.run(hub.user("s1"), gpus=0, server_id=far.id), "running")
    room = Room.set_up(hub, STUDENTS, 2, lesson(48 * HOUR, server_ids=[near.id]))
    for name in ("s1", "s2"):
        ok(room.student(name).post(f"{room.path}/start"))
    assert [each["server_name"] for each in room.await_states("running", "s1", "s2").values()] == ["gpu-01", "gpu-02"]
    findings = room.findings()
    assert "The home of s1 is on gpu-01, and their place is on gpu-02" in findings["move-home"]["detail"]
    assert (findings["replace-container"]["usernames"], "too-few-gpus" in findings) == (["s1"], False)
    assert (findings["move-home"]["level"], findings["replace-container"]["level"]) == ("fault", "fault")
    assert "`gpuyard classes restart 'Deep learning' s1 --fresh`" in findings["replace-container"]["detail"]

    said = gpuyard(hub, "classes add Art --student s1 --lesson now --server gpu-02", user=room.teacher).stdout
    assert "Ready. The notebook will fit" in said
    assert "outside the booking, and runs only if gpu-01 has room." in said
    assert "`gpuyard homes move gpu-02 --user s1`" in said
    assert "Running: 1 of 1 notebook" in said
    gpuyard(hub, "classes check Art", user=room.teacher)
    assert "in use by" in gpuyard(hub, "homes move gpu-02 --user s1", 1, room.student("s1")).stderr
    far.close()
    hub.await_status(far, "offline")
    assert "Not ready" in gpuyard(hub, "classes check Art", 1, room.teacher).stdout


def test_a_student_whose_homes_server_is_full_is_not_told_to_go_without_the_home(hub):
    far, near = add_server(hub, "gpu-01", 1), add_server(hub, "gpu-02", 1)
    hub.await_state(hub.run(hub.user("s1"), server_id=far.id), "running")
    room = Room.set_up(hub, ["s1"], 1, lesson(48 * HOUR, server_ids=[near.id]))
    ok(room.student("s1").post(f"{room.path}/start"))
    wait_until(lambda: "move it to gpu-02" in hub.admin.get("/containers").text, "the reason")
    assert "Without the home" not in hub.admin.get("/containers").text


def test_a_notebook_that_its_home_has_left_waits_for_the_teacher_to_replace_it(hub):
    far, near = add_server(hub, "gpu-01", 1), add_server(hub, "gpu-02", 1)
    hub.await_state(hub.run(student := hub.user("s1"), gpus=0, server_id=far.id), "running")
    room = Room.set_up(hub, ["s1"], 1, lesson(48 * HOUR, server_ids=[near.id]))
    student_id = room.board()["s1"]["id"]
    ok(student.post(f"{room.path}/start"))
    room.await_states("running", "s1")
    ok(room.tell("stop"))
    room.await_states("stopped", "s1")
    hub.write(lambda db: db.get(Home, student_id).put(near.id, None))
    ok(student.post(f"{room.path}/start"))
    reason = "This notebook is on gpu-01 and its home is on gpu-02; a teacher can replace its container."
    wait_until(lambda: room.await_states("queued", "s1")["s1"]["reason"] == reason, "the reason")
    assert "No notebook will fit" in ok(room.teacher.get(f"{room.path}/readiness"))["summary"]
    ok(room.tell("restart", "s1", fresh=True))
    assert room.await_states("running", "s1")["s1"]["server_name"] == "gpu-02"


def test_a_driver_that_is_too_old_and_a_server_that_cannot_be_woken_are_named(hub):
    old, off = add_server(hub, "gpu-01", 1), add_server(hub, "gpu-02", 1)
    room = Room.set_up(hub, STUDENTS, 2, lesson(48 * HOUR))
    image = "quay.io/jupyter/pytorch-notebook:cuda12-latest"
    hub.write(lambda db: remember_refusal(db, image, old.id, CudaNeed(version=(12, 4))))
    old.set_gpu(0, driver="470.82", cuda="11.4")
    off.close()
    wait_until(lambda: room.findings().keys() >= {"driver-too-old", "cannot-wake"}, "both findings")
    findings = room.findings()
    assert "of gpu-01 supports only 11.4" in findings["driver-too-old"]["detail"]
    assert (findings["cannot-wake"]["level"], findings["cannot-wake"]["detail"][:17]) == ("fault", "gpu-02 is offline")


def test_where_processes_are_not_listed_the_notebooks_explain_the_memory_of_their_parts(hub):
    server = add_server(hub, "gpu-01", 1)
    room = Room.set_up(hub, STUDENTS[:2], 4, lesson(HOUR / 12))
    room.await_states("running")
    server.set_gpu(0, processes=None, memory_used_mib=20_000)
    wait_until(lambda: hub.row(server)["gpus"][0]["memory_used_mib"] == 20_000, "the reading")
    assert ("gpu-unusable" in room.findings(), hub.row(server)["gpus"][0]["availability"]) == (False, "shared")
    server.set_gpu(0, memory_used_mib=30_000)
    assert "outside gpuyard" in wait_until(lambda: room.findings().get("gpu-unusable"), "the finding")["detail"]
