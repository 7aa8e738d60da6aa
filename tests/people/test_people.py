"""Importing, managing projects and disabling, through the API and the commands."""

import click.testing

from gpuyard.cli.main import main
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.people.test_reading_rosters import CANVAS


def send(client, text, headers=None, **query):
    return client.post("/users/import", files={"file": ("roster.csv", text.encode())}, params=query, headers=headers)


def users(hub):
    return {user["username"]: user for user in ok(hub.admin.get("/users"))["items"]}


def codes(result):
    return [(each["row"], each["code"]) for each in result["problems"]]


def cli(hub, client, *words, stdin=None):
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": client.headers["Authorization"].removeprefix("Bearer ")}
    return click.testing.CliRunner().invoke(main, words, env=env, input=stdin)


def test_a_teacher_previews_imports_and_imports_again(hub):
    teacher = hub.user("teacher1", "manager")
    cli(hub, teacher, "projects", "add", "gpu-101")
    command = ["users", "import", "-", "--project", "gpu-101"]
    preview = cli(hub, teacher, *command, "--dry-run", stdin=CANVAS).output
    assert "Student.01; s0002" in preview
    assert "2 new, 0 updated, 0 unchanged. Nothing was changed." in preview
    assert set(users(hub)) == {"admin", "teacher1"}

    assert cli(hub, teacher, *command, stdin=CANVAS).stdout == "2 new, 0 updated, 0 unchanged.\n"
    before = users(hub)
    assert len({user["uid"] for user in before.values()}) == 4
    again = ok(send(teacher, "Username,Name,Email\nS0002,Pupil Renamed,\ns3,Pupil Three,\n"))
    assert (again["created"], again["updated"], again["problems"]) == (["s3"], ["s0002"], [])
    assert users(hub)["s0002"] == before["s0002"] | {"full_name": "Pupil Renamed"}
    assert ok(teacher.get("/projects"))["items"][0]["members"] == ["s0002", "student.01", "teacher1"]
    assert hub.log("user.import")[0]["detail"] == "1 created, 1 updated, 0 left out."

    [code] = ok(teacher.post("/sign-in-codes", json={"user_ids": [before["s0002"]["id"]]}))["codes"]
    assert code["username"] == "s0002"


def test_two_people_never_share_an_account(hub):
    ok(send(hub.admin, "Username,Name,ID,Email\nst1,Pupil One,1,one@a.example\nli,Pupil Li,2,li@a.example\n"))
    rows = ["li@b.example", "admin@b.example", "n@a.example", "n@b.example", "n@a.example", "one@a.example"]
    result = ok(send(hub.admin, "\n".join(["Email", *rows])))
    assert codes(result) == [(2, "username-clash"), (3, "username-clash"), (5, "username-clash")]
    assert (result["created"], result["unchanged"], result["skipped"]) == (["n"], ["st1"], ["Row 6: it repeats row 4."])
    done = cli(hub, hub.admin, "users", "import", "-", stdin="Username,Name,ID\nst1,Someone Else,9\n")
    assert (done.exit_code != 0, users(hub)["st1"]["full_name"]) == (True, "Pupil One")


def test_a_managers_import_changes_nobody_above_or_beside_them(hub):
    teacher, colleague, _ = hub.user("teacher1", "manager"), hub.user("teacher2", "manager"), hub.user("member1")
    theirs = ok(colleague.post("/projects", json={"name": "theirs"}))
    ok(send(colleague, "Username\ns1\n", project_id=theirs["id"]))
    own, before = ok(teacher.post("/projects", json={"name": "own"})), users(hub)
    rows = "".join(f"{name},x@evil.example,viewer\n" for name in ("admin", "teacher2", "member1", "s1"))
    for _ in range(2):  # the second time, they are all in the teacher's project
        result = ok(send(teacher, f"Username,Email,Role\n{rows}boss,,admin\n", project_id=own["id"]))
        assert codes(result) == [*((row, "not-yours") for row in range(2, 6)), (6, "role-too-high")]
    assert users(hub) == before
    for dry_run in (True, False):
        refused(send(teacher, "Username\ns2\n", project_id=theirs["id"], dry_run=dry_run), 404, "no-such-project")

    ok(colleague.patch(f"/projects/{theirs['id']}", json={"managers": ["teacher1", "teacher2"]}))
    result = ok(send(teacher, "Username,Name,Role\ns1,Pupil One,manager\n"))
    assert (result["updated"], codes(result), users(hub)["s1"]["role"]) == (["s1"], [(2, "role-kept")], "member")


