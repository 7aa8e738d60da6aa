"""An agent that says exactly what a test tells it to, wrong things included."""

import contextlib
import secrets
import threading
from datetime import UTC, datetime, timedelta

import httpx
import msgspec
from websockets.exceptions import ConnectionClosed

from gpuyard.gpu.reading import GpuReading
from gpuyard.protocol import link
from gpuyard.protocol.facts import DockerFacts, HostFacts, HostLoad, Problem
from gpuyard.protocol.gangs import GangSupport, Uplink
from gpuyard.protocol.join import JOIN_PATH
from gpuyard.protocol.mounts import Storage
from gpuyard.protocol.workloads import WorkloadStatus
from tests.lab import wait_until
from tests.lab.sockets import connect

SHARED_STORAGE = Storage(shared_root="lab-nfs")  # so that a home ties no work to one server
GANGS = GangSupport(uplink=Uplink(address="192.0.2.7", mtu=1500))
DOCKER = DockerFacts(version="28.0.0", api_version="1.48")


class Puppet:
    def __init__(self, url, name, gpus=2, model="NVIDIA A100-SXM4-40GB"):
        self.url, self.name = url, name
        self.credential = secrets.token_hex(32)
        self.host = HostFacts(hostname=name, machine_id=f"machine-of-{name}", cpu_count=16, memory_total_mib=64_000)
        self.gpus = [
            GpuReading(
                index=index,
                minor=gpus - 1 - index,
                uuid=f"GPU-{name}-{index}",
                name=model,
                sampled_at=datetime.now(UTC),
                memory_total_mib=40960,
                memory_reserved_mib=500,
                memory_used_mib=0,
                processes=(),
            )
            for index in range(gpus)
        ]
        self.gpu_problem = None
        self.inventory = link.Inventory(docker=DOCKER, storage=SHARED_STORAGE, gangs=GANGS)
        self.statuses = {}
        self.deeds = {}
        # A call's type -> a function from the request to the result.
        self.answers = {"ping": lambda _: None, "keep-deeds": lambda request: self.deeds.update(request["deeds"])}
        self.orders, self.refusal, self.socket = {}, None, None
        self.network_rules = None
        self.silent = False
        self.tls = None
        self.clock_ahead = timedelta()
        self._reporting = threading.Lock()  # or an idle moment's report could follow a newer one

    def join(self, token):
        body = {"token": token, "credential": self.credential, "name": self.name, "machine_id": self.host.machine_id}
        response = httpx.post(self.url + JOIN_PATH, json=body, verify=False)
        self.id = response.json().get("server_id")
        return response

    def connect(self, tell_all=True):
        headers = {"Authorization": f"Bearer {self.credential}"}
        self._stack = contextlib.ExitStack()
        self.socket = self._stack.enter_context(
            connect(self.url.replace("http", "ws") + link.LINK_PATH, additional_headers=headers, ssl=self.tls)
        )
        self.silent = not tell_all
        self.send(
            link.Hello(
                protocol=1, agent_version="0.1", instance_id=secrets.token_hex(), ip_address="192.0.2.7", host=self.host
            )
        )
        if tell_all:
            self.send(link.Statuses(workloads=tuple(self.statuses.values())))
            self.send(self.inventory)
            self.report()
        threading.Thread(target=self._listen, args=[self.socket], daemon=True).start()

    def close(self):
        if self.socket:
            self._stack.close()

    def send(self, message):
        with contextlib.suppress(ConnectionClosed):
            self.socket.send(msgspec.json.encode(message).decode())

    def report(self):
        load = HostLoad(cpu_percent=12.5, memory_percent=40.1)
        with self._reporting:
            at = datetime.now(UTC) + self.clock_ahead
            self.send(link.Report(at=at, load=load, gpus=tuple(self.gpus), gpu_problem=self.gpu_problem))

    def set_gpu(self, index, **fields):
        self.gpus[index] = msgspec.structs.replace(self.gpus[index], **fields)
        self.report()

    def set_inventory(self, **fields):
        self.inventory = msgspec.structs.replace(self.inventory, **fields)
        self.send(self.inventory)

    def order(self, container, want="running"):
        def given():
            order = self.orders.get(container["id"])
            return order if order and order.want == want else None

        return wait_until(given, f"an order to have it {want}")

    def tell(self, order, phase, **fields):
        self.statuses[order.workload_id] = WorkloadStatus(
            workload_id=order.workload_id,
            generation=order.generation,
            attempt_id=order.attempt_id,
            phase=phase,
            gpu_uuids=order.spec.gpu_uuids,
            mig=order.spec.mig,
            share=order.spec.share,
            docker_id=f"docker-{order.workload_id}",
            **fields,
        )
        self.send(link.Statuses(workloads=tuple(self.statuses.values())))

    def begin(self, order):
        """The hub answers with the same order and Docker's id in it, which must not come as a change later."""
        self.tell(order, "running")
        wait_until(lambda: self.orders[order.workload_id].docker_id, "the order to name its container")

    def _listen(self, socket):
        with contextlib.suppress(ConnectionClosed):
            while True:
                try:
                    self._take(msgspec.json.decode(socket.recv(timeout=0.5), type=link.FromHub))
                except TimeoutError:
                    if not self.silent:
                        self.report()

    def _take(self, message):
        match message:
            case link.Orders():
                self.orders = {order.workload_id: order for order in message.orders}
            case link.NetworkRules():
                self.network_rules = message
            case link.Refused():
                self.refusal, self.refused_for_good = message.problem, message.final
            case link.Call() if not self.silent:
                request = msgspec.json.decode(message.request)
                if isinstance(result := self.answers[request["type"]](request), Problem):
                    self.send(link.Reply(call_id=message.call_id, problem=result))
                else:
                    self.send(link.Reply(call_id=message.call_id, result=msgspec.Raw(msgspec.json.encode(result))))
