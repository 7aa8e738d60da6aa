"""MIG in a real agent, on a real engine and the test driver."""

import asyncio

import pytest

from gpuyard.agent.edges import Edges, EngineRefused
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.gpus.mig import Mig
from gpuyard.gpu import SamplerProcess
from gpuyard.protocol.calls import MigModeSet, SetMigMode
from gpuyard.protocol.link import Inventory, Report
from gpuyard.protocol.workloads import MigPlacement
from tests.agent.orders import again, start, stop
from tests.lab.nvml import FakeDriver

HALF = MigPlacement(profile="3g.20gb", slice_start=4, slice_count=4)


def test_a_container_gets_its_instance_alone_and_after_a_reboot_a_new_one_with_its_files(rig, hub):
    driver, parent = rig.driver, rig.driver.uuids[1]
    assert hub.call(SetMigMode(gpu_uuid=parent, enabled=True), MigModeSet).outcome == "done"
    assert [gpu.mig_enabled for gpu in hub.all(Report)[-1].gpus] == [False, True, False, False]
    assert {p.name: p.starts for p in hub.latest(Inventory).mig_profiles[parent]}["3g.20gb"] == (0, 4)

    order = start("trap exit TERM; sleep 600 & wait", gpu_uuids=(parent,), mig=HALF)
    first = hub.carry_out(order, "running")
    assert (first.mig, first.gpu_uuids, driver.mig_instances(1)) == (HALF, (parent,), {4: ("3g", 3)})
    inspected = rig.engine.inspect(first.docker_id)
    assert [request["DeviceIDs"] for request in inspected["HostConfig"]["DeviceRequests"]] == [[first.mig_uuid]]
    assert parent not in str(inspected)
    assert hub.call(SetMigMode(gpu_uuid=parent, enabled=False), MigModeSet).code == "gpu-in-use"
    rig.sh(first, "echo kept >/tmp/result")

    rig.agent.kill()
    rig.engine.docker("kill", first.docker_id)
    driver.reboot(forgets_mig_mode=True)
    rig.start()
    hub.status(order, "exited")
    assert [driver.mig_enabled(index) for index in range(4)] == [False, True, False, False]
    order = again(order)
    second = hub.carry_out(order, "running")
    assert second.mig_uuid != first.mig_uuid
    assert rig.sh(second, "cat /tmp/result") == "kept"
    assert (hub.carry_out(stop(order), "exited").mig_uuid, driver.mig_instances(1)) == (None, {})

    hub.carry_out(start(gpu_uuids=(parent,), mig=HALF, command=("no-such-program",)), "failed")
    assert driver.mig_instances(1) == {}


class DyingSampler(SamplerProcess):
    async def create_mig(self, *arguments):
        await super().create_mig(*arguments)
        raise asyncio.CancelledError


class Bench:
    """The agent's MIG part over the test driver. It is also the host."""

    def __init__(self, folder):
        self.driver, self.data, self.boot = FakeDriver(folder / "driver", gpus=1, mig=True), folder, "first"
        self.parent, self.sampler, self.tasks = self.driver.uuids[0], SamplerProcess(self.driver.env), []

    def boot_id(self):
        return self.boot

    async def refresh_device_specs(self):
        pass

    async def restarted(self):
        """With no workload left, so every instance that it made is now an orphan."""
        for task in self.tasks:
            task.cancel()
        gpus = Gpus(self.sampler, lambda: None)
        mig = Mig(Edges(self.sampler, None, self), gpus, self.data, list, lambda: None)
        self.tasks = [asyncio.create_task(mig.run())]
        await gpus.read_now()
        await mig.known.wait()
        return mig


@pytest.fixture
async def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    for task in bench.tasks:
        task.cancel()
    await bench.sampler.close()


async def test_someone_elses_instance_is_neither_taken_nor_removed(bench):
    mig = await bench.restarted()
    await mig.provide("before-the-reboot", bench.parent, HALF)
    bench.driver.reboot()
    bench.boot = "second"
    await bench.sampler.create_mig(bench.parent, HALF.profile, HALF.slice_start)
    mig = await bench.restarted()
    with pytest.raises(EngineRefused, match="Another MIG instance"):
        await mig.provide("after-it", bench.parent, HALF)
    await mig.release("after-it")
    assert list(bench.driver.mig_instances(0)) == [4]


async def test_an_instance_left_by_a_crash_or_a_lost_gpu_is_removed_later(bench):
    bench.sampler = DyingSampler(bench.driver.env)
    mig = await bench.restarted()
    with pytest.raises(asyncio.CancelledError):
        await mig.provide("attempt", bench.parent, HALF)
    bench.driver.lose(0)
    await mig.release("attempt")
    assert list(bench.driver.mig_instances(0)) == [4]
    bench.driver.lose(0, False)
    await bench.restarted()
    assert bench.driver.mig_instances(0) == {}
