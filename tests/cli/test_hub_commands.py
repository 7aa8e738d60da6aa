import json
import re

import pytest

from gpuyard.cli.containers.starting import harmless
from gpuyard.sim.blueprint import PYTORCH
from tests.lab import wait_until
from tests.sim.yard import PASSWORD, Yard, failure

MARKUP = "[bold]x[/red] :smile: {0}"

ERASED = r"\x1b\[2K"  # the bar's line, so that what follows does not stand behind the bar


@pytest.fixture(scope="module")
def running_yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard")) as yard:
        yard.simulate(2, "--gpus", 4, "--shared-homes")
        yield yard


@pytest.fixture
def yard(running_yard):
    yield running_yard
    running_yard.clear()


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_run_passes_every_option_and_tells_the_pull_apart_from_its_json(yard):
    model = yard.admin.servers.get("sim-002").gpus[0].name
    options = ["--name", "train", "--gpus", 2, "-e", "A=b=c", "--server", "sim-002", "--gpu-model", model]
    done = yard.cli(
        "run", "team/new:1", *options, "--cpus", 2.5, "--memory", "1.5G", "--json", "--", "python", "--json"
    )
    wanted = {"state": "running", "name": "train", "gpus": 2, "env": {"A": "b=c"}, "server_name": "sim-002"}
    wanted |= {"gpu_models": [model], "cpus": 2.5, "memory_mib": 1536, "command": ["python", "--json"]}
    assert json.loads(succeeds(done)).items() >= wanted.items()
    assert "Pulling team/new:1 on sim-002\n" in done.stderr


def test_run_draws_the_pull_on_a_terminal(yard):
    status, shown = yard.on_terminal("run", "team/other:1", "--name", "drawn")
    assert status == 0
    assert re.search(r"Pulling team/other:1 .* of [\d.]+ [MG]B", shown)
    assert re.search(r"drawn is running on sim-00\d with 1 GPU\.", shown)


def test_run_fails_with_the_reason(yard):
    missing = yard.cli("run", "team/does-not-exist")
    assert missing.returncode == 1
    assert "does not exist" in missing.stderr.splitlines()[-1]
    assert "GPU" in failure(yard.cli("run", PYTORCH, "--gpus", 5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "16"], "such as 512M or 16G"),
        (["-e", "NOT_SET_ANYWHERE"], "write NAME=VALUE"),
        (["python", "--epochs", "3"], "put -- before the command"),
        (["--server", "nowhere"], 'No server has the name or id "nowhere"'),
        (["--name", "x" * 10_000], "name"),
        (["--name", "caf\udce9"], "cannot be sent"),
        (["--cpus", "nan"], "cannot be sent"),
    ],
)
def test_a_bad_option_gets_one_sentence_and_starts_nothing(yard, options, cause):
    assert cause in failure(yard.cli("run", PYTORCH, *options))
    assert yard.admin.containers.list() == []


def test_run_with_wait_queues_until_the_gpus_are_free(yard):
    free = sum(gpu.availability == "free" for gpu in yard.admin.servers.get("sim-001").gpus)
    blocker = yard.admin.containers.run(PYTORCH, gpus=free, server="sim-001")
    env = {"GPUYARD_URL": yard.url, "GPUYARD_TOKEN": yard.token}
    run = yard.spawn("run", PYTORCH, "--server", "sim-001", "--wait", "--follow", "--", "sleep", "0.1", env=env)
    run.wait_for("Queued: ")
    yard.admin.containers.stop(blocker)
    assert run.wait() == 0


def test_follow_prints_the_log_and_exits_with_the_containers_code(yard):
    env = {"GPUYARD_URL": yard.url, "GPUYARD_TOKEN": yard.token}
    run = yard.spawn("run", PYTORCH, "--name", "followed", "--follow", env=env)
    run.wait_for("step 100")
    yard.admin.containers.stop("followed")
    assert run.wait() == 143


def test_a_container_is_listed_shown_stopped_started_and_deleted(yard):
    yard.admin.containers.wait_until_started(yard.admin.containers.run(PYTORCH, name="train", env={"KEY": "secret"}))
    assert re.search(rf"(?m)^train +admin +running +1 +sim-00\d +{PYTORCH}", succeeds(yard.cli("containers")))
    shown = succeeds(yard.cli("containers", "show", "train"))
    assert "GPU-" in shown
    assert "secret" not in shown
    assert "typo" in failure(yard.cli("containers", "stop", "train", "typo"))
    assert yard.admin.containers.get("train").state == "running"
    _, shown = yard.on_terminal("containers", "stop", "train")
    assert re.search(rf"(?s)Stopping .*{ERASED}train is stopped\..*1/1", shown)
    assert "train is running" in succeeds(yard.cli("containers", "start", "train"))
    assert "--yes" in failure(yard.cli("containers", "delete", "train", stdin="y\n"))
    succeeds(yard.cli("containers", "delete", "train", "--yes"))
    wait_until(lambda: yard.admin.containers.list() == [])


@pytest.mark.parametrize(
    ("listing", "field"),
    [
        ("servers", "name"),
        ("servers gpus", "server_name"),
        ("servers images sim-001", "repository"),
        ("users", "username"),
        ("log -n 3", "action"),
    ],
)
def test_a_listing_shows_the_same_in_a_plain_table_and_in_json(yard, listing, field):
    items = json.loads(succeeds(yard.cli(*listing.split(), "--json")))
    table = succeeds(yard.cli(*listing.split()))
    assert items
    assert all((item[field] or "<none>") in table for item in items)
    assert "\x1b" not in table


