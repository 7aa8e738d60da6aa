"""An agent that knows more than the hub does, or says what cannot be."""

import pytest
from msgspec.structs import replace

from tests.hub.harness import ok, refused
from tests.lab import wait_until


def deleted_while_it_ran(hub):
    puppet = hub.server(gpus=1)
    container = hub.running(puppet)
    puppet.close()
    hub.await_status(puppet, "offline")
    ok(hub.admin.delete(f"/servers/{puppet.id}"))
    hub.await_state(container, "failed")
    return puppet, container


def join_again(hub, puppet):
    ok(puppet.join(ok(hub.admin.post("/join-tokens"))["token"]))
    puppet.connect()
    hub.await_status(puppet, "online")


def test_a_deleted_server_that_joins_again_gets_its_running_containers_back(hub):
    puppet, container = deleted_while_it_ran(hub)
    join_again(hub, puppet)
    assert hub.await_state(container, "running")["gpu_uuids"] == container["gpu_uuids"]
    refused(hub.ask_for_one(), 409, "no-free-gpus")
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    puppet.tell(puppet.order(container, "stopped"), "exited")
    hub.await_state(container, "stopped")
    ok(hub.ask_for_one())


def test_a_container_that_was_deleted_meanwhile_is_removed_when_its_server_is_back(hub):
    puppet, container = deleted_while_it_ran(hub)
    ok(hub.admin.delete(f"/containers/{container['id']}"))
    join_again(hub, puppet)
    puppet.tell(puppet.order(container, "removed"), "removed")
    wait_until(lambda: not ok(hub.admin.get("/containers"))["items"])
    ok(hub.ask_for_one())


@pytest.mark.parametrize(("phase", "state", "held"), [("running", "running", [1]), ("exited", "stopped", [])])
def test_a_hub_with_an_old_database_follows_the_later_attempt(hub, phase, state, held):
    puppet = hub.server()
    container = hub.running(puppet)
    first = puppet.order(container)
    spec = replace(first.spec, gpu_uuids=(puppet.gpus[1].uuid,))
    puppet.tell(replace(first, attempt_id="later", generation=9, spec=spec), phase)
    expected = ["allocated" if index in held else "free" for index in range(2)]
    wait_until(lambda: [gpu["availability"] for gpu in hub.row(puppet)["gpus"]] == expected)
    hub.await_state(container, state)
    ok(hub.admin.post(f"/containers/{container['id']}/{'stop' if held else 'start'}"))
    wait_until(lambda: (order := puppet.orders.get(container["id"])) and order.generation > 9)


def test_work_that_the_hub_never_heard_of_is_outside_work(hub):
    puppet = hub.server()
    known = puppet.order(hub.running(puppet))
    spec = replace(known.spec, gpu_uuids=(puppet.gpus[1].uuid,))
    puppet.tell(replace(known, workload_id="newer", attempt_id="newer", spec=spec), "running")
    wait_until(lambda: hub.row(puppet)["gpus"][1]["availability"] == "outside")
    refused(hub.ask_for_one(), 409, "no-free-gpus")


PROFILE = {"name": "1g", "memory_mib": 1, "starts": [0], "instance_count": 1, "compute_slices": 1}
READING = {"index": 0, "uuid": "GPU-0", "sampled_at": "2026-01-05T09:00:00Z"}


@pytest.mark.parametrize(
    "message",
    [
        {"type": "inventory", "docker": None, "mig_profiles": {"GPU-0": [PROFILE | {"slice_count": 9}]}},
        {"type": "inventory", "docker": None, "mig_profiles": {"GPU-0": [PROFILE | {"slice_count": 0}]}},
        {
            "type": "report",
            "at": READING["sampled_at"],
            "load": {},
            "gpus": [READING | {"memory_total_mib": 2**64 - 1}],
        },
        {"type": "report", "at": "2026-01-05T09:00:00", "load": {}, "gpus": []},
    ],
)
def test_an_impossible_figure_ends_that_link_and_harms_nobody_else(hub, message):
    faulty, _healthy = hub.server("faulty"), hub.server("healthy")
    faulty.send(message)
    assert "cannot be read" in wait_until(lambda: hub.log("server.offline"))[0]["detail"]
    assert hub.run()["server_name"] == "healthy"


def test_an_end_stands_when_its_agent_has_forgotten_it(hub):
    puppet = hub.server(gpus=2)
    container, witness = hub.run(), hub.run()
    order = puppet.order(container)
    puppet.tell(order, "exited", exit_code=0)
    hub.await_state(container, "stopped")

    puppet.tell(order, "running")
    puppet.tell(puppet.order(witness), "running")
    hub.await_state(witness, "running")
    assert ok(hub.admin.get(f"/containers/{container['id']}"))["state"] == "stopped"
