from ipaddress import ip_address, ip_network

import pytest

from gpuyard.agent.edges import EngineRefused, NewContainer
from gpuyard.gpu.errors import NoDriver
from gpuyard.protocol.workloads import ContainerSpec, Owner
from gpuyard.sim.blueprint import PYTORCH, Identity, idle_fleet, lively_fleet
from gpuyard.sim.demo.servers import BLUEPRINTS
from gpuyard.sim.disk import DamagedSimulation
from gpuyard.sim.server import SimServer
from tests.lab import eventually


class Clock:
    now_s = 1_800_000_000.0

    def __call__(self):
        return self.now_s


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def build(tmp_path, clock):
    def assembled(blueprint=None):
        blueprint = blueprint or idle_fleet(1, 8)[0]
        return SimServer(blueprint, "fleet", tmp_path / blueprint.name, clock).edges

    return assembled


async def start(edges, command=None, gpu=0):
    uuid = (await edges.gpus.read())[gpu].uuid
    owner = Owner(username="member1", uid=20001, gid=20001)
    spec = ContainerSpec(name="train", owner=owner, image=PYTORCH, command=command, gpu_uuids=(uuid,))
    new = NewContainer(name=f"train-{gpu}", workload_id="w", image=PYTORCH, network="net", spec=spec)
    container_id = await edges.engine.create(new)
    await edges.engine.start(container_id)
    return container_id


async def test_an_idle_server_is_healthy_and_empty_and_has_every_image_that_exists(build):
    edges = build()
    readings = await edges.gpus.read()
    assert [(g.health, g.processes, g.memory_used_mib, g.gpu_percent) for g in readings] == [("ok", (), 0, 0)] * 8
    assert await edges.engine.containers() == []
    assert await edges.engine.has_image("any/image:at-all")
    assert not await edges.engine.has_image("team/does-not-exist:1")
    assert edges.host.facts().simulated


@pytest.mark.parametrize("count", [2, 3, 8])
async def test_no_minor_number_equals_its_index(build, count):
    readings = await build(idle_fleet(1, count)[0]).gpus.read()
    assert sorted(gpu.minor for gpu in readings) == list(range(count))
    assert [gpu for gpu in readings if gpu.minor == gpu.index] == []


async def test_a_container_loads_its_own_gpu_which_warms_slowly_and_cools_after_it(build, clock):
    edges = build()
    cold = (await edges.gpus.read())[3].temperature_c
    container_id = await start(edges, gpu=3)
    temperatures = [cold]
    for _ in range(60):
        clock.now_s += 1
        readings = await edges.gpus.read()
        temperatures.append(readings[3].temperature_c)
    assert [gpu.index for gpu in readings if gpu.processes or gpu.gpu_percent] == [3]
    assert [(p.container_id, p.user) for p in readings[3].processes] == [(container_id, "20001")]
    assert temperatures[-1] > cold + 15
    assert max(abs(temperatures[i + 1] - temperatures[i]) for i in range(60)) <= 2

    await edges.engine.stop(container_id)
    clock.now_s += 300
    after = (await edges.gpus.read())[3]
    assert (after.processes, after.memory_used_mib, after.temperature_c) == ((), 0, cold)


async def test_sleep_succeeds_and_any_other_command_runs_until_stopped(build):
    edges = build()
    others = [await start(edges, command, gpu) for gpu, command in enumerate([None, ("true",), ("sleep", "forever")])]
    sleeper = await start(edges, ("sleep", "0.01"), gpu=7)
    await eventually(lambda: len(edges.engine.jobs()) == 3)
    assert (await edges.engine.container(sleeper)).exit_code == 0
    assert [job.container_id for job in edges.engine.jobs()] == others


async def test_a_sleep_that_ran_out_while_the_simulator_was_down_has_ended_after_a_restart(build, clock):
    first = build()
    sleeper, trainer = await start(first, ("sleep", "500")), await start(first, gpu=1)
    await first.engine.close()
    clock.now_s += 600
    engine = build().engine
    await eventually(lambda: [job.container_id for job in engine.jobs()] == [trainer])
    assert (await engine.container(sleeper)).exit_code == 0


