"""Operations through a scripted agent: running work, draining, cancelling and a restarted hub."""

import socket
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from gpuyard.gpu.reading import GpuProcess
from gpuyard.protocol.facts import ContainerFacts, Problem
from gpuyard.protocol.health import Finding
from gpuyard.protocol.link import Checkup
from tests.classes.school import USE, Room, lesson
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.power.desk import ask, current, machine, power, reaches, rewrite
from tests.tasks.story import begin, once, placed, submit

SHUT_DOWN = {"type": "shut-down", "reboot": False}


def start_outside_work(hub, server):
    process = GpuProcess(pid=4242, name="/usr/bin/python3", type="C", used_memory_mib=5000, user="student-01")
    server.set_gpu(1, processes=(process,), memory_used_mib=5000)
    wait_until(lambda: hub.row(server)["gpus"][1]["availability"] == "outside")


def preview(hub, server, action):
    return ok(hub.admin.post("/power-operations/preview", json={"action": action, "server_ids": [server.id]}))["items"][
        0
    ]


def test_a_server_that_its_agent_shut_down_is_off_on_purpose_until_it_is_back(hub):
    server = machine(hub, allows_power=True)
    operation = reaches(hub, ok(ask(hub, server, "off")), "settling")
    assert server.calls == [SHUT_DOWN]
    server.halt()
    reaches(hub, operation, "succeeded")
    hub.stop()
    hub.start()
    power(hub, server, state="off", down_on_purpose=True, possible=[])
    server.boot()
    power(hub, server, state="on", down_on_purpose=False, closed=None, possible=["off", "reboot"])
    server.halt()
    power(hub, server, state=None, down_on_purpose=False)


def test_a_reboot_is_not_settled_by_an_agent_that_only_reconnects(hub):
    server = machine(hub, allows_power=True)
    operation = reaches(hub, ok(ask(hub, server, "reboot")), "settling")
    server.halt()
    server.host = replace(server.host, booted_at=server.host.booted_at + timedelta(seconds=1))  # a corrected clock
    server.reconnect()
    rewrite(hub, operation, deadline_at=datetime.now(UTC))
    assert reaches(hub, operation, "failed")["reason_code"] == "power-timeout"


def test_a_shutdown_command_that_fails_on_the_server_fails_the_operation_with_its_words(hub):
    server = machine(hub, allows_power=True)
    operation = reaches(hub, ok(ask(hub, server, "off")), "settling")
    words = "The server could not shut down: a user holds it up."
    server.send(Checkup(findings=(Finding(check="power", code="power-failed", verdict="warning", detail=words),)))
    assert reaches(hub, operation, "failed")["detail"] == words
    power(hub, server, state="on", closed=None)


def test_a_server_with_no_method_is_refused_with_the_cure(hub):
    server = machine(hub)
    assert "--allow-power" in refused(ask(hub, server, "off", force=True), 409, "no-power-method")
    assert "BMC or Wake-on-LAN" in refused(ask(hub, server, "on"), 409, "no-power-method")
    assert preview(hub, server, "reboot")["refusal"]["code"] == "no-power-method"
    assert server.calls == []


@pytest.mark.parametrize("consent", ["force", "stop_work"])
def test_running_work_is_named_and_stopped_only_with_consent(hub, consent):
    server = machine(hub, allows_power=True)
    hub.run(hub.user("member1"), name="train")
    start_outside_work(hub, server)
    sentence = refused(ask(hub, server, "off"), 409, "server-has-work")
    assert "train of member1, python3 (4242) of student-01" in sentence
    reaches(hub, ok(ask(hub, server, "off", **{consent: True})), "settling")
    assert server.calls == [SHUT_DOWN]
    assert "This stops train of member1" in hub.log("server.power")[0]["detail"]


@pytest.mark.parametrize(("action", "deed"), [("reboot", "rebooted"), ("off", "powered off")])
def test_owners_read_that_an_admin_ended_their_work_and_only_of_that_work(hub, action, deed):
    server = machine(hub, allows_power=True)
    killed, polite, misleading = (hub.running(server, gpus=0) for _ in range(3))
    task, retried = submit(hub.admin), submit(hub.admin, retries=1)
    runs = [begin(hub, server, each) for each in (task, retried)]
    operation = reaches(hub, ok(ask(hub, server, action, stop_work=True)), "settling")
    server.halt()
    if action == "off":
        reaches(hub, operation, "succeeded")
    for order in (server.order(killed), *runs):
        server.tell(order, "exited", exit_code=143)
    server.tell(server.order(polite), "exited", exit_code=0)
    server.tell(server.order(misleading), "exited", exit_code=143, problem=Problem(code="old", detail="From its log."))
    server.boot()
    ended = [hub.await_state(killed, "failed"), hub.await_state(polite, "stopped")]
    ended += [hub.await_state(misleading, "failed"), once(hub, task, "failed")]
    why = f"It ended because an admin {deed} gpu-01."
    assert {(each["reason_code"], each["reason"]) for each in ended} == {("server-switched", why)}
    assert [entry["detail"] for entry in hub.log("task.requeued")] == [why]

    reaches(hub, operation, "succeeded")
    power(hub, server, closed=None)
    later = hub.running(server, gpus=0)
    server.tell(server.order(later), "exited", exit_code=143)
    assert hub.await_state(later, "failed")["reason_code"] == "exit-code"


