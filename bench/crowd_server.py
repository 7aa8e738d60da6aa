"""One server of a crowd. It speaks the agent's protocol and backs off as the agent does, with nothing behind it."""

import asyncio
import hashlib
import random
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

import aiohttp
import msgspec

from gpuyard import __version__
from gpuyard.agent.link.dialler import PING_AFTER_S
from gpuyard.agent.run import FIRST_RETRY_S, LONGEST_RETRY_S
from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.gpu.topology import Neighbours
from gpuyard.protocol import link
from gpuyard.protocol.facts import ContainerFacts, DockerFacts, HostFacts, HostLoad, ImageFacts, Problem
from gpuyard.protocol.gangs import GangSupport, Uplink
from gpuyard.protocol.health import Disk, Finding
from gpuyard.protocol.join import JOIN_PATH
from gpuyard.protocol.mounts import Storage
from gpuyard.protocol.results import Left
from gpuyard.protocol.workloads import ENDED, WorkloadStatus

GPUS = 8
VARIANTS = 3  # of a report. They take turns, so every figure changes each second
MODELS = (("NVIDIA H100 80GB HBM3", 81559), ("NVIDIA A100-SXM4-40GB", 40960), ("NVIDIA L40S", 46068))
CHECKS = ("driver", "docker", "toolkit", "live-restore", "disk", "proxy", "isolation")
BORN = datetime(2001, 2, 3, 4, 5, 6, 789012, UTC)  # in a report, the time of sending takes its place
_BORN = msgspec.json.encode(BORN)
_FROM_HUB = msgspec.json.Decoder(link.FromHub)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


IMAGES = tuple(
    ImageFacts(
        id=f"sha256:{digest(tag)}",
        tags=(tag,),
        digests=(f"{tag.partition(':')[0]}@sha256:{digest(tag * 2)}",),
        size_bytes=9 * 10**9,
        created_at=BORN,
    )
    for tag in (f"vision-lab/train:{version}" for version in range(20))
)
IMAGE = IMAGES[0].tags[0]


