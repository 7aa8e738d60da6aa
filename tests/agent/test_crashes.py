"""The agent dies just before and just after each request that changes the engine."""

import asyncio

import pytest

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.edges import Edges
from gpuyard.agent.host.local import LocalHost
from gpuyard.agent.run import run_agent
from gpuyard.agent.settings import Settings
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.agent.workloads.record import first_status
from tests.agent.orders import again, remove, start
from tests.agent.scripted_hub import ScriptedHub


class NoGpus:
    async def read(self):
        return []

    async def close(self):
        pass


class HostWithNoFirewall(LocalHost):
    async def fence(self, bridges, rules):
        pass

    async def unfence(self, bridge):
        pass


class DeadlyEngine:
    """Calls `die` once at each request that `fatal` names."""

    def __init__(self, docker_host, moment, fatal, die):
        self._engine, self._moment, self._fatal, self._die = DockerEngine(docker_host), moment, fatal, die

    def __getattr__(self, name):
        method = getattr(self._engine, name)

        async def cut_off(*arguments):
            self._fatal.remove(name)
            if self._moment == "after":
                await method(*arguments)
            self._die()
            await asyncio.Future()

        return cut_off if name in self._fatal else method


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_each_attempt_runs_once_and_nothing_is_left_behind(shared_engine, cleanup, tmp_path, moment):
    hub, fatal, docker = ScriptedHub(), set(), shared_engine.docker
    cleanup.callback(hub.close)
    settings = Settings(data=tmp_path, hub=hub.url, token=hub.invite())

    def contents():
        return docker("ps", "-aq"), docker("images", "-aq")

    async def carry_out(order, phase, *deaths):
        fatal.update(deaths)
        hub.orders[order.workload_id] = order
        done = asyncio.create_task(asyncio.to_thread(outcome, order, phase))
        while not done.done():
            engine = DeadlyEngine(shared_engine.docker_host, moment, fatal, lambda: life.cancel())  # noqa: B023
            life = asyncio.create_task(run_agent(settings, Edges(NoGpus(), engine, HostWithNoFirewall())))
            await asyncio.wait([life, done], return_when=asyncio.FIRST_COMPLETED)
            life.cancel()
            await asyncio.wait([life])
            assert life.cancelled()
        assert not fatal
        return done.result()

    def outcome(order, phase):
        return hub.status(order, phase, lambda status: status.attempt_id == order.attempt_id).exit_code

    before = contents()
    # Each run adds a line to a file, and exits with the number of lines.
    order = start("echo >>/tmp/runs; exit $(wc -l </tmp/runs)")
    assert await carry_out(order, "exited", "create_network", "create", "start") == 1
    order = again(order)
    assert await carry_out(order, "exited", "start") == 2
    order = again(order, memory_mib=64)
    assert await carry_out(order, "exited", "commit", "create", "start") == 3
    await carry_out(remove(order), "removed", "remove", "remove_image")
    assert contents() == before


async def test_an_attempt_that_never_began_ends_once_the_hub_no_longer_orders_it(shared_engine, cleanup, tmp_path):
    hub, order = ScriptedHub(), start()
    cleanup.callback(hub.close)
    await Journal(tmp_path).write(Entry(order=order, status=first_status(order)))
    edges = Edges(gpus=NoGpus(), engine=DockerEngine(shared_engine.docker_host), host=HostWithNoFirewall())
    agent = asyncio.create_task(run_agent(Settings(data=tmp_path, hub=hub.url, token=hub.invite()), edges))
    try:
        status = await asyncio.to_thread(hub.status, order, "failed")
    finally:
        agent.cancel()
        await asyncio.wait([agent])
    assert (status.docker_id, status.problem.code) == (None, "order-withdrawn")