def test_a_task_on_two_servers_blames_the_reboot_and_not_the_member_that_crashed_first(hub):
    rebooted, other = servers = machine(hub, allows_power=True), machine(hub, "gpu-02")
    task = submit(hub.admin, servers=2)
    cut, crashed = placed(hub, servers, task)
    rebooted.tell(cut, "running")
    other.tell(crashed, "running")
    once(hub, task, "running")
    reaches(hub, ok(ask(hub, rebooted, "reboot", stop_work=True)), "settling")
    rebooted.halt()
    other.tell(crashed, "exited", exit_code=1)
    wait_until(lambda: "failed" in [run["state"] for run in ok(hub.admin.get(f"/tasks/{task['id']}"))["runs"]])
    rebooted.tell(cut, "exited", exit_code=143)
    rebooted.boot()
    assert once(hub, task, "failed")["reason"].endswith("It ended because an admin rebooted gpu-01.")


def test_a_notebook_that_ended_in_good_order_for_a_reboot_is_started_again_in_its_lesson(hub):
    server = machine(hub, allows_power=True)
    server.answers["read-load"] = lambda _: USE
    room = Room.set_up(hub, ["s1"], 2, lesson(timedelta(minutes=5)))
    [first] = wait_until(lambda: list(server.orders.values()), "the notebook's order")
    server.tell(first, "running")
    room.await_states("running")
    operation = reaches(hub, ok(ask(hub, server, "reboot", stop_work=True)), "settling")
    server.halt()
    server.tell(first, "exited", exit_code=0)
    server.boot()
    reaches(hub, operation, "succeeded")
    assert hub.await_state({"id": first.workload_id}, "stopped")["reason_code"] == "server-switched"
    room.tick(timedelta())
    room.tick(timedelta(minutes=5))
    wait_until(lambda: {each.attempt_id for each in server.orders.values()} - {first.attempt_id}, "another start")


def test_the_preview_names_outside_work_and_warns_where_nothing_could_switch_it_on(hub):
    server = machine(hub, allows_power=True)
    exporter = ContainerFacts(id="c1", name="exporter", image="exporter", image_id="sha256:1", running=True)
    server.set_inventory(containers=(exporter,))
    start_outside_work(hub, server)
    shown = preview(hub, server, "off")
    assert shown["work"] == [{"name": "python3 (4242)", "owner": "student-01", "outside": True}]
    assert (shown["method"], shown["other_containers"]) == ("agent", ["exporter"])
    assert (shown["no_way_back"], shown["runs_the_hub"]) == (True, False)
    assert not preview(hub, server, "reboot")["no_way_back"]
    server.set_gpu(1, processes=None)
    wait_until(lambda: preview(hub, server, "off")["work"][0]["name"] == "unlisted work on GPU 2")
    assert (server.calls, hub.log("server.power")) == ([], [])


def test_the_preview_warns_of_the_hubs_own_machine(hub):
    server = hub.puppet()
    server.host = replace(server.host, hostname=socket.gethostname(), machine_id=None)
    server.join(ok(hub.admin.post("/join-tokens"))["token"])
    server.connect()
    hub.await_status(server, "online")
    assert preview(hub, server, "off")["runs_the_hub"]


def test_a_draining_server_takes_no_new_work_and_goes_down_after_its_last_even_across_a_restart(hub):
    server = machine(hub, allows_power=True)
    container = hub.run(name="train")
    server.tell(server.order(container), "running")
    start_outside_work(hub, server)
    operation = ok(ask(hub, server, "off", when_drained=True))
    assert "about to power off" in hub.admin.post("/containers", json={"image": "busybox", "gpus": 0}).text
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    server.tell(server.order(container, "stopped"), "exited", exit_code=0)
    wait_until(lambda: current(hub, operation)["detail"] == "Waiting for python3 (4242) of student-01 to end.")

    server.halt()
    wait_until(lambda: "its agent" in current(hub, operation)["detail"])
    hub.stop()
    hub.start()
    server.reconnect()
    wait_until(lambda: "python3" in current(hub, operation)["detail"])
    assert server.calls == []
    server.set_gpu(1, processes=(), memory_used_mib=0)
    reaches(hub, operation, "settling")
    assert server.calls == [SHUT_DOWN]