def test_gpus_have_one_shape_in_json_whether_or_not_a_server_is_named(yard):
    fleet, own = (json.loads(succeeds(yard.cli("servers", "gpus", *named, "--json"))) for named in ([], ["sim-001"]))
    assert {frozenset(gpu) for gpu in fleet} == {frozenset(gpu) for gpu in own}
    assert [gpu["reading"]["uuid"] for gpu in own] == [gpu["uuid"] for gpu in fleet if gpu["server_name"] == "sim-001"]
    assert own[0]["reading"]["driver"] in succeeds(yard.cli("servers", "gpus", "sim-001"))


def test_a_builds_bar_counts_the_steps_that_its_user_wrote(yard, tmp_path):
    (tmp_path / "Dockerfile").write_text(f"FROM {PYTORCH}\n\nRUN make\n")
    _, shown = yard.on_terminal("images", "build", str(tmp_path), "-t", "app", "--server", "sim-002")
    assert re.search(rf"(\n|{ERASED})Step 2/2 : RUN make \(line 3\)", shown)
    assert "step 2 of 2" in shown


def test_a_terminal_gets_colour_unless_no_color_is_set(yard):
    env = {"GPUYARD_URL": yard.url, "GPUYARD_TOKEN": yard.token}
    assert "\x1b[32monline" in yard.on_terminal("servers", env=env)[1]
    assert not re.search(r"\x1b\[3\d", yard.on_terminal("servers", env={**env, "NO_COLOR": "1"})[1])


def test_markup_and_escape_codes_in_a_name_a_command_and_a_log_stay_text(yard):
    attack = "\x1b]0;title\x07\x9b2J"
    container = yard.admin.containers.run(PYTORCH, ["echo", attack, MARKUP], server="sim-001")
    yard.admin.containers.wait_until_started(container)
    yard.admin.servers.rename("sim-001", MARKUP)
    wait_until(lambda: any(p.owner for gpu in yard.admin.servers.gpus(MARKUP) for p in gpu.processes))
    try:
        for command in (
            ["servers", "show", MARKUP],
            ["servers", "gpus", MARKUP],
            ["containers", "show", container.id],
            ["containers", "show", container.id, "--json"],
            ["containers", "logs", container.id],
            ["containers", "show", attack + MARKUP],
            ["log"],
        ):
            _, shown = yard.on_terminal(*command)
            assert MARKUP in shown, command
            assert not re.search("\x1b]|\x07|\x9b", shown), command
    finally:
        yard.admin.servers.rename(MARKUP, "sim-001")
    assert succeeds(yard.cli("containers", "logs", container.id)) == f"{attack} {MARKUP}\n"


def test_a_log_on_a_terminal_keeps_its_layout_and_loses_its_colours():
    assert harmless("\x1b[1;31ma\x1b[0m\tb\r\n10%\r20%\x1b[2K\n") == "a\tb\n10%\n20%\\x1b[2K\n"


def test_images_are_cleared_only_after_the_preview_is_confirmed(yard):
    clearable = yard.admin.servers.clear_images("sim-002").removed
    assert f"Would delete {clearable[0]}" in succeeds(yard.cli("servers", "clear-images", "sim-002", "--dry-run"))
    assert yard.on_terminal("servers", "clear-images", "sim-002", answers=[("[y/N]", "n")])[0] == 1
    assert yard.admin.servers.clear_images("sim-002").removed == clearable

    status, shown = yard.on_terminal("servers", "clear-images", "sim-002", answers=[("[y/N]", "y")])
    assert (status, shown.count("Would delete"), shown.count("Deleted")) == (0, len(clearable), len(clearable))
    assert yard.admin.servers.clear_images("sim-002").removed == ()


def test_a_server_is_added_renamed_and_deleted_once_offline(yard):
    token = re.search(r"gyj_[0-9a-f.]+", succeeds(yard.cli("servers", "add")))[0]
    sim = yard.spawn("sim", "--hub", yard.url, "--token", token, "--gpus", 0)
    (new,) = sim.wait_until(lambda: [server for server in yard.online() if not server.gpus])
    succeeds(yard.cli("servers", "rename", new.name, "spare"))
    assert "still online" in failure(yard.cli("servers", "delete", "spare", "--yes"))
    sim.stop()
    wait_until(lambda: len(yard.online()) == 2)
    assert succeeds(yard.cli("servers", "delete", "spare", "--yes")) == "spare is deleted.\n"


def test_a_user_is_added_with_a_password_that_works_and_then_changed(yard):
    password = succeeds(yard.cli("users", "add", "member1", "--full-name", "Member One")).split()[-1]
    assert yard.admin.tokens.create("member1", password)
    succeeds(yard.cli("users", "change", "member1", "--password-stdin", stdin=f"\ufeff{PASSWORD}\r\n"))
    assert yard.admin.tokens.create("member1", PASSWORD)
    succeeds(yard.cli("users", "change", "member1", "--role", "viewer", "--disable"))
    user = yard.admin.users.get("member1")
    assert (user.role, user.disabled, user.full_name) == ("viewer", True, "Member One")
    assert "Say what to change" in failure(yard.cli("users", "change", "member1"))