class CrowdServer:
    """Work whose command is `sleep N` ends after N seconds. Every 20th server has outside work on a GPU."""

    def __init__(self, session, number):
        self.name, self.id, self.number = f"gpu-{number:04}", None, number
        self.uuids = [f"GPU-{uuid.UUID(digest(f'{self.name}/{index}')[:32])}" for index in range(GPUS)]
        self.sent = self.lost_links = 0
        self._session, self._credential, self._instance_id = session, digest(self.name), uuid.uuid4().hex
        self._address = f"198.18.{number // 250}.{number % 250 + 1}"
        self._statuses, self._fixed, self._reports = {}, {}, []
        self._socket = self._task = None
        self._born_at = datetime.now(UTC)
        self._changed = asyncio.Event()

    async def join(self, token):
        body = {"token": token, "credential": self._credential, "name": self.name, "machine_id": self.name}
        async with self._session.post(JOIN_PATH, json=body, raise_for_status=True) as answer:
            return (await answer.json())["server_id"]

    def come(self):
        self._task = asyncio.create_task(self._stay_linked())

    async def go(self):
        self._task.cancel()
        await asyncio.wait([self._task])

    def set_gpu(self, index, **fields):
        """Fixes fields of a GpuReading, from the next report on."""
        self._fixed[index] = fields
        self._reports = []

    async def _stay_linked(self):
        delay_s, headers = FIRST_RETRY_S, {"Authorization": f"Bearer {self._credential}"}
        while True:
            dialled_at = time.monotonic()
            with suppress(aiohttp.ClientError, OSError):
                async with self._session.ws_connect(link.LINK_PATH, headers=headers, heartbeat=PING_AFTER_S) as socket:
                    self._socket = socket
                    await self._converse()
                self.lost_links += 1
            lasted = time.monotonic() - dialled_at > LONGEST_RETRY_S
            delay_s = FIRST_RETRY_S if lasted else min(2 * delay_s, LONGEST_RETRY_S)
            await asyncio.sleep(random.uniform(delay_s / 4, delay_s))

    async def _converse(self):
        loops = []
        try:
            await self._send(self._hello())
            async for frame in self._socket:
                match _FROM_HUB.decode(frame.data) if frame.type == aiohttp.WSMsgType.TEXT else None:
                    case link.Welcome():
                        loops = [asyncio.create_task(each()) for each in (self._keep_telling, self._keep_reporting)]
                    case link.Orders(orders=orders):
                        self._obey(orders)
                    case link.Call(call_id=call_id, request=request):
                        problem = Problem(code="unknown-call", detail="A server of a crowd cannot do that.")
                        is_ping = msgspec.json.decode(request)["type"] == "ping"
                        await self._send(link.Reply(call_id=call_id, problem=None if is_ping else problem))
        finally:
            for loop in loops:
                loop.cancel()

    async def _send(self, message):
        with suppress(aiohttp.ClientError, OSError):
            data = message if isinstance(message, bytes) else msgspec.json.encode(message)
            await self._socket.send_frame(data, aiohttp.WSMsgType.TEXT)

    async def _keep_reporting(self):
        phase_s = random.random()  # servers that came at once would report in step, which costs a hub less
        while True:
            self._reports = self._reports or [msgspec.json.encode(self._report()) for _ in range(VARIANTS)]
            self.sent += 1
            await self._send(self._reports[self.sent % VARIANTS].replace(_BORN, msgspec.json.encode(datetime.now(UTC))))
            await asyncio.sleep(0.01 + (phase_s - time.time() - 0.01) % link.REPORT_INTERVAL_S)

    async def _keep_telling(self):
        findings = tuple(Finding(check=each, code=each, verdict="ok", detail=f"The {each} is fine.") for each in CHECKS)
        disk = Disk(path="/var/lib/docker", used_bytes=10**12, free_bytes=3 * 10**12)
        await self._send(link.Checkup(findings=findings, disks=(disk,)))
        told = {}
        while True:
            self._changed.clear()
            statuses = link.Statuses(workloads=tuple(self._statuses.values()))
            for message in (statuses, self._inventory(), link.Activities(workloads=())):
                if message != told.get(type(message)):
                    told[type(message)] = message
                    await self._send(message)
            await self._changed.wait()

    def _obey(self, orders):
        before = self._statuses
        self._statuses = {id_: status for id_, status in before.items() if status.phase != "removed"}
        for order in orders:
            self._statuses[order.workload_id] = self._follow(order, before.get(order.workload_id))
        if self._statuses != before:
            self._notice()

    def _follow(self, order, status):
        if status is None or status.attempt_id != order.attempt_id:
            status = WorkloadStatus(
                workload_id=order.workload_id,
                generation=order.generation,
                attempt_id=order.attempt_id,
                phase="running",
                gpu_uuids=order.spec.gpu_uuids,
                share=order.spec.share,
                docker_id=digest(order.workload_id),
                started_at=datetime.now(UTC),
            )
            match order.spec.command:
                case ("sleep", seconds):
                    asyncio.get_running_loop().call_later(float(seconds), self._finish, order)
        if order.want != "running":
            status = _ended(status, order)
        phase = "removed" if order.want == "removed" else status.phase
        return msgspec.structs.replace(status, generation=order.generation, phase=phase)

    def _finish(self, order):
        if (status := self._statuses.get(order.workload_id)) and status.attempt_id == order.attempt_id:
            self._statuses[order.workload_id] = _ended(status, order)
            self._notice()

    def _notice(self):
        self._reports = []
        self._changed.set()

    def _hello(self):
        host = HostFacts(
            hostname=self.name,
            machine_id=self.name,
            os="Ubuntu 24.04.1 LTS",
            kernel="6.8.0-45-generic",
            architecture="x86_64",
            cpu_model="AMD EPYC 9454 48-Core Processor",
            cpu_count=192,
            memory_total_mib=1_547_000,
            booted_at=BORN,
        )
        return link.Hello(
            protocol=link.VERSION,
            agent_version=__version__,
            instance_id=self._instance_id,
            ip_address=self._address,
            host=host,
        )

    def _inventory(self):
        containers = tuple(
            ContainerFacts(
                id=status.docker_id,
                name=f"gpuyard-{id_}",
                image=IMAGE,
                image_id=IMAGES[0].id,
                running=status.phase == "running",
                gpu_uuids=status.gpu_uuids,
                workload_id=id_,
            )
            for id_, status in self._statuses.items()
            if status.phase != "removed"
        )
        return link.Inventory(
            docker=DockerFacts(version="28.0.0", api_version="1.48", live_restore=True),
            containers=containers,
            images=tuple(msgspec.structs.replace(image, last_used_at=self._born_at) for image in IMAGES),
            storage=Storage(shared_root="lab-nfs"),
            gangs=GangSupport(uplink=Uplink(address=self._address, mtu=9000)),
            topology={id_: Neighbours(nvlink_group="0", pcie_root=f"{n // 4}") for n, id_ in enumerate(self.uuids)},
        )

    def _report(self):
        running = [status for status in self._statuses.values() if status.phase == "running"]
        users = {id_: status.docker_id for status in running for id_ in status.gpu_uuids}
        if self.number % 20 == 19:
            users.setdefault(self.uuids[-1], None)
        load = HostLoad(cpu_percent=random.randrange(1000) / 10, memory_percent=random.randrange(1000) / 10)
        return link.Report(at=BORN, load=load, gpus=tuple(self._gpu(index, users) for index in range(GPUS)))

    def _gpu(self, index, users):
        (name, total_mib), id_ = MODELS[self.number % len(MODELS)], self.uuids[index]
        busy = id_ in users
        used_mib = random.randrange(20_000, 38_000) if busy else 0
        process = GpuProcess(
            pid=400_000 + index,
            type="C",
            name="/opt/conda/bin/python",
            command=f"/opt/conda/bin/python -u train.py --config configs/vit_large.yaml --local-rank {index}",
            used_memory_mib=used_mib,
            user="10001",
            container_id=users.get(id_),
        )
        reading = GpuReading(
            index=index,
            sampled_at=BORN,
            minor=index,
            uuid=id_,
            name=name,
            driver="570.86.15",
            cuda="12.8",
            gpu_percent=random.randrange(60, 101) if busy else 0,
            encoder_percent=0,
            decoder_percent=0,
            memory_total_mib=total_mib,
            memory_reserved_mib=512,
            memory_used_mib=used_mib,
            temperature_c=random.randrange(55, 80) if busy else random.randrange(30, 36),
            power_w=random.randrange(250_000, 390_000) / 1000 if busy else random.randrange(50_000, 70_000) / 1000,
            power_limit_w=400.0,
            processes=(process,) if busy else (),
        )
        return msgspec.structs.replace(reading, **self._fixed.get(index, {}))


def _ended(status, order):
    if status.phase in ENDED:
        return status
    left = Left() if order.spec.task else None
    return msgspec.structs.replace(status, phase="exited", exit_code=0, ended_at=datetime.now(UTC), left=left)
