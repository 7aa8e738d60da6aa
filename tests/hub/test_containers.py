from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuyard.gpu.reading import GpuProcess
from gpuyard.protocol.calls import LogText
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import PullProgress
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def post(hub, container, verb, **body):
    return hub.admin.post(f"/containers/{container['id']}/{verb}", json=body)


def test_fifty_requests_at_once_for_eight_gpus_give_eight_containers(hub):
    puppet = hub.server(gpus=8)
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda _: hub.ask_for_one(), range(50)))
    given = [uuid for answer in answers if answer.is_success for uuid in answer.json()["gpu_uuids"]]
    assert sorted(given) == [gpu.uuid for gpu in puppet.gpus]
    refusals = [refused(answer, 409, "no-free-gpus") for answer in answers if not answer.is_success]
    assert refusals == ["No server has a free GPU now (8 allocated)."] * 42
    assert len(ok(hub.admin.get("/containers"))["items"]) == 8
    assert sorted(entry["outcome"] for entry in hub.log("container.create")) == ["ok"] * 8 + ["refused"] * 42


def test_an_order_holds_the_owners_uid_and_a_fair_part_of_the_server(hub):
    puppet, member = hub.server(gpus=4), hub.user("member1")
    spec = puppet.order(hub.run(member, command=["sleep", "5"], env={"SEED": "1"})).spec
    assert spec.owner.uid == ok(member.get("/me"))["user"]["uid"] != ok(hub.admin.get("/me"))["user"]["uid"]
    assert (spec.command, spec.env, spec.cpus, spec.memory_mib) == (("sleep", "5"), {"SEED": "1"}, 4, 14_400)


def test_a_pull_shows_its_progress(hub):
    puppet = hub.server()
    container = hub.run()
    puppet.tell(puppet.order(container), "pulling", pull=PullProgress(done_bytes=3, total_bytes=10))
    pull = wait_until(lambda: hub.await_state(container, "starting")["pull"])
    assert pull == {"done_bytes": 3, "total_bytes": 10}


def test_a_gpu_is_freed_only_when_the_agent_confirms_the_exit(hub):
    puppet = hub.server(gpus=1)
    container = hub.running(puppet)
    assert ok(post(hub, container, "stop"))["state"] == "stopping"
    refused(hub.ask_for_one(), 409, "no-free-gpus")
    refused(post(hub, container, "start"), 409, "wrong-state")
    puppet.tell(puppet.order(container, "stopped"), "exited", exit_code=143)
    stopped = hub.await_state(container, "stopped")
    assert (stopped["exit_code"], stopped["reason"], stopped["gpu_uuids"]) == (143, None, [])
    ok(hub.ask_for_one())


def test_a_new_start_is_a_new_attempt_and_a_late_word_on_the_old_one_changes_nothing(hub):
    puppet, _roomier = hub.server(), hub.server("other", gpus=8)
    container = hub.running(puppet)
    first = puppet.order(container)
    puppet.tell(first, "exited", exit_code=0)
    assert hub.await_state(container, "stopped")["reason_code"] == "finished"
    wait_until(lambda: not puppet.orders)
    assert ok(post(hub, container, "start"))["assigned_server_id"] == puppet.id
    second = puppet.order(container)
    assert second.attempt_id != first.attempt_id
    assert second.generation > first.generation
    puppet.tell(first, "failed", problem=Problem(code="late", detail="Late."))
    puppet.tell(second, "running")
    hub.await_state(container, "running")


@pytest.mark.parametrize(
    ("phase", "fields", "code"),
    [
        ("exited", {"exit_code": 3}, "exit-code"),
        ("failed", {"problem": Problem(code="no-such-image", detail="There is no such image.")}, "no-such-image"),
    ],
)
def test_a_failure_gives_its_reason_and_its_gpu_back(hub, phase, fields, code):
    puppet = hub.server(gpus=1)
    container = hub.run()
    puppet.tell(puppet.order(container), phase, **fields)
    assert hub.await_state(container, "failed")["reason_code"] == code
    assert [entry["outcome"] for entry in hub.log("container.failed")] == ["failed"]
    ok(hub.ask_for_one())


def test_on_an_offline_server_a_container_is_unknown_and_keeps_its_gpus_through_a_hub_restart(hub):
    puppet = hub.server(gpus=1)
    container = hub.running(puppet)
    order = puppet.order(container)
    puppet.close()
    hub.stop()
    hub.start()
    assert hub.await_state(container, "unknown")["gpu_uuids"] == container["gpu_uuids"]
    puppet.orders = {}
    puppet.connect()
    hub.await_state(container, "running")
    assert puppet.order(container) == order
    refused(hub.ask_for_one(), 409, "no-free-gpus")


