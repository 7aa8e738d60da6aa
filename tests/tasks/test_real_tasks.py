"""Tasks on real engines."""

import json
import re
from types import SimpleNamespace

import pytest

from gpuyard.client import Client, Settings
from tests.hub.harness import ok, refused
from tests.lab import BUSYBOX, Namespace, link, run, wait_until
from tests.tasks import fair_day, wires
from tests.tasks.command import gpuyard
from tests.tasks.story import once, submit


@pytest.fixture(scope="module")
def second(real):
    return real.add_server("gpu-02")


@pytest.fixture(scope="module")
def wired(real, second):
    """Both servers on one cable, and behind the second a machine that is none of theirs."""
    servers = real.server, second
    one, other = (server.engine.namespace for server in servers)
    addresses = link(one, other)
    with Namespace() as stranger:
        _, stranger_address = link(other, stranger)
        # Both agents dial loopback. The first takes its only address, and the second that of its default route.
        other.ip("route", "add", "default", "via", addresses[0])
        stranger.ip(
            "route", "add", "default", "dev", stranger.ip("-o", "-4", "address", "show", "scope", "global").split()[1]
        )
        for server, address in zip(servers, addresses, strict=True):
            ok(real.hub.admin.post(f"/servers/{server.id}/checkup"))
            assert ok(real.hub.admin.get(f"/servers/{server.id}"))["task_address"] == address
        yield SimpleNamespace(
            servers=servers, addresses=addresses, stranger=stranger, stranger_address=stranger_address
        )


def traces_of_gangs(server):
    namespace = server.engine.namespace
    listings = namespace.ip("link"), run(*namespace.wrap(["iptables-save"])), server.engine.docker("network", "ls")
    return re.findall(r"\bg[tv][0-9a-f]{13}\b", "\n".join(listings))


def members_of(real, wired, task):
    """The id of each server's container."""
    runs = {each["server_id"]: each["id"] for each in ok(real.hub.admin.get(f"/tasks/{task['id']}"))["runs"]}
    return [
        server.engine.docker("ps", "--all", "--quiet", "--filter", f"label=gpuyard.workload={runs[server.id]}")
        for server in wired.servers
    ]


def test_members_reach_each_other_and_the_internet_and_nobody_else_reaches_them(real, wired):
    admin, (first, second) = real.hub.admin, wired.servers
    meet = """
        if [ $PET_NODE_RANK = 0 ]; then nc -l -p $PET_MASTER_PORT -e echo hello from $(hostname)
        else until nc $PET_MASTER_ADDR $PET_MASTER_PORT >/tmp/heard; do sleep .1; done; fi
        touch /tmp/met; trap exit TERM; while [ ! -e /tmp/fail ]; do sleep .1; done; exit 7"""
    task = submit(admin, image=BUSYBOX, command=["sh", "-c", meet], servers=2, home=False)
    neighbour = real.running(home=False, server_id=first.id)
    ranks = {each["server_id"]: each["rank"] for each in once(real.hub, task, "running")["runs"]}
    ids = members_of(real, wired, task)

    def sh(place, script):
        return wired.servers[place].engine.docker("exec", ids[place], "sh", "-c", script)

    follower = ranks[second.id]
    assert sh(follower, "until [ -e /tmp/met ]; do sleep .1; done; cat /tmp/heard") == "hello from member-0"
    inner = [sh(place, "hostname -i") for place in (0, 1)]
    assert f"{inner[1]}\tmember-{ranks[second.id]}" in sh(0, "cat /etc/hosts")
    assert sh(0, "cat /sys/class/net/$NCCL_SOCKET_IFNAME/mtu") == "1450"
    one, other = (wires.container(server.engine, id_) for server, id_ in zip(wired.servers, ids, strict=True))
    hosts = [server.engine.namespace for server in wired.servers]
    assert wires.connects(one, other, inner[1])
    assert wires.connects(other, one, inner[0])
    assert wires.carries_datagram(one, other, inner[1], 9000)
    assert wires.connects(other, wired.stranger.call, wired.stranger_address)
    for gateway in (sh(place, "ip route | awk '/default/ {print $3}'") for place in (0, 1)):
        assert not any(wires.connects(one, host.call, gateway) for host in hosts)
    assert not wires.connects(one, hosts[0].call, wired.addresses[0])

    own = first.engine.docker("ps", "--quiet", "--filter", f"label=gpuyard.workload={neighbour['id']}")
    foreign = first.engine.docker("run", "--detach", "--rm", "--init", BUSYBOX, "sleep", "600")
    beside = [wires.container(first.engine, own), wires.container(first.engine, foreign), wires.ordinary_user(hosts[0])]
    assert not any(wires.connects(outsider, one, inner[0]) for outsider in beside)
    assert not wires.connects(wired.stranger.call, other, inner[1])
    [tunnel] = json.loads(hosts[1].ip("-details", "-json", "link", "show", "type", "vxlan"))
    port, vni = (tunnel["linkinfo"]["info_data"][name] for name in ("port", "id"))
    for number, sender in enumerate([*beside, wired.stranger.call, one, hosts[0].call]):
        wires.send_frame(sender, wired.addresses[1], port, vni, f"02:00:00:00:ee:0{number}")
    learned = wait_until(lambda: re.findall(r"02:00:00:00:ee:0(\d)", run(*hosts[1].wrap(["bridge", "fdb"]))))
    assert set(learned) == {"5"}, "only root on a member's server gets a frame in"

    first.engine.docker("kill", foreign)
    ok(admin.delete(f"/containers/{neighbour['id']}"))
    second.agent.kill()
    sh(1, "touch /tmp/fail")
    real.restart_agent(second)
    assert once(real.hub, task, "failed")["exit_code"] == 7
    assert traces_of_gangs(first) == traces_of_gangs(second) == []


