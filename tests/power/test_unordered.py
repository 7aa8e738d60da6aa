"""A reboot that gpuyard did not order: what the agent says of it, and what the hub makes of that."""

from datetime import timedelta

import pytest

from gpuyard.hub.workloads import rules
from gpuyard.protocol.facts import Problem
from gpuyard.sim.blueprint import PYTORCH
from tests.agent.bare import Bare
from tests.agent.orders import start
from tests.classes.school import USE, Room, lesson
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.power.desk import machine
from tests.tasks.story import begin, once, submit

RESTARTED = Problem(code="server-switched", detail="Its server was restarted or lost power.")


def order_to_stop(server, container):
    return wait_until(lambda: (order := server.orders[container["id"]]).want != "running" and order, "the stop")


@pytest.mark.parametrize("exit_code", [0, 143])
async def test_the_agent_tells_of_it_with_any_exit_code(tmp_path, monkeypatch, exit_code):
    monkeypatch.setattr("gpuyard.sim.engine.TERMINATED", exit_code)
    agent, order = Bare(tmp_path), start(image=PYTORCH)
    docker_id = (await agent.hear(order)).docker_id
    agent.boot_id = "boot-2"
    await agent.engine.stop(docker_id)
    agent.restart()

    status = await agent.hear(order)
    assert (status.phase, status.exit_code, status.problem.code) == ("exited", exit_code, "server-switched")


def test_it_explains_each_end_but_a_tasks_success(hub):
    server = machine(hub)
    killed, polite = (hub.running(server, gpus=0) for _ in range(2))
    cut, done = submit(hub.admin), submit(hub.admin)
    orders = [server.order(killed), server.order(polite), begin(hub, server, cut), begin(hub, server, done)]
    for order, exit_code in zip(orders, [143, 0, 143, 0], strict=True):
        server.tell(order, "exited", exit_code=exit_code, problem=RESTARTED)

    ended = [hub.await_state(killed, "failed"), hub.await_state(polite, "stopped"), once(hub, cut, "failed")]
    assert {(each["reason_code"], each["reason"]) for each in ended} == {(RESTARTED.code, RESTARTED.detail)}
    assert once(hub, done, "succeeded")["reason_code"] != RESTARTED.code


def test_a_notebook_that_ended_in_good_order_is_started_again_in_its_lesson(hub):
    server = machine(hub)
    server.answers["read-load"] = lambda _: USE
    room = Room.set_up(hub, ["s1"], 2, lesson(timedelta(minutes=5)))
    [first] = wait_until(lambda: list(server.orders.values()), "the notebook's order")
    server.tell(first, "running")
    room.await_states("running")
    server.tell(first, "exited", exit_code=0, problem=RESTARTED)
    hub.await_state({"id": first.workload_id}, "stopped")
    room.tick(timedelta())
    room.tick(timedelta(minutes=5))
    wait_until(lambda: {each.attempt_id for each in server.orders.values()} - {first.attempt_id}, "another start")


def test_what_a_person_stopped_meanwhile_is_simply_stopped(hub):
    server = machine(hub)
    container = hub.running(server)
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    server.tell(order_to_stop(server, container), "exited", exit_code=255, problem=RESTARTED)
    assert hub.await_state(container, "stopped")["reason_code"] is None


def test_what_was_preempted_meanwhile_is_queued_again(hub):
    server = machine(hub)
    container = hub.running(server)
    hub.write(lambda db: rules.evict(db, container["id"], Problem(code="preempted", detail="It was preempted.")))
    first = order_to_stop(server, container)
    server.tell(first, "exited", exit_code=255, problem=RESTARTED)
    wait_until(lambda: {each.attempt_id for each in server.orders.values()} - {first.attempt_id}, "another start")
    assert len(hub.log("container.requeued")) == 1