@pytest.mark.parametrize("action", ["off", "reboot"])
def test_a_drain_sends_nothing_to_a_server_that_was_restarted_meanwhile(hub, action):
    server = machine(hub, allows_power=True)
    start_outside_work(hub, server)
    operation = ok(ask(hub, server, action, when_drained=True))
    server.halt()
    server.gpus = [replace(gpu, processes=(), memory_used_mib=0) for gpu in server.gpus]
    server.boot()
    assert reaches(hub, operation, "failed")["reason_code"] == "server-restarted"
    power(hub, server, closed=None)
    assert server.calls == []


def test_an_outside_container_is_still_work_while_the_driver_cannot_list_its_processes(hub):
    server = machine(hub, allows_power=True)
    job = ContainerFacts(
        id="c1", name="thesis", image="torch", image_id="sha256:1", running=True, gpu_uuids=(server.gpus[0].uuid,)
    )
    server.set_inventory(containers=(job,))
    server.gpu_problem = Problem(code="driver-mismatch", detail="The driver and its library differ.")
    work = wait_until(lambda: preview(hub, server, "reboot")["work"])
    assert work == [{"name": "thesis", "owner": None, "outside": True}]
    assert "thesis" in refused(ask(hub, server, "reboot"), 409, "server-has-work")


def test_force_need_not_wait_for_a_forced_operation_that_is_draining(hub):
    server = machine(hub, allows_power=True)
    hub.run()
    waiting = ok(ask(hub, server, "off", force=True, when_drained=True))
    reaches(hub, ok(ask(hub, server, "off", force=True)), "settling")
    assert (current(hub, waiting)["state"], server.calls) == ("cancelled", [SHUT_DOWN])


def test_one_operation_runs_at_a_time_and_cancelling_it_opens_the_server_again(hub):
    server = machine(hub, allows_power=True)
    hub.run()
    operation = ok(ask(hub, server, "reboot", when_drained=True))
    refused(ask(hub, server, "off", stop_work=True), 409, "operation-under-way")
    waiting = hub.run(wait=True)
    assert waiting["state"] == "queued"
    assert ok(hub.admin.post(f"/power-operations/{operation['id']}/cancel"))["detail"].endswith("Nothing was sent.")
    hub.await_state(waiting, "starting")
    assert server.calls == []


@pytest.mark.parametrize("stopped_at", ["sending", "settling"])
def test_a_restarted_hub_watches_an_operation_on_and_never_sends_it_again(hub, stopped_at):
    server = machine(hub, allows_power=True)
    operation = reaches(hub, ok(ask(hub, server, "off")), "settling")
    rewrite(hub, operation, state=stopped_at)
    hub.stop()
    hub.start()
    reaches(hub, operation, "settling")
    server.reconnect()
    assert current(hub, operation)["state"] == "settling"
    power(hub, server, closed="is about to power off")
    rewrite(hub, operation, deadline_at=datetime.now(UTC))
    assert reaches(hub, operation, "failed")["reason_code"] == "power-timeout"
    assert server.calls == [SHUT_DOWN]


def test_a_restarted_hub_does_not_send_what_it_had_only_prepared(hub):
    server = machine(hub, allows_power=True)
    hub.run()
    start_outside_work(hub, server)
    operation = ok(ask(hub, server, "off", when_drained=True))
    server.halt()
    wait_until(lambda: "python3" not in current(hub, operation)["detail"])
    rewrite(hub, operation, state="preparing")
    hub.stop()
    hub.start()
    assert reaches(hub, operation, "failed")["reason_code"] == "hub-restarted"
    assert server.calls == []


def test_of_many_servers_a_refused_one_holds_up_no_other_and_a_repeat_starts_nothing(hub):
    willing, unwilling = machine(hub, "gpu-01", allows_power=True), machine(hub, "gpu-02")
    body = {"action": "off", "server_ids": [unwilling.id, willing.id, willing.id, "gone"]}
    first, again = (ok(hub.admin.post("/power-operations", json=body, headers={"Idempotency-Key": "1"})) for _ in "12")
    assert first == again
    assert [each["code"] for each in first["refused"]] == ["no-power-method", "no-such-server"]
    (operation,) = first["operations"]
    reaches(hub, operation, "settling")
    assert willing.calls == [SHUT_DOWN]
    logged = {(entry["target"], entry["outcome"]) for entry in hub.log("server.power")}
    assert logged >= {("gpu-01", "ok"), ("gpu-02", "refused")}