def test_behind_a_firewall_no_member_starts_and_the_reason_names_the_port(real, wired):
    namespace, rule = wired.servers[1].engine.namespace, ["PREROUTING", "-t", "raw", "-p", "udp", "-j", "DROP"]
    run(*namespace.wrap(["iptables", "-A", *rule]))
    try:
        task = submit(real.hub.admin, image=BUSYBOX, command=["true"], servers=2, home=False)
        failed = once(real.hub, task, "failed")
    finally:
        run(*namespace.wrap(["iptables", "-D", *rule]))
    assert re.search(r"gets no answer from gpu-0\d .* on UDP port 8\d{3}", failed["reason"])
    assert [each["started_at"] for each in failed["runs"]] == [None, None]
    assert [traces_of_gangs(server) for server in wired.servers] == [[], []]


def test_a_sweep_single_tasks_and_a_two_server_task_all_finish_in_a_fair_order_once_each_with_their_logs(real, wired):
    day = fair_day.play(real, wired.servers, runs=12)
    tasks = [*day.sweep, *day.singles, day.gang]
    assert {(task["state"], task["attempt"]) for task in tasks} == {("succeeded", 1)}
    assert [day.starts[run["id"]] for task in tasks for run in task["runs"]] == [1] * 16
    assert {run["server_name"] for run in day.gang["runs"]} == {"gpu-01", "gpu-02"}

    placed = [entry["target_id"] for entry in reversed(real.hub.log("task.starting"))]

    def turn(task):
        """Not its start, which an owner's first network on a server holds up."""
        return placed.index(task["id"])

    later_runs = sorted(map(turn, day.sweep[fair_day.GPUS :]))
    assert turn(day.gang) < later_runs[0]
    assert max(map(turn, day.singles)) < later_runs[fair_day.GPUS]

    def log(task, rank=0):
        return gpuyard(real.hub, f"tasks logs {task['id']} --rank {rank}").stdout

    assert [log(task) for task in day.sweep] == [f"run {n}\n" for n in range(1, 13)]
    assert [log(task) for task in day.singles] == ["single 0\n", "single 1\n"]
    assert [log(day.gang, rank) for rank in (0, 1)] == ["served\n", "hello\n"]


