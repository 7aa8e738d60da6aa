"""Tasks on real engines."""

import signal

from gpuyard.client import Client, Settings
from tests.hub.harness import ok, refused
from tests.lab import BUSYBOX, Process, wait_until
from tests.tasks.story import once, submit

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
        wait_until(lambda: client.results.log(task["id"], tail=1).text == "1000\n")
        early, (copy,) = client.results.log(task["id"]), server.data.glob("runs/*/code")

        server.agent.signal(signal.SIGKILL)
        server.agent.wait()
        (copy / "first").touch()
        wait_until((copy / "printed").exists)
        again = Process(server.agent.argv, tmp_path / "agent.log", env=server.driver.env)
        server.agent = real._stack.enter_context(again)
        wait_until(lambda: client.results.log(task["id"], tail=1).text == "2000\n")
        hub.stop()
        (copy / "second").touch()
        wait_until((copy.parent / "outputs/pipe").exists)
        hub.start()

        assert once(hub, task, "failed")["exit_code"] == 3
        whole = "".join(f"{n}\n" for n in range(1, 2001)) + "x" * 40000 + "\ngrüße, with no line end"
        assert owner.get(f"/tasks/{task['id']}/logs").text == whole
        rest = client.results.log(task["id"], after=early.cursor)
        assert (early.complete, rest.complete, early.text + rest.text) == (False, True, whole)
        assert [match.line for match in client.results.search(task["id"], "GRÜ").matches] == [2002]
        assert client.results.download(task["id"], tmp_path / "out") == [tmp_path / "out/figures/loss.txt"]
        assert (tmp_path / "out/figures/loss.txt").read_text() == "/code as submitted\n"
        assert "and 1 more, as only plain files" in client.results.outputs(task["id"]).problem
        wait_until(lambda: not copy.parent.exists(), "the run to be removed")
    for path in ("logs", "logs/search?text=1", "outputs"):
        refused(hub.user(f"other{len(path)}").get(f"/tasks/{task['id']}/{path}"), 404, "no-such-task")


def test_what_is_over_a_limit_is_named_and_can_be_fetched_once_the_limit_is_raised(real, tmp_path):
    hub = real.hub
    script = "printf '%0200d\\n' $(seq 1 10000); cd $GPUYARD_OUTPUT; echo {n} > n.txt; "
    script += "head -c 3000000 /dev/zero > model.pt"
    before = ok(hub.admin.get("/settings/task-files"))
    ok(hub.admin.patch("/settings/task-files", json={"log_mb": 1, "outputs_gb": 0.001}))
    sweep = submit(hub.admin, "/sweeps", name="s", image=BUSYBOX, command=["sh", "-c", script], gpus=0, grid={"n": [7]})
    (task,) = ok(hub.admin.get("/tasks", params={"sweep_id": sweep["id"]}))["items"]
    with signed_in(real, hub.admin) as client:
        assert list(client.results.follow(task["id"]))[-1].complete
        log = client.results.log(task["id"])
        assert log.text.startswith(f"{1:0200}\n{2:0200}\n")
        assert log.text.endswith(f"{9999:0200}\n{10000:0200}\n")
        assert len(log.text) <= 10**6
        assert len(log.text) + log.left_out_bytes == 201 * 10000
        assert client.results.download_sweep(sweep["id"], tmp_path) == [tmp_path / "s-1/n.txt"]
        assert "model.pt, as the limit is 0.001 GB" in client.results.outputs(task["id"]).problem

        ok(hub.admin.patch("/settings/task-files", json=before))
        client.results.fetch_again(task["id"])
        assert client.results.download(task["id"], tmp_path, path="model.pt")[0].read_bytes() == bytes(3_000_000)
        assert client.results.outputs(task["id"]).problem is None
        client.results.delete_outputs(task["id"])
        assert client.results.outputs(task["id"]).state == "deleted"
        assert not (hub.data / "results" / once(hub, task, "succeeded")["runs"][0]["id"] / "outputs").exists()
