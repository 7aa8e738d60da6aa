import contextlib

import pytest

from tests.agent.scripted_hub import ScriptedHub
from tests.lab import GPUYARD, Engine, Process
from tests.lab.nvml import FakeDriver


class Rig:
    """A real agent, in the namespace of a real engine, under a scripted hub."""

    def __init__(self, spawn, cleanup, folder, engine, *flags):
        self.engine, self.data = engine, folder / "data"
        self.hub = ScriptedHub()
        cleanup.callback(self.hub.close)
        cleanup.callback(engine.namespace.reach(self.hub.port).close)
        folder.mkdir()
        self.driver = FakeDriver(folder / "driver", gpus=4)
        self._spawn, self._flags = spawn, flags
        self.start("--hub", self.hub.url, "--token", self.hub.invite())

    def start(self, *flags):
        self.hub.heard.clear()
        argv = self.engine.wrap([*GPUYARD, "agent", "--data", self.data, *self._flags, *flags])
        self.agent = self._spawn(argv, env=self.driver.env)
        self.agent.wait_for("Online")
        self.hub.wait_online()

    def containers(self, order):
        label = f"label=gpuyard.workload={order.workload_id}"
        return self.engine.docker("ps", "--all", "--quiet", "--no-trunc", "--filter", label).split()

    def sh(self, status, script):
        return self.engine.docker("exec", status.docker_id, "sh", "-c", script)


@pytest.fixture(scope="module")
def shared_engine():
    with Engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def lasting_rig(shared_engine, tmp_path_factory):
    """For the tests of a module that leave its agent running, and look only at their own workloads."""
    folder = tmp_path_factory.mktemp("lasting")
    with contextlib.ExitStack() as stack:

        def spawn(argv, **options):
            return stack.enter_context(Process(argv, folder / "agent.log", **options))

        rig = Rig(spawn, stack, folder / "rig", shared_engine)
        yield rig
        assert "Traceback" not in rig.agent.output()


@pytest.fixture
def make_rig(spawn, cleanup, tmp_path):
    rigs = []

    def make(engine, *flags):
        rigs.append(Rig(spawn, cleanup, tmp_path / f"rig-{len(rigs)}", engine, *flags))
        return rigs[-1]

    yield make
    for rig in rigs:
        assert "Traceback" not in rig.agent.output()


@pytest.fixture
def rig(make_rig, shared_engine):
    return make_rig(shared_engine)


@pytest.fixture
def hub(rig):
    return rig.hub