def test_submit_sends_the_folder_follows_every_attempt_and_exits_with_the_tasks_code(real, tmp_path, monkeypatch):
    (tmp_path / "train.sh").write_text("echo training; echo 0.93 > outputs/best\u3000score; exit 3")
    monkeypatch.chdir(tmp_path)
    done = gpuyard(real.hub, f"submit --image {BUSYBOX} --name flaky --gpus 0 --retries 1 --follow -- sh train.sh", 3)
    assert done.stdout == "training\ntraining\n"
    assert f"Sent {tmp_path}: 1 file" in done.stderr
    assert gpuyard(real.hub, "tasks logs flaky --attempt 1 --grep TRAIN").stdout == "1:training\n"
    gpuyard(real.hub, "tasks outputs flaky results")
    assert (tmp_path / "results/best\u3000score").read_text() == "0.93\n"


def test_a_task_is_stopped_at_its_time_limit_and_fails_with_its_log_kept(real):
    command = ["sh", "-c", "echo began; exec sleep 600"]
    task = submit(real.hub.admin, image=BUSYBOX, gpus=0, command=command, time_limit_s=1)
    assert once(real.hub, task, "failed")["reason"] == "It was stopped at its time limit of 0:00:01."
    assert real.hub.admin.get(f"/tasks/{task['id']}/logs").text == "began\n"


TRAIN = """#!/bin/sh
pass() { until [ -e /code/$1 ]; do sleep 0.05; done; }
seq 1 1000; pass first
seq 1001 2000; touch /code/printed; pass second
head -c 40000 /dev/zero | tr '\\0' x; echo; printf 'grüße, with no line end'
mkdir outputs/figures; echo "$PWD $(cat data.txt)" > outputs/figures/loss.txt; echo more >> data.txt || exit 9
ln -s /etc/passwd $GPUYARD_OUTPUT/link; mkfifo $GPUYARD_OUTPUT/pipe
exit 3
"""


def signed_in(real, client):
    return Client.from_settings(Settings(url=real.hub.url, token=real.env(client)["GPUYARD_TOKEN"]))


def test_code_log_and_outputs_come_whole_through_restarts_of_the_agent_and_the_hub(real, tmp_path):
    hub, server, owner = real.hub, real.server, real.hub.user("results1")
    (folder := tmp_path / "project").mkdir()
    (folder / "train.sh").write_text(TRAIN)
    (folder / "train.sh").chmod(0o755)
    (folder / "data.txt").write_text("as submitted")
    with signed_in(real, owner) as client:
        code = client.code.send(folder)
        (folder / "data.txt").write_text("edited")
        request = {"image": BUSYBOX, "command": ["./train.sh"], "gpus": 0, "code_id": code.id, "server_id": server.id}
        refused(hub.admin.post("/tasks", json=request), 422, "no-such-code")
        task = submit(owner, **request)
        wait_until(lambda: client.tasks.read_log(task["id"], tail=1).text == "1000\n")
        early, (script,) = client.tasks.read_log(task["id"]), server.data.glob("runs/*/code/train.sh")
        copy = script.parent

        server.agent.kill()
        (copy / "first").touch()
        wait_until((copy / "printed").exists)
        real.restart_agent(server)
        wait_until(lambda: client.tasks.read_log(task["id"], tail=1).text == "2000\n")
        with real.hub_away():
            (copy / "second").touch()
            wait_until((copy.parent / "outputs/pipe").exists)

        assert once(hub, task, "failed")["exit_code"] == 3
        whole = "".join(f"{n}\n" for n in range(1, 2001)) + "x" * 40000 + "\ngrüße, with no line end"
        assert owner.get(f"/tasks/{task['id']}/logs").text == whole
        rest = client.tasks.read_log(task["id"], after=early.cursor)
        assert (early.complete, rest.complete, early.text + rest.text) == (False, True, whole)
        assert [match.line for match in client.tasks.search(task["id"], "GRÜ").matches] == [2002]
        assert client.tasks.download(task["id"], tmp_path / "out") == [tmp_path / "out/figures/loss.txt"]
        assert (tmp_path / "out/figures/loss.txt").read_text() == "/code as submitted\n"
        assert "and 1 more, as only plain files" in client.tasks.outputs(task["id"]).problem
        wait_until(lambda: not copy.parent.exists(), "the run to be removed")
    for path in ("logs", "logs/search?text=1", "outputs"):
        refused(hub.user(f"other{len(path)}").get(f"/tasks/{task['id']}/{path}"), 404, "no-such-task")


