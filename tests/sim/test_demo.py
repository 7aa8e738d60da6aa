import re
import zipfile
from datetime import UTC, datetime, timedelta
from statistics import mean

from gpuyard.client import Client, Settings
from tests.lab import GPUYARD, Process, free_port


def test_the_demo_shows_every_function_with_a_week_of_history_a_queue_and_a_class_at_each_start(tmp_path):
    port, began = free_port(), datetime.now(UTC)

    def visit(number):
        with Process([*GPUYARD, "up", "--demo", "--port", port, "--data", tmp_path], tmp_path / f"{number}.log") as up:
            up.wait_for("#token=", timeout_s=90)
            token = re.search(r"#token=(\S+)", up.output())[1]
            with Client.from_settings(Settings(url=f"http://127.0.0.1:{port}", token=token)) as hub:
                up.wait_until(lambda: has_settled(hub, number), "the demo to settle", timeout_s=150)
                assert_a_week_of_history(up, hub)
                assert_tasks_and_a_queue(up, hub)
                assert_containers_and_a_class(up, hub)
                assert_files(up, hub, tmp_path / f"visit-{number}")
                assert_the_rest(hub, began)
                kept = {s.id for s in hub.servers.list()}, {(c.docker_id, c.state) for c in hub.containers.list()}
            assert up.stop() == 0
            assert "Traceback" not in up.output()
        return kept

    assert visit(1) == visit(2)


def has_settled(hub, starts):
    ended = hub.tasks.list(states=["succeeded", "failed"])
    return len(ended) == 5 * starts and [s.name for s in hub.servers.list() if s.status != "online"] == ["v100-01"]


def assert_a_week_of_history(up, hub):
    today = datetime.now(UTC).date()
    days = {"since": today - timedelta(days=7), "until": today - timedelta(days=1), "time_zone": "UTC"}
    report = up.wait_until(lambda: (found := hub.usage.report("project", **days)).days[0].figures and found)
    assert all(day.figures.cost > 100 for day in report.days)
    assert {row.kind for row in report.rows} >= {"project", "outside", "idle"}

    week = hub.history.of_fleet("7d")
    hours = [(at.astimezone(), use) for at, use in zip(week.times[:-2], week.gpu_percent, strict=False)]
    afternoons = mean(use for at, use in hours if at.weekday() < 5 and 12 <= at.hour < 18)
    assert afternoons > 1.3 * mean(use for at, use in hours if at.hour < 6)
    assert afternoons > 1.3 * mean(use for at, use in hours if at.weekday() >= 5)
    assert None not in hub.history.of_gpu("h100-01", 1, "1d").power_w[:-30]


def assert_tasks_and_a_queue(up, hub):
    for state, words in {"succeeded": "loss", "failed": "out of memory", "running": "loss"}.items():
        up.wait_until(lambda s=state, w=words: any(w in hub.tasks.logs(t) for t in hub.tasks.list(states=[s], limit=1)))
    assert {sweep.ended for sweep in hub.sweeps.list()} == {True, False}
    assert [schedule.name for schedule in hub.schedules.list()] == ["nightly-eval"]
    reasons = {"no-free-gpus", "user-quota", "project-quota"}
    up.wait_until(lambda: reasons <= {each.reason_code for each in hub.queue.get().waiting if each.estimated_start})
    assert len({each.name for each in hub.bookings.calendar()}) == 5
    members = hub.tasks.get("two-server-test").runs
    assert sorted((run.server_name, run.exit_code) for run in members) == [("h100-01", 0), ("h200-01", 0)]


def assert_containers_and_a_class(up, hub):
    [class_] = hub.classes.list()
    assert len(hub.classes.lessons(class_)) > 10
    up.wait_until(lambda: [student.notebook.state for student in hub.classes.students(class_)] == ["running"] * 8)
    states = ["queued", *["running"] * 17, "stopped"]
    up.wait_until(lambda: sorted(container.state for container in hub.containers.list()) == states)
    containers = hub.containers.list()
    assert {container.mig_profile for container in containers} == {None, "1g.5gb", "3g.20gb"}
    assert {container.gpu_share for container in containers} == {None, 0.25, 0.5}
    assert sum(gpu.availability == "free" for server in hub.servers.list() for gpu in server.gpus) >= 15


def assert_files(up, hub, folder):
    [task] = hub.tasks.list(states=["succeeded"], in_sweep=True, limit=1)
    up.wait_until(lambda: hub.tasks.outputs(task).files)
    [metrics] = hub.tasks.download(task, folder)
    assert "epoch {}  step {}  loss {}".format(*metrics.read_text().split()[-1].split(",")) in hub.tasks.logs(task)

    [class_] = hub.classes.list()
    notebook = hub.classes.students(class_)[0].notebook.container_id
    assert {"README.md", "lab1.py"} <= {file.name for file in hub.files.list(container=notebook)}
    hub.files.upload(metrics, f"{folder.name}.csv", container=notebook)
    hub.classes.download(class_, hub.classes.collect(class_, folder.name), folder / "all.zip")
    with zipfile.ZipFile(folder / "all.zip") as collected:
        assert sum(name.endswith("/lab1.py") for name in collected.namelist()) == 8
        [uploaded] = [name for name in collected.namelist() if name.endswith("/visit-1.csv")]
        assert collected.read(uploaded).startswith(b"epoch,step,loss")
    hub.files.download("config.yaml", folder, container="depth-ablation")
    assert "batch" in (folder / "config.yaml").read_text()


def assert_the_rest(hub, began):
    assert [server.name for server in hub.servers.list() if server.problems] == []
    assert [trouble.server_name for trouble in hub.overview().troubles] == ["v100-01"]
    assert (len(hub.own_images.list()), len(hub.pulls.list())) == (1, 1)
    assert hub.servers.clear_images("h100-01", dry_run=True).removed
    assert sum(project.quota_gpus is not None for project in hub.projects.list()) == 3
    assert [(port.container_name, port.port) for port in hub.ports.shared_with_me()] == [("asr-service", 8000)]
    operations = [(each.server_name, each.action, each.state) for each in hub.power.operations()]
    assert operations == [("storage-01", "reboot", "succeeded")]
    entries = list(hub.log.entries())
    assert len({entry.actor for entry in entries}) > 8
    assert min(entry.at for entry in entries) >= began - timedelta(seconds=1)