async def test_following_a_log_across_a_restart_repeats_and_loses_nothing(build, clock):
    edges = build()
    container_id = await start(edges)
    text, cursor = "", None
    for step in range(6):
        clock.now_s += 3
        if step == 3:
            await edges.engine.stop(container_id)
            await edges.engine.start(container_id)
        piece = await edges.engine.read_log(container_id, 1000, cursor)
        text, cursor = text + piece.text, piece.cursor
    assert text == (await edges.engine.read_log(container_id, 1000, None)).text
    assert text.splitlines()[-2:] == (await edges.engine.read_log(container_id, 2, None)).text.splitlines()
    assert text.count("[simulated]") == 2


async def test_an_image_goes_with_its_last_tag_and_never_from_under_a_container(build):
    edges = build(lively_fleet(1, 8, seed=0)[0])
    await edges.engine.remove_image("ubuntu:24.04")
    assert await edges.engine.has_image("docker.io/library/ubuntu")
    await edges.engine.remove_image("ubuntu:latest")
    assert not await edges.engine.has_image("ubuntu")
    await start(edges)
    with pytest.raises(EngineRefused, match="uses the image"):
        await edges.engine.remove_image(PYTORCH)


async def test_a_lively_fleet_is_awkward_and_its_figures_stay_possible(build, clock):
    servers = [build(blueprint) for blueprint in lively_fleet(18, 1, seed=1)[:9] + lively_fleet(18, 4, seed=1)[9:]]
    readings = []
    for _ in range(20):
        clock.now_s += 13
        readings += [gpu for edges in servers for gpu in await edges.gpus.read()]
        assert all(0 < edges.host.load().cpu_percent < 100 for edges in servers)
    assert all(0 <= gpu.gpu_percent <= 100 and 20 < gpu.temperature_c < 90 for gpu in readings)
    assert all(gpu.memory_percent is None or 0 <= gpu.memory_percent <= 100 for gpu in readings)
    assert {gpu.name for gpu in readings if gpu.memory_total_mib is None} == {"NVIDIA GB10"}
    assert any(gpu.processes is None for gpu in readings)
    processes = {(p.type, p.container_id is not None) for gpu in readings for p in gpu.processes or ()}
    assert processes == {("G", False), ("C", False), ("C", True)}
    assert {len(image.facts.tags) for image in await servers[0].engine.images()} == {0, 1, 2}


async def test_a_server_with_no_gpu_has_no_driver(build):
    with pytest.raises(NoDriver):
        await build(idle_fleet(1, 0)[0]).gpus.read()


async def test_a_damaged_file_is_named(build, tmp_path):
    build()
    (tmp_path / "sim-001/engine.json").write_text("{")
    with pytest.raises(DamagedSimulation, match=r"engine\.json is damaged"):
        build()


def test_a_seed_fixes_the_mix():
    assert lively_fleet(10, 8, seed=1) == lively_fleet(10, 8, seed=1) != lively_fleet(10, 8, seed=2)


def test_gpu_uuids_differ_between_servers_and_between_fleets():
    uuids = [u for fleet in "ab" for b in idle_fleet(50, 8) for u in Identity(fleet, b.number).gpu_uuids(b)]
    assert len(set(uuids)) == 800


def test_every_address_is_distinct_and_reserved_for_documentation():
    reserved = [ip_network(n) for n in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32")]
    addresses = {ip_address(blueprint.address) for blueprint in idle_fleet(10_000, 0)}
    assert len(addresses) == 10_000
    assert all(any(address in network for network in reserved) for address in addresses)


def test_no_demo_server_holds_more_boards_than_its_machine_can():
    assert [b.name for b in BLUEPRINTS if b.gpu_count > b.machine.slots] == []