def test_what_is_over_a_limit_is_named_and_can_be_fetched_once_the_limit_is_raised(real, tmp_path):
    hub = real.hub
    script = "printf '%0200d\\n' $(seq 1 10000); cd $GPUYARD_OUTPUT; echo {n} > n.txt; "
    script += "head -c 3000000 /dev/zero > model.pt"
    before = ok(hub.admin.get("/settings/task-files"))
    ok(hub.admin.patch("/settings/task-files", json={"log_mb": 1, "outputs_gb": 0.001}))
    sweep = submit(
        hub.admin, "/sweeps", name="s", image=BUSYBOX, command=["sh", "-c", script], gpus=0, grid={"n": [-7]}
    )
    (task,) = ok(hub.admin.get("/tasks", params={"sweep_id": sweep["id"]}))["items"]
    with signed_in(real, hub.admin) as client:
        list(client.tasks.follow_logs(task["id"]))
        log = client.tasks.read_log(task["id"])
        assert log.text.startswith(f"{1:0200}\n{2:0200}\n")
        assert log.text.endswith(f"{9999:0200}\n{10000:0200}\n")
        assert len(log.text) <= 10**6
        assert len(log.text) + log.left_out_bytes == 201 * 10000
        client.sweeps.wait(sweep["id"])
        saved = client.sweeps.download(sweep["id"], tmp_path)
        assert saved == [tmp_path / "s.csv", tmp_path / "s-1/n.txt"]
        assert saved[0].read_text().split() == ["task,state,n", "s-1,succeeded,-7"]
        assert client.sweeps.download("s", tmp_path) == saved
        client.tasks.download("s-1", tmp_path / "s-1")
        assert client.sweeps.download("s", tmp_path) == saved
        client.sweeps.cancel(
            submit(hub.admin, "/sweeps", name="s", start_at="2099-01-01T00:00Z", grid={"n": [8]})["id"]
        )
        assert "give another folder" in gpuyard(hub, f"sweeps outputs s {tmp_path}", 1).stderr
        assert "another task named s-1" in gpuyard(hub, f"tasks outputs s-1 {tmp_path}/s-1", 1).stderr
        assert [path.read_text().split()[-1] for path in saved] == ["s-1,succeeded,-7", "-7"]
        assert "model.pt, as the limit is 0.001 GB" in client.tasks.outputs(task["id"]).problem

        ok(hub.admin.patch("/settings/task-files", json=before))
        client.tasks.fetch_again(task["id"])
        totals = set()
        (model,) = client.tasks.download(task["id"], tmp_path, path="model.pt", on_progress=lambda _, n: totals.add(n))
        assert (model.read_bytes(), totals) == (bytes(3_000_000), {3_000_000})
        assert client.tasks.outputs(task["id"]).problem is None
        client.tasks.delete_outputs(task["id"])
        assert client.tasks.outputs(task["id"]).state == "deleted"
        assert not (hub.data / "results" / once(hub, task, "succeeded")["runs"][0]["id"] / "outputs").exists()


def test_a_sweep_without_outputs_says_why(real, tmp_path, monkeypatch, cleanup):
    hub = real.hub
    cleanup.callback(hub.admin.patch, "/settings/task-files", json=ok(hub.admin.get("/settings/task-files")))
    ok(hub.admin.patch("/settings/task-files", json={"outputs_gb": 0.001}))
    monkeypatch.setattr("gpuyard.cli.tasks.sweeps._MOST_ASKED", 1)

    def remarks(name, script, values):
        sweep = submit(
            hub.admin, "/sweeps", name=name, image=BUSYBOX, command=["sh", "-c", script], gpus=0, grid=values
        )
        with signed_in(real, hub.admin) as client:
            client.sweeps.wait(sweep["id"])
        return gpuyard(hub, f"sweeps outputs {name} {tmp_path / name}").stderr

    large = remarks("large", "head -c 3000000 /dev/zero > $GPUYARD_OUTPUT/{n}.pt", {"n": [1, 2]})
    assert re.fullmatch(r"large-(\d): Left out: \1.pt, .*\nIn all, 2 ended tasks gave no outputs.\n", large)
    assert remarks("none", "true {n}", {"n": [1]}).startswith("No task has left any. Outputs are what")
