import os
import subprocess
from datetime import timedelta

from gpuyard.hub.queue.preview import MOST_IN_A_MINUTE, Previews
from gpuyard.hub.store.base import now
from tests.hub.harness import ok, refused
from tests.lab import GPUYARD
from tests.queue.story import minutes_to, queue
from tests.tasks.story import began_ago, begin, once, submit


def preview(client, kind="task", **body):
    return ok(client.post("/queue/preview", params={"kind": kind}, json=body))


def test_the_first_look_at_a_waiting_task_says_why_and_when(hub):
    server = hub.server(gpus=1)
    begin(hub, server, submit(hub.admin, time_limit_s=3600))
    second, third, fourth = (submit(hub.admin, time_limit_s=limit_s) for limit_s in (1800, None, 60))
    later = submit(hub.admin, start_at=(now() + timedelta(hours=5)).isoformat())
    after = submit(hub.admin, after=[second["id"]])
    second, third, fourth = (ok(hub.admin.get(f"/tasks/{task['id']}")) for task in (second, third, fourth))

    assert second["reason_code"] == "no-free-gpus"
    assert [minutes_to(task["estimated_start"]) for task in (second, third, later)] == [60, 90, 300]
    assert fourth["no_estimate_reason"] == "The work that it waits for has no time limit."
    assert (fourth["estimated_start"], after["estimated_start"]) == (None, None)
    assert after["no_estimate_reason"]
    assert ok(hub.admin.post(f"/tasks/{later['id']}/cancel"))["estimated_start"] is None

    overview = ok(hub.admin.get("/overview"))
    assert (overview["waiting"][0]["id"], overview["waiting"][0]["reason"]) == (second["id"], second["reason"])
    assert [(each["tasks"], each["containers"]) for each in overview["holders"]] == [(1, 0)]
    metrics = hub.admin.get(f"{hub.url}/metrics").text
    assert 'gpuyard_tasks{state="queued"} 4' in metrics


def test_a_task_is_expected_to_last_as_long_as_the_last_of_its_name_also_after_a_restart(hub):
    server = hub.server(gpus=1)
    earlier = submit(hub.admin, name="train")
    began_ago(hub, order := begin(hub, server, earlier), timedelta(minutes=20))
    server.tell(order, "exited", exit_code=0)
    once(hub, earlier, "succeeded")
    begin(hub, server, submit(hub.admin, name="train"))
    assert minutes_to(hub.run(wait=True)["estimated_start"]) == 20
    hub.stop()
    hub.start()
    server.connect()
    hub.await_status(server, "online")
    assert minutes_to(queue(hub.admin)["timeline"][0]["gpus"][0]["spans"][0]["end"]) == 20


def test_a_preview_offers_what_starts_sooner_and_changes_nothing(hub):
    server = hub.server(gpus=4)
    begin(hub, server, submit(hub.admin, gpus=2, time_limit_s=7200))
    entries = len(hub.log())

    four = preview(hub.admin, gpus=4)
    assert (four["label"], four["starts_now"], four["possible"]) == ("4 GPUs", False, True)
    assert minutes_to(four["estimated_start"]) == 120
    assert [(each["label"], each["starts_now"], each["size"]["gpus"]) for each in four["sooner"]] == [
        ("2 GPUs", True, 2)
    ]
    assert preview(hub.admin, "container", image="busybox", wait=True)["starts_now"]
    too_big = preview(hub.admin, gpus=9, cpus=99)
    assert (too_big["possible"], too_big["nearest"]["label"]) == (False, "4 GPUs with 16 CPUs")
    assert (len(hub.log()), queue(hub.admin)["waiting_count"]) == (entries, 0)


def test_a_refusal_names_the_nearest_that_could_start(hub):
    hub.server(gpus=2)
    for path, fields, nearest in [
        ("/containers", {"gpus": 3, "wait": True}, "2 GPUs"),
        ("/tasks", {"gpus": 2, "servers": 3}, "2 GPUs on one server"),
        ("/tasks", {"gpu_models": ["H100"]}, "1 GPU (NVIDIA A100-SXM4-40GB)"),
    ]:
        answer = hub.admin.post(path, json={"image": "busybox", **fields})
        assert answer.status_code == 422
        assert answer.json()["detail"].endswith(f" The nearest that could start is {nearest}.")


def test_previews_are_limited_for_each_user(hub):
    member = hub.user("member1")
    preview(member)
    user_id, asked = ok(member.get("/me"))["user"]["id"], hub.inside.service(Previews).asked
    for _ in range(MOST_IN_A_MINUTE - 2):
        asked.count(user_id)
    preview(member)
    refused(member.post("/queue/preview", json={}), 429, "too-many-previews")
    assert preview(hub.admin)["reason_code"] == "no-servers"


def test_the_timeline_shows_who_holds_each_gpu_and_who_follows(hub):
    server, _, member = hub.server("gpu-01", gpus=1), hub.server("gpu-02", model="NVIDIA L4"), hub.user("member1")
    running = submit(hub.admin, server_id=server.id, time_limit_s=600)
    begin(hub, server, running)
    waiting = submit(member, server_id=server.id, time_limit_s=300)
    once(hub, waiting, "queued")

    seen = queue(member, server_limit=1)
    spans = seen["timeline"][0]["gpus"][0]["spans"]
    assert [(span["id"], span["mine"], span["forecast"], minutes_to(span["end"])) for span in spans] == [
        (running["id"], False, False, 10),
        (waiting["id"], True, True, 15),
    ]
    assert (len(seen["timeline"]), seen["server_count"]) == (1, 2)
    filtered = queue(member, server="l4", owner="Admin")
    assert ([each["name"] for each in filtered["timeline"]], filtered["waiting"]) == (["gpu-02"], [])


def test_the_command_shows_turns_quotas_and_the_timeline(hub):
    server = hub.server(gpus=1)
    begin(hub, server, submit(hub.admin, name="first", time_limit_s=600))
    once(hub, submit(hub.admin, name="second"), "queued")
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].removeprefix("Bearer ")}

    def rows(*words):
        done = subprocess.run([*GPUYARD, *words], env=os.environ | env, capture_output=True, text=True, check=True)
        return [line.split() for line in done.stdout.splitlines()]

    rows("projects", "add", "lab", "--quota-gpus", "2.5")
    assert rows("queue")[1][:6] == ["1", "second", "task", "admin", "1", "GPU"]
    assert rows("queue", "--quotas")[-1] == ["lab", "0", "2.5", "0"]
    assert [row[2:4] for row in rows("queue", "--timeline")[1:]] == [
        ["running", "admin/first"],
        ["forecast", "admin/second"],
    ]
    once(hub, submit(hub.admin, name="third"), "queued")
    assert [row[:2] for row in rows("queue", "--skip", "1")[1:]] == [["2", "third"]]
    begin(hub, hub.server("gpu-02", gpus=1), ok(hub.admin.get("/tasks", params={"name": "second"}))["items"][0])
    assert {row[0] for row in rows("queue", "--timeline", "--skip", "1")[1:]} == {"gpu-02"}