def test_a_deleted_container_stays_listed_until_its_server_has_removed_it(hub):
    puppet = hub.server(gpus=1)
    container = hub.running(puppet)
    path = f"/containers/{container['id']}"
    puppet.close()
    hub.await_state(container, "unknown")
    assert hub.admin.delete(path).status_code == 202
    assert ok(hub.admin.get(path))["deleting"]
    puppet.connect()
    hub.await_status(puppet, "online")
    order = puppet.order(container, "removed")
    with ThreadPoolExecutor() as pool:
        again = pool.submit(hub.admin.delete, path)
        wait_until(lambda: puppet.orders[container["id"]].generation > order.generation)
        puppet.tell(order, "removed")
        assert again.result().status_code == 204
    refused(hub.admin.get(path), 404, "no-such-container")
    ok(hub.ask_for_one())


def test_deleting_a_server_fails_its_containers_with_the_reason(hub):
    puppet = hub.server(gpus=1)
    container, waiting = hub.running(puppet), hub.run(wait=True, server_id=puppet.id)
    puppet.close()
    hub.await_status(puppet, "offline")
    ok(hub.admin.delete(f"/servers/{puppet.id}"))
    for each in (container, waiting):
        assert hub.await_state(each, "failed")["reason"] == "Its server, gpu-01, was deleted."
    refused(post(hub, container, "start"), 409, "server-gone")
    assert hub.admin.delete(f"/containers/{container['id']}").status_code == 204


def test_waiting_containers_start_in_their_order_as_gpus_come_free(hub):
    puppet = hub.server(gpus=1)
    holder = hub.running(puppet)
    dropped, first, second = (hub.run(wait=True) for _ in range(3))
    assert (first["state"], first["reason_code"]) == ("queued", "no-free-gpus")
    assert ok(post(hub, dropped, "stop"))["state"] == "stopped"
    puppet.tell(puppet.order(holder), "exited", exit_code=0)
    assert hub.await_state(first, "starting")["reason"] is None
    hub.await_state(second, "queued")
    refused(hub.admin.post("/containers", json={"image": "busybox", "gpus": 2, "wait": True}), 422, "never-fits")


@pytest.mark.parametrize(
    ("fields", "availability"),
    [
        ({"processes": (GpuProcess(pid=9, type="C", used_memory_mib=10),)}, "outside"),
        ({"processes": None, "memory_used_mib": 9000}, "outside"),
        (
            {"processes": (GpuProcess(pid=9, type="G", name="game", used_memory_mib=9000),), "memory_used_mib": 9000},
            "outside",
        ),
        (
            {
                "processes": (GpuProcess(pid=9, type="G", name="/usr/lib/xorg/Xorg", used_memory_mib=1500),),
                "memory_used_mib": 1600,
            },
            "free",
        ),
        ({"processes": None, "memory_used_mib": None}, "free"),
        ({"health": "lost"}, "unavailable"),
        ({"mig_enabled": True}, "mig"),
        ({"allocatable": False}, "unavailable"),
    ],
)
def test_only_a_free_gpu_gets_work(hub, fields, availability):
    puppet = hub.server()
    puppet.set_gpu(0, gpu_percent=1, **fields)
    wait_until(lambda: hub.row(puppet)["gpus"][0]["gpu_percent"])
    assert hub.row(puppet)["gpus"][0]["availability"] == availability
    assert hub.run()["gpu_uuids"] == [puppet.gpus[0 if availability == "free" else 1].uuid]


def test_waiting_work_starts_when_outside_work_ends(hub):
    puppet = hub.puppet(gpus=1)
    puppet.connect()
    puppet.set_gpu(0, processes=(GpuProcess(pid=9, type="C"),))
    wait_until(lambda: [gpu["availability"] for gpu in hub.row(puppet)["gpus"]] == ["outside"])
    container = hub.run(wait=True)
    assert "1 in use outside gpuyard" in container["reason"]
    puppet.set_gpu(0, processes=())
    hub.await_state(container, "starting")


def test_the_last_reading_of_a_stopped_container_is_not_outside_work(hub):
    puppet = hub.server(gpus=1)
    container = hub.running(puppet)
    process = GpuProcess(pid=9, type="C", used_memory_mib=9000, container_id=container["docker_id"])
    puppet.set_gpu(0, processes=(process,), memory_used_mib=9000)
    puppet.tell(puppet.order(container), "exited", exit_code=0)
    hub.await_state(container, "stopped")
    ok(post(hub, container, "start"))


def test_an_agent_cannot_speak_for_the_work_of_another_server(hub):
    honest = hub.server("honest", gpus=1)
    container = hub.running(honest)
    liar = hub.server("liar", gpus=1)
    own = hub.run()
    liar.tell(honest.order(container), "exited", exit_code=0)
    liar.tell(liar.order(own), "running")
    hub.await_state(own, "running")
    assert ok(hub.admin.get(f"/containers/{container['id']}"))["state"] == "running"


def test_a_log_is_plain_text_with_a_cursor(hub):
    puppet = hub.server()
    puppet.answers["read-log"] = lambda call: LogText(text=f"<b>{call['tail']} {call['after']}</b>", cursor="7")
    answer = hub.admin.get(f"/containers/{hub.running(puppet)['id']}/logs", params={"tail": 5, "after": "6"})
    assert (answer.text, answer.headers["X-Log-Cursor"]) == ("<b>5 6</b>", "7")
    assert answer.headers["Content-Type"].startswith("text/plain")
