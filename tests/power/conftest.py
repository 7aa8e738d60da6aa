import socket
from contextlib import closing

import pytest

from tests.hub.harness import RunningHub, ok
from tests.lab.bmc import IpmiSimulator, RedfishSimulator
from tests.power.desk import machine
from tests.power.nights import NOBODY


@pytest.fixture
def hub(tmp_path):
    with closing(RunningHub(tmp_path / "hub")) as running:
        yield running


@pytest.fixture
def ipmi(spawn, tmp_path):
    return IpmiSimulator(spawn, tmp_path / "ipmi")


@pytest.fixture
def make_redfish(spawn, tmp_path):
    return lambda **options: RedfishSimulator(spawn, tmp_path / "redfish", **options)


@pytest.fixture
def wakeable(hub, cleanup):
    def make(name="gpu-01", **options):
        server = machine(hub, name, allows_power=True, **options)
        server.presence = NOBODY
        server.answers["read-presence"] = lambda _: server.presence
        server.card = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        server.card.bind(("127.0.0.1", 0))
        server.card.settimeout(30)
        setup = {"mac_address": "02:00:5e:10:20:3a", "address": "127.0.0.1", "port": server.card.getsockname()[1]}
        ok(hub.admin.put(f"/servers/{server.id}/wake-on-lan", json=setup))
        cleanup.callback(server.close)
        return server

    return make