def test_an_upload_is_repeatable_and_has_a_limit_of_its_own(hub):
    wide = "Username,Notes\n" + "".join(f"s{n},{'x' * 100_000}\n" for n in range(12))
    first, second = (ok(send(hub.admin, wide, {"Idempotency-Key": "once"})) for _ in range(2))
    assert (first, len(first["created"])) == (second, 12)
    assert "10 MiB" in refused(send(hub.admin, "x" * (10 * 2**20 + 5000)), 413, "too-large")
    refused(hub.admin.post("/users/import", content=wide[:100]), 422, "no-file")
    refused(send(hub.admin, "Pupil One,7\n"), 422, "no-username-column")


def test_a_manager_runs_only_the_projects_that_they_manage(hub):
    teacher, colleague, _ = hub.user("teacher1", "manager"), hub.user("teacher2", "manager"), hub.user("member1")
    project = ok(teacher.post("/projects", json={"name": "vision-lab", "members": ["teacher2", "member1"]}))
    path = f"/projects/{project['id']}"
    assert project["managers"] == ["teacher1"]
    refused(colleague.delete(path), 403, "not-its-manager")
    refused(teacher.patch(path, json={"quota_gpus": 99}), 403, "forbidden")
    refused(teacher.patch(path, json={"managers": ["member1"]}), 422, "role-too-low")
    refused(teacher.patch(path, json={"managers": []}), 409, "last-manager")
    cli(hub, teacher, "projects", "change", "vision-lab", "--add-manager", "teacher2", "--remove-manager", "teacher1")
    refused(teacher.patch(path, json={"name": "mine"}), 403, "not-its-manager")
    assert ok(colleague.patch(path, json={"members": []}))["members"] == ["teacher2"]


def test_disabling_stops_every_kind_of_work_and_deletes_nothing(hub):
    server, member, work = hub.server(gpus=2), hub.user("member1"), {"image": "busybox"}
    server.answers |= {"begin-build": lambda _: None, "follow-build": lambda _: {"log": {}}}
    server.answers["cancel-build"] = lambda _: None
    running, others = hub.running(server, member), hub.running(server)
    waiting = hub.run(member, wait=True)
    first = ok(member.post("/tasks", json=work))
    ok(member.post("/tasks", json=work | {"after": [first["id"]]}))
    ok(member.post("/sweeps", json=work | {"grid": {"seed": [1, 2]}}))
    ok(member.post("/schedules", json=work | {"cron": "@daily"}))
    image = ok(member.post("/own-images", json={"name": "thesis", "dockerfile": "FROM busybox"}))

    ok(hub.admin.patch(f"/users/{users(hub)['member1']['id']}", json={"disabled": True}))
    server.tell(server.order(running, "stopped"), "exited", exit_code=143)
    assert hub.await_state(running, "stopped")["docker_id"] == running["docker_id"]
    assert hub.await_state(waiting, "stopped")["reason_code"] == "owner-disabled"
    hub.await_state(others, "running")
    assert [task["state"] for task in ok(hub.admin.get("/tasks"))["items"]] == ["cancelled"] * 4
    assert [each["next_at"] for each in ok(hub.admin.get("/schedules"))["items"]] == [None]
    wait_until(lambda: ok(hub.admin.get(f"/own-images/{image['id']}"))["state"] == "cancelled")
    counts = "containers stopped: 2; tasks cancelled: 4; schedules paused: 1; builds cancelled: 1"
    assert counts in hub.log("user.change")[0]["detail"]


def test_after_uid_59999_students_get_none_of_systemds_and_still_get_codes(hub):
    teacher = hub.user("teacher1", "manager")
    ok(hub.admin.patch(f"/users/{users(hub)['teacher1']['id']}", json={"uid": 59_999}))
    ok(send(teacher, "Username\nstudent-01"))
    student = users(hub)["student-01"]
    assert student["uid"] == 70_000
    assert ok(teacher.post("/sign-in-codes", json={"user_ids": [student["id"]]}))["codes"]
