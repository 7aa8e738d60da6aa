import signal

import pytest

from tests.sim.yard import Yard, failure


@pytest.fixture
def yard(tmp_path):
    with Yard(tmp_path) as yard:
        yield yard


def gpus_by_server(yard):
    return {server.id: [gpu.uuid for gpu in server.gpus] for server in yard.online()}


def test_two_runs_share_no_gpu_and_each_ends_quietly_on_a_signal(yard):
    first, second = yard.simulate(2, "--idle"), yard.simulate(3, "--gpus", 4)
    uuids = gpus_by_server(yard).values()
    assert sorted(map(len, uuids)) == [4, 4, 4, 8, 8]
    assert len({uuid for gpus in uuids for uuid in gpus}) == 28
    assert all(server.simulated and server.ip_address.startswith("192.0.2.") for server in yard.online())
    gang = yard.admin.tasks.submit("ubuntu", ["sleep", "0"], servers=2, home=False)
    first.wait_until(lambda: yard.admin.tasks.get(gang).state == "succeeded", "a task on two servers")
    for sim, number, count in ((first, signal.SIGINT, 2), (second, signal.SIGTERM, 3)):
        sim.signal(number)
        assert sim.wait() == 0
        assert sim.output() == f"{count} simulated servers are connected. Ctrl+C stops the simulator.\n"


def test_a_restart_needs_no_token_and_brings_back_the_same_servers_and_containers(yard):
    sim = yard.simulate(3, "--idle", "--data", yard.folder / "fleet")
    container = yard.admin.containers.wait_until_started(yard.admin.containers.run("ubuntu"), timeout_s=30)
    before = gpus_by_server(yard)
    sim.kill()
    yard.hub.wait_until(lambda: not yard.online())
    deleted = next(server_id for server_id in before if server_id != container.assigned_server_id)
    yard.admin.servers.delete(deleted)
    del before[deleted]

    sim = yard.spawn("sim", "--hub", yard.url, "--servers", 3, "--idle", "--data", yard.folder / "fleet")
    sim.wait_for("2 simulated servers are connected")
    sim.wait_until(lambda: gpus_by_server(yard) == before)
    again = yard.admin.containers.wait_until_started(container, timeout_s=30)
    assert (again.state, again.docker_id) == ("running", container.docker_id)

    yard.hub.stop()
    sim.wait_for("No link to the hub")
    assert sim.stop() == 0
    assert len(set(sim.output().splitlines())) == len(sim.output().splitlines())


def test_a_bad_start_gets_one_sentence(yard):
    token = yard.admin.join_tokens.create(uses=2).token
    sim = ("sim", "--hub", yard.url, "--servers", 5)
    assert "join token" in failure(yard.cli(*sim, env={"GPUYARD_JOIN_TOKEN": token}))
    assert "not a whole join token" in failure(yard.cli(*sim, "--token", token[:-3]))
    assert "--token" in failure(yard.cli(*sim))
    (yard.folder / "file").touch()
    assert "cannot use" in failure(yard.cli(*sim, "--token", token, "--data", yard.folder / "file"))
