"""Wake-on-LAN. Every packet stays on loopback, or between namespaces that the test made."""

import socket

import pytest

from gpuyard.protocol.facts import Interface
from tests.hub.harness import ok
from tests.lab import GPUYARD, link, wait_until
from tests.lab.hub import Hub
from tests.power.desk import ask, done, machine, power, reaches

MAC = "02:00:5e:10:20:3a"
MAGIC_PACKET = bytes.fromhex("ff" * 6 + "02005e10203a" * 16)


@pytest.fixture
def listen(cleanup):
    def start(namespace, port):
        listener = cleanup.enter_context(namespace.call(lambda: socket.socket(type=socket.SOCK_DGRAM)))
        listener.bind(("0.0.0.0", port))
        listener.settimeout(30)
        return listener

    return start


def broadcast_of(address):
    return f"{address.rpartition('.')[0]}.3"


def sleeper(hub, address):
    """The id of a server that has joined and is offline, with Wake-on-LAN set up."""
    body = {"token": hub.invite()["token"], "credential": "c" * 64, "name": "workstation"}
    server_id = ok(hub.api.post("/agents", json=body))["server_id"]
    ok(hub.api.put(f"/servers/{server_id}/wake-on-lan", json={"mac_address": "0200.5E10.203A", "address": address}))
    return server_id


def wake(hub, server_id):
    operation = ok(hub.api.post(f"/servers/{server_id}/power", json={"action": "on"}))

    def sent():
        now = ok(hub.api.get(f"/power-operations/{operation['id']}"))
        return now["state"] in ("settling", "failed") and now

    return wait_until(sent, "the packet to be sent")


def test_the_hub_wakes_a_server_on_its_own_network_and_a_real_agent_one_beyond_it(
    spawn, tmp_path, make_namespace, listen
):
    at_hub, near, at_agent, far = (make_namespace() for _ in range(4))
    (hub_address, _), (agent_address, _) = link(at_hub, near), link(at_agent, far)
    hub = Hub(spawn, tmp_path / "hub", namespace=at_hub)
    near_listener, far_listener = listen(near, 9), listen(far, 9)

    server_id = sleeper(hub, broadcast_of(hub_address))
    operation = wake(hub, server_id)
    assert operation["detail"].startswith("The Wake-on-LAN packet was sent by the hub.")
    packet, (sender, _) = near_listener.recvfrom(1000)
    assert (packet, sender) == (MAGIC_PACKET, hub_address)
    ok(hub.api.post(f"/power-operations/{operation['id']}/cancel"))

    ok(
        hub.api.put(
            f"/servers/{server_id}/wake-on-lan", json={"mac_address": MAC, "address": broadcast_of(agent_address)}
        )
    )
    assert wake(hub, server_id)["reason_code"] == "wake-not-sent"

    at_agent.reach(hub.port)
    options = ["--hub", hub.url, "--token", hub.invite()["token"], "--name", "neighbour", "--data", tmp_path / "agent"]
    agent = spawn(at_agent.wrap([*GPUYARD, "agent", *options]), env={"DOCKER_HOST": f"unix://{tmp_path}/no-engine"})
    agent.wait_until(lambda: "online" in [server["status"] for server in hub.servers()], timeout_s=60)
    assert wake(hub, server_id)["detail"].startswith("The Wake-on-LAN packet was sent by neighbour.")
    packet, (sender, _) = far_listener.recvfrom(1000)
    assert (packet, sender) == (MAGIC_PACKET, agent_address)


def test_a_suggestion_is_not_a_setting_and_waking_settles_when_the_agent_connects(hub, cleanup):
    card = Interface(name="eno1", mac_address=MAC, addresses=("192.0.2.11/24",))
    server = machine(hub, interfaces=(card,))
    suggested = ok(hub.admin.get(f"/servers/{server.id}/power"))["wake_suggestions"]
    assert suggested == [{"interface": "eno1", "mac_address": MAC, "address": "192.0.2.255"}]
    power(hub, server, state="on", possible=[])

    listener = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    listener.bind(("127.0.0.1", 0))
    listener.settimeout(30)
    setting = {"mac_address": MAC, "address": "127.0.0.1", "port": listener.getsockname()[1]}
    ok(hub.admin.put(f"/servers/{server.id}/wake-on-lan", json=setting))
    assert done(hub, server, "on")["detail"] == "It was already on."

    server.halt()
    operation = reaches(hub, ok(ask(hub, server, "on")), "settling")
    assert listener.recv(1000) == MAGIC_PACKET
    server.boot()
    assert reaches(hub, operation, "succeeded")["method"] == "wake-on-lan"
