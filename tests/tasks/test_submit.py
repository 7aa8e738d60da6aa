"""`gpuyard submit` and the commands around it, on scripted servers."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpuyard.cli.tasks.tasks_follow import handle
from gpuyard.client import AmbiguousName, WaitTimedOut, read_task_file
from tests.hub.harness import ok
from tests.tasks.command import client_of, gpuyard
from tests.tasks.story import begin, finish, once, submit


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def submitted(hub, line, **more):
    return json.loads(gpuyard(hub, f"submit --json {line}", **more).stdout)


def test_every_option_reaches_the_hub_and_overrides_the_file(hub):
    server = hub.server()
    first = submit(hub.admin, name="prepare")
    Path("task.yaml").write_text("image: busybox\ncommand: true\ngpu_share: 1/4\nmemory: 1G\nenv: {A: no, B: 1}\n")
    flags = "--gpus 2 -e B=2 --time-limit 1h30m --priority -3 --preemptible --retries 2 --after prepare --no-home"
    task = submitted(hub, f"-f task.yaml {flags} --server gpu-01 --at 2099-01-05T09:00Z -- sleep --json")
    wanted = {"gpus": 2, "gpu_share": None, "memory_mib": 1024, "env": {"A": "no", "B": "2"}, "time_limit_s": 5400}
    wanted |= {"priority": -3, "preemptible": True, "retries": 2, "after": [first["id"]], "home": False}
    wanted |= {"server_id": server.id, "start_at": "2099-01-05T09:00:00Z", "command": ["sleep", "--json"]}
    assert {name: task[name] for name in wanted} == wanted
    with client_of(hub) as client:
        assert client.tasks.submit(**read_task_file("task.yaml").options).gpu_share == 0.25
    container = json.loads(gpuyard(hub, "run busybox -d --json --gpus 0 --time-limit 90m --priority 2").stdout)
    assert (container["time_limit_s"], container["priority"]) == (5400, 2)


def test_the_image_is_by_default_that_of_ones_own_latest_work(hub):
    hub.server()
    submit(hub.user("student-01"), image="other/image")
    assert "--image" in gpuyard(hub, "submit -- true", 2).stderr
    submit(hub.admin, image="older", gpus=0)
    hub.run(image="newer", name="notebook", gpus=0)
    done = gpuyard(hub, "submit --json -- python -u src/train.py")
    assert json.loads(done.stdout)["name"].startswith("train-")
    assert json.loads(done.stdout)["image"] == "newer"
    assert "The image is newer, as in your latest container, notebook" in done.stderr


def test_a_folder_goes_along_when_the_command_names_a_file_in_it_but_a_home_only_when_asked(hub):
    hub.server()
    Path("train.py").touch()
    Path(".git").mkdir()
    dry, sent = "submit --dry-run --image busybox", f"{Path.cwd()} was not sent"
    for command in ("python train.py", "python -m train", "'python ./train.py && true'"):
        assert sent in gpuyard(hub, f"{dry} -- {command}").stderr
    assert "`--folder .` sends it" in gpuyard(hub, f"{dry} -- nvidia-smi").stderr
    assert "no trian.py; did you mean train.py?" in gpuyard(hub, f"{dry} -- python trian.py", 2).stderr
    assert sent not in gpuyard(hub, f"{dry} -- python /opt/trian.py serve.py").stderr
    assert sent not in gpuyard(hub, f"{dry} --no-folder -- python train.py").stderr
    Path("task.yaml").write_text("folder: .\n")
    for line in ("-- python train.py", "-f task.yaml"):
        assert "whole home directory" in gpuyard(hub, f"{dry} {line}", 2, HOME=str(Path.cwd())).stderr
    assert sent not in gpuyard(hub, f"{dry} --home -- python train.py", HOME=str(Path.cwd())).stderr
    assert sent in gpuyard(hub, f"{dry} --folder . -- true", HOME=str(Path.cwd())).stderr
    assert ok(hub.admin.get("/tasks"))["items"] == []


def test_a_refusal_points_at_its_line_or_option_and_nothing_is_sent_or_queued(hub):
    hub.server()
    Path("train.py").touch()
    for lines, flags, cause in [
        ("retries: 500", "", "task.yaml, line 3: The retries must be less than or equal to 100."),
        ("retries: 1", "--retries 500", "--retries: The retries must"),
        ("env:\n  A: 1\n  2B: 1", "", "task.yaml, line 5: The env.2B is no variable name"),
        ("server: gpu-09", "", 'task.yaml, line 3: No server has the name or id "gpu-09"; '),
        ("cron: '@daily'", "--at 23:59", "task.yaml, line 3: a schedule submits one task"),
        ("grid:\n  learning-rate: [1]", "--no-folder", "task.yaml, line 4: The grid.learning-rate must have"),
        ("gpus: 3", "", "The nearest that could: 2 GPUs now (--gpus 2)."),
        (f"grid: {{a: {list(range(50))}}}", f"--grid b={','.join('x' * 41)}", "makes 2,050 tasks"),
    ]:
        Path("task.yaml").write_text(f"image: busybox\ncommand: python train.py\n{lines}\n")
        (sentence,) = gpuyard(hub, f"submit -f task.yaml {flags}", 1).stderr.splitlines()
        assert cause in sentence
    assert ok(hub.admin.get("/tasks"))["items"] == []


def test_one_that_must_wait_says_why_until_when_and_what_would_start_sooner(hub):
    server = hub.server()
    begin(hub, server, submit(hub.admin, time_limit_s=7200))
    said = gpuyard(hub, "submit --image busybox --gpus 2 --dry-run").stdout
    assert "It would wait for 2 GPUs." in said
    assert "likely to start at about" in said
    assert "Sooner: 1 GPU now (--gpus 1)." in said


def test_a_name_means_the_newest_and_cancel_finds_the_one_that_has_not_ended(hub):
    server, student = hub.server(), hub.user("student-01")
    older = submit(hub.admin, name="train", start_at="2099-01-01T00:00:00Z")
    newer = submit(hub.admin, name="train", time_limit_s=600)
    finish(hub, server, newer, 137, problem={"code": "time-limit", "detail": "It reached its time limit."})
    theirs = submit(student, name="train", start_at="2099-01-01T00:00:00Z")
    assert "train failed" in gpuyard(hub, "tasks wait train", 137).stdout
    assert "Next time: --time-limit 20m" in gpuyard(hub, "tasks show train").stdout
    with client_of(hub) as client:
        assert [handle(client, client.tasks.get(each["id"])) for each in (newer, older)] == ["train", older["id"]]
    assert gpuyard(hub, "tasks cancel train").stdout == "train is cancelled.\n"
    once(hub, older, "cancelled")
    assert "add --yes" in gpuyard(hub, "tasks cancel student-01/train", 1).stderr
    listed = json.loads(gpuyard(hub, "tasks --state queued --state failed --json").stdout)
    assert [task["id"] for task in listed] == [theirs["id"], newer["id"]]
    with client_of(hub) as client:
        assert {client.tasks.again(newer["id"]).time_limit_s for _ in range(2)} == {600}
        with pytest.raises(AmbiguousName):
            client.tasks.cancel("train")
        with pytest.raises(WaitTimedOut, match="train is still queued"):
            client.tasks.wait("student-01/train", timeout_s=0.01)


def test_a_sweep_is_followed_to_its_end_and_fails_if_a_run_does(hub):
    server = hub.server()
    done = gpuyard(hub, "submit --image busybox --name tune --grid lr=0.10,1e-3 --grid seed=1 -- train {lr} {sede}")
    assert done.stdout == "tune is queued, with 2 tasks.\n"
    assert "The command has no {seed}" in done.stderr
    second, first = json.loads(gpuyard(hub, "tasks --sweep tune --json").stdout)
    assert [first["command"][1], second["command"][1]] == ["0.10", "1e-3"]
    with ThreadPoolExecutor() as pool:
        following = pool.submit(gpuyard, hub, "sweeps show tune --follow", 1)
        finish(hub, server, first)
        finish(hub, server, second, 3)
    assert following.result().stdout == "tune has ended: 1 succeeded, 1 failed.\n"
    assert "tune-2 failed, with lr=1e-3 seed=1. Its command ended with exit code 3." in following.result().stderr
    assert "tune is a sweep" in gpuyard(hub, "tasks logs tune", 1).stderr
    assert "tune-2  lr=1e-3 seed=1  failed" in gpuyard(hub, "sweeps show tune").stdout
    assert gpuyard(hub, "sweeps retry tune").stdout == "Queued 1 task of tune again.\n"
    assert "tune is cancelled" in gpuyard(hub, "sweeps cancel tune").stdout


def test_a_schedule_takes_this_machines_time_zone_and_can_be_paused_and_deleted(hub, monkeypatch):
    monkeypatch.setattr("tzlocal.unix._cache_tz_name", None)  # an earlier test may have asked
    hub.server()
    done = gpuyard(hub, "submit --image busybox --name nightly --cron '30 2 * * *' -- date -u", TZ="Asia/Tokyo")
    assert "nightly is scheduled: At 02:30 every day, Asia/Tokyo time." in done.stdout
    gpuyard(hub, "schedules pause nightly")
    assert gpuyard(hub, "schedules").stdout.split()[-3:] == ["paused", "date", "-u"]
    assert "The next turn is at" in gpuyard(hub, "schedules resume nightly").stdout
    gpuyard(hub, "schedules delete nightly --yes")
    assert json.loads(gpuyard(hub, "schedules --json").stdout) == []


def test_a_wait_outlasts_a_restart_of_the_hub(hub):
    hub.server()
    with client_of(hub) as client, ThreadPoolExecutor() as pool:
        task = client.tasks.submit("busybox", after=[client.tasks.submit("busybox")])
        seen = client.tasks.watch(task, timeout_s=60)
        assert next(seen).state == "queued"
        hub.stop()
        change = pool.submit(next, seen)
        with pytest.raises(TimeoutError):
            change.result(0.8)  # past the connection's own retries
        hub.start()
        client.tasks.cancel(task)
        assert change.result().state == "cancelled"
