"""Names in place of ids, and the commands that no feature's own tests use."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from gpuyard.client import AmbiguousName, NotFound
from tests.hub.harness import PASSWORD, ok
from tests.signin.steps import cli
from tests.tasks.command import client_of, gpuyard

LATER = "--image busybox --no-folder --at '2099-01-01 09:00'"


def listed(hub, line, **options):
    return json.loads(gpuyard(hub, f"{line} --json", **options).stdout)


def test_a_wrong_name_gets_the_nearest_or_the_command_that_lists_them(hub):
    gpuyard(hub, f"submit --name training {LATER}")
    for line, hint in {
        "servers show gpu-1": 'did you mean "gpu-01"?',
        "tasks show trainnig": 'did you mean "training"?',
        "settings set backup.keep 3": "did you mean backups.keep?",
        "classes board art": "`gpuyard classes` lists them.",
        "alerts channels test mail": "`gpuyard alerts channels` lists them.",
        "tokens revoke laptop": "`gpuyard tokens` lists them.",
    }.items():
        assert gpuyard(hub, line, 1).stderr.endswith(f"; {hint}\n")


def test_the_client_takes_names_where_the_api_takes_ids(hub):
    gpuyard(hub, f"submit --name search --grid a=1,2 {LATER}")
    with client_of(hub) as client:
        assert len(client.tasks.list(sweep="search")) == 2
        task = client.tasks.submit("busybox", name="twin", start_at=client.tasks.list(sweep="search")[0].start_at)
        assert client.tasks.outputs("twin").state == "pending"
        assert {entry.target_id for entry in client.log.entries(about="twin")} == {task.id}

        project = client.projects.create("twin")
        with pytest.raises(AmbiguousName, match=rf"the task \({task.id}\), the project \({project.id}\)"):
            client.log.entries(about="twin")
        client.users.import_roster(b"Username\nstudent-07\n", project="twin")
        assert client.projects.get("twin").members == ("student-07",)
        with pytest.raises(NotFound, match="No schedule"):
            client.tasks.list(schedule="nightly")


def test_a_dry_run_of_a_container_or_a_booking_makes_nothing(hub):
    assert gpuyard(hub, "run busybox --urgent --dry-run").stdout == "It would start now, with 1 GPU.\n"
    assert "The nearest that could" in gpuyard(hub, "run busybox --gpus 9 --dry-run", 1).stderr
    start = f"{datetime.now(UTC) + timedelta(days=3):%Y-%m-%d} 09:00"
    book = f"bookings add demo --start '{start}' --end 10:00 --time-zone UTC --lead 15m"
    assert "booked 1 time, at first on gpu-01" in gpuyard(hub, f"{book} --dry-run").stdout
    gpuyard(hub, f"{book} --gpus 9 --dry-run", 1)
    assert listed(hub, "containers") == listed(hub, "bookings") == []

    gpuyard(hub, book)
    assert listed(hub, "bookings show demo")["lead_minutes"] == 15
    assert "gpu-01" in gpuyard(hub, "bookings show demo").stdout
    assert gpuyard(hub, "bookings feed --status").stdout == "You have no feed.\n"
    gpuyard(hub, "bookings cancel demo --yes")


def test_a_join_token_is_listed_and_revoked(hub):
    made = listed(hub, "servers add --uses 3 --expires-in 2h")
    assert made["id"] in gpuyard(hub, "servers join-tokens").stdout
    gpuyard(hub, f"servers join-tokens revoke {made['id']}")
    assert made["id"] not in [each["id"] for each in listed(hub, "servers join-tokens")]


def test_a_member_sees_who_they_are_reads_and_dismisses_a_notice_and_changes_their_password(hub):
    member = hub.user("member1")
    gpuyard(hub, "users change member1 --student-id 4711")
    assert listed(hub, "whoami", user=member)["user"]["student_id"] == "4711"
    assert "member1 (member)" in gpuyard(hub, "whoami", user=member).stdout

    task = listed(hub, f"submit --name doomed {LATER}", user=member)
    ok(hub.admin.post(f"/tasks/{task['id']}/cancel"))
    assert "doomed" in gpuyard(hub, "notices", user=member).stdout
    assert "only while it runs" in gpuyard(hub, "tasks load doomed", user=member).stderr
    gpuyard(hub, "notices dismiss --all", user=member)
    assert listed(hub, "notices", user=member) == []

    assert cli(hub, "sign-in password --password-stdin", member, f"{PASSWORD}\nanother long one\n").exit_code == 0
    hub.sign_in("member1", "another long one")


def test_a_class_needs_no_roster_and_a_lesson_takes_names_and_a_size(hub):
    hub.user("student-08")
    day = f"{datetime.now(UTC) + timedelta(days=5):%Y-%m-%d}"
    gpuyard(hub, "classes add Seminar --student student-08 --lead 20m")
    gpuyard(hub, f"classes add-lesson seminar '{day} 09:00-10:00' --gpus 2 --server gpu-01")
    (found,) = listed(hub, "classes")
    assert (found["student_count"], found["lead_minutes"]) == (1, 20)
    assert (found["lesson"]["gpus"], found["lesson"]["servers"]) == (2, ["gpu-01"])


def test_a_folder_changes_project_and_a_setting_takes_a_list_of_objects(hub):
    gpuyard(hub, "projects add vision")
    gpuyard(hub, "folders add data /data")
    for project in ("vision", ""):
        gpuyard(hub, f"folders change data --project '{project}'")
        assert listed(hub, "folders")[0]["project_name"] == (project or None)
    gpuyard(hub, """settings set ldap.groups '{"group": "staff", "role": "manager"}'""")
    assert ok(hub.admin.get("/settings/ldap"))["groups"][0]["role"] == "manager"
    assert "off, with no secret" in gpuyard(hub, "sign-in status").stdout
    assert "hub.started" in listed(hub, "log --actions")
