"""The whole product: a hub, its gateway, and agents on private engines. Only the GPU driver stands in."""

import asyncio
import contextlib
from types import SimpleNamespace

from gpuyard.hub.gateway.process import GatewayProcess
from tests.hub.harness import RunningHub, ok
from tests.lab import BUSYBOX, GPUYARD, Engine, Process, wait_until
from tests.lab.nvml import FakeDriver

UNTIL_STOPPED = ["sh", "-c", "trap exit TERM; sleep 600 & wait"]


class RealYard:
    """`hub` is a RunningHub, and `server` the first server, with its `id`, `engine`, `driver`, `agent` and `data`."""

    def __init__(self, stack: contextlib.ExitStack, folder):
        self._stack, self._folder = stack, folder
        self.hub = RunningHub(folder / "hub")
        stack.callback(self.hub.close)
        self.gateway_port = self.within(lambda hub: hub.service(GatewayProcess).port())
        self.server = self.add_server("gpu-01")

    def within(self, work):
        """Await `work(hub)` on the hub's own loop."""

        async def run():
            return await work(self.hub.inside)

        return asyncio.run_coroutine_threadsafe(run(), self.hub._loop).result(60)

    def add_server(self, name, *flags, gpus=2):
        folder = self._folder / name
        folder.mkdir()
        engine, driver = self._stack.enter_context(Engine()), FakeDriver(folder / "driver", gpus=gpus)
        for port in (self.hub.port, self.gateway_port):
            engine.namespace.reach(port)
        token = ok(self.hub.admin.post("/join-tokens"))["token"]
        argv = [*GPUYARD, "agent", "--hub", self.hub.url, "--token", token, "--data", folder / "agent", "--name", name]
        agent = self._stack.enter_context(Process(engine.wrap([*argv, *flags]), folder / "agent.log", env=driver.env))

        def online():
            rows = ok(self.hub.admin.get("/servers"))["items"]
            return next((row["id"] for row in rows if (row["name"], row["status"]) == (name, "online")), None)

        id_ = agent.wait_until(online, f"{name} to be online")
        return SimpleNamespace(id=id_, engine=engine, driver=driver, agent=agent, data=folder / "agent")

    @contextlib.contextmanager
    def hub_away(self):
        self.hub.stop()
        yield
        self.hub.start()
        assert self.within(lambda hub: hub.service(GatewayProcess).port()) == self.gateway_port

    def restart_agent(self, server):
        server.agent.stop()
        server.agent = self._stack.enter_context(Process(server.agent.argv, server.agent.log, env=server.driver.env))

    def running(self, client=None, **fields):
        """A container that runs. It holds no GPU unless it asks for one."""
        body = {"image": BUSYBOX, "command": UNTIL_STOPPED, "gpus": 0, "wait": True, **fields}
        container = self.hub.run(client, **body)

        def started():
            now = ok(self.hub.admin.get(f"/containers/{container['id']}"))
            assert now["state"] != "failed", now["reason"]
            return now["state"] == "running" and now

        return wait_until(started, "the container to run")

    def env(self, client=None):
        """For the `gpuyard` command, as that user."""
        token = (client or self.hub.admin).headers["Authorization"].removeprefix("Bearer ")
        return {"GPUYARD_URL": self.hub.url, "GPUYARD_TOKEN": token}
