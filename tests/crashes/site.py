"""A hub and its servers as real processes, each in a network namespace, and the faults that can be done to them."""

import contextlib
import signal
import time

import httpx
import psutil

from tests.crashes.witness import Witness
from tests.lab import BUSYBOX, GPUYARD, Engine, Namespace, Process, free_port, link, need_programs, run
from tests.lab.database import with_tables
from tests.lab.disk import Disk
from tests.lab.hub import PASSWORD, signed_in
from tests.lab.nvml import FakeDriver

UNTIL_STOPPED = ["sh", "-c", "trap exit TERM; sleep 36000 & wait"]
GPUS = 5  # an outside container has the last


class Program:
    """One that can be killed and started again. Only its own id gets the signal: its children must end unasked."""

    def __init__(self, stack, argv, logs, env):
        self.argv, self._logs, self._env = argv, logs, env
        self.lives, self._orphans = [], []
        logs.mkdir()
        self._start()
        stack.callback(self._close)

    @property
    def process(self):
        return self.lives[-1]

    @contextlib.contextmanager
    def killed(self):
        assert self.process.running, f"it had ended by itself:\n{self.process.output()[-4000:]}"
        self._orphans += self.children()
        self.process.signal(signal.SIGKILL)
        self.process.wait()
        yield
        self._start()

    def children(self):
        return psutil.Process(self.process.pid).children()

    def orphans(self):
        return [child for child in self._orphans if _lives(child)]

    def output(self):
        return "".join(life.output() for life in self.lives)

    def _start(self):
        self.lives.append(Process(self.argv, self._logs / f"{len(self.lives):03}.log", env=self._env))

    def _close(self):
        self.process.stop()
        for child in self.orphans():
            child.kill()


def _lives(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    def __init__(self, stack, site, name, live_restore):
        folder = site.folder / name
        folder.mkdir()
        self.name, self.live_restore, self._site = name, live_restore, site
        self.disk = Disk(stack, folder / "disk", 256)
        self.data = self.disk.path / "agent"
        self.engine = stack.enter_context(Engine(live_restore=live_restore))
        self.witness = stack.enter_context(contextlib.closing(Witness(self.engine)))
        self.driver = FakeDriver(folder / "driver", gpus=GPUS)
        self.docker_restarts, self.full_disks = [], []  # (from, until), by the clock
        self.outside_ids = self._add_outside_containers()
        self._hub_address, self._address = link(site.namespace, self.engine.namespace)
        token = site.api.post("/join-tokens", json={}).raise_for_status().json()["token"]
        flags = ["--hub", f"https://{self._hub_address}:{site.port}", "--token", token, "--name", name]
        self.env = self.driver.env | {"no_proxy": "*", "NO_PROXY": "*"}
        argv = self.engine.wrap([*GPUYARD, "agent", "--data", self.data, *flags])
        self.agent = Program(stack, argv, folder / "logs", self.env)

    def _add_outside_containers(self):
        """One that uses a GPU, and one that was never started. Both have the label of gpuyard's own."""
        options = ["--label=gpuyard.workload=outside", "--network=none", "--init"]
        gpu = f"--gpus=device={self.driver.uuids[-1]}"
        busy = self.engine.docker("run", "--detach", "--restart=always", gpu, *options, BUSYBOX, *UNTIL_STOPPED)
        self.driver.add_process(GPUS - 1, self.engine.inspect(busy)["State"]["Pid"])
        return busy, self.engine.docker("create", *options, BUSYBOX)

    @contextlib.contextmanager
    def docker_down(self):
        with _noted(self.docker_restarts):
            self.engine.stop()
            yield
            self.engine.start()

    @contextlib.contextmanager
    def disk_full(self):
        with _noted(self.full_disks), self.disk.full():
            yield

    @contextlib.contextmanager
    def cut_off(self, lost="both"):
        """Packets are dropped where they arrive, so their sender learns nothing."""
        to_hub = self._site.namespace, f"ip saddr {self._address}"
        to_server = self.engine.namespace, f"ip saddr {self._hub_address}"
        to_gateway = self._site.namespace, f"ip saddr {self._address} tcp dport != {self._site.port}"
        cuts = {"both": [to_hub, to_server], "to-hub": [to_hub], "to-server": [to_server], "to-gateway": [to_gateway]}
        table = f"table inet cut-{self.name}"
        for namespace, packets in cuts[lost]:
            rules = f"{table} {{\nchain input {{\ntype filter hook input priority -10\n{packets} drop\n}}\n}}\n"
            run(*namespace.wrap(["nft", "-f", "-"]), input=rules.encode())
        yield
        for namespace, _ in cuts[lost]:
            run(*namespace.wrap(["nft", f"delete {table}"]))

    def row(self):
        return next((row for row in self._site.listed("/servers") if row["name"] == self.name), None)

    def await_status(self, status):
        def has_it():
            return (row := self.row()) and row["status"] == status

        self.agent.process.wait_until(has_it, f"{self.name} to be {status}", timeout_s=120)


@contextlib.contextmanager
def _noted(spells):
    began_s = time.time()
    yield
    spells.append((began_s, time.time()))


class Site:
    """`api` is the admin's client, which no partition touches. Every second server's Docker has live-restore."""

    def __init__(self, stack, folder, servers=1, disk_mib=400):
        need_programs("nft")
        self.folder, self.port = folder, free_port()
        self.namespace = stack.enter_context(Namespace())
        self.namespace.publish(self.port)
        self.disk = Disk(stack, folder / "disk", disk_mib)
        self.data = with_tables(self.disk.path / "hub")
        argv = self.namespace.wrap([*GPUYARD, "hub", "--data", self.data, "--host", "0.0.0.0", "--port", self.port])
        self.hub = Program(stack, argv, folder / "logs", {"GPUYARD_ADMIN_PASSWORD": PASSWORD})
        self.api = signed_in(self.hub.process, f"https://127.0.0.1:{self.port}")
        stack.callback(self.api.close)
        self.servers = [Server(stack, self, f"gpu-{n + 1:02}", live_restore=n % 2 == 1) for n in range(servers)]
        for server in self.servers:
            server.await_status("online")

    def kill_gateway(self):
        """Answers whether one was running. The hub starts it again."""
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in self.hub.children() if self.hub.process.running else ():
                if "gpuyard.gateway" in child.cmdline():
                    child.kill()
                    return True
        return False

    def get(self, path, **query):
        """It waits for a hub that is starting."""

        def answer():
            with contextlib.suppress(httpx.TransportError):
                return self.api.get(path, params=query)
            return None

        return self.hub.process.wait_until(answer, f"an answer to {path}", timeout_s=120).raise_for_status()

    def listed(self, path):
        page = self.get(path, limit=200).json()
        items = page["items"]
        while page["next"]:
            page = self.get(path, limit=200, cursor=page["next"]).json()
            items += page["items"]
        return items
