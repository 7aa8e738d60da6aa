"""A hub and three servers, each on a machine of its own, and restarted as systemd would."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from gpuyard.agent.edges import Edges
from gpuyard.agent.run import run_agent
from gpuyard.agent.settings import Settings
from gpuyard.errors import GpuyardError
from gpuyard.hub.options import Options
from gpuyard.hub.serve import serve
from gpuyard.hub.users.first_admin import ensure_first_admin
from gpuyard.sim.blueprint import PYTORCH, Blueprint, Identity
from gpuyard.sim.disk import Disk, Run, StoredContainer
from gpuyard.sim.drills import SimDrills
from gpuyard.sim.gpus import SimGpus
from gpuyard.sim.hardware import A100_NODE
from gpuyard.sim.host import SimHost
from gpuyard.sim.images import preinstalled, published
from gpuyard.sim.mig import MigState
from gpuyard.sim.network import Cable
from gpuyard.sim.overlay import SimOverlay
from gpuyard.sim.programs import Job, Program
from tests.faults.docker import Daemon, Socket
from tests.faults.loop import Machine, Process

URL = "http://127.0.0.1:8470"
PASSWORD = "a long test password"
_GPUS = 3  # the last of each server has an outside process, an outside container, or MIG


class Service:
    def __init__(self, loop, name, machine, main, watch):
        self.name, self.machine, self.process = name, machine, None
        self._loop, self._main, self._watch = loop, main, watch

    async def keep_running(self):
        while True:
            if self.machine.is_on:
                self.process = Process(self._loop, self.name, self.machine).run(self._main())
                self._watch.note(f"{self.name} starts")
                error = await self.process.ended
                if error and not (self.machine.is_full and isinstance(error, GpuyardError)):
                    self._watch.failed(self.name, error, self.machine)
            await asyncio.sleep(self._loop.chance.choice((0.3, 0.3, 0.3, 1, 1, 3, 8)))


class Server(Service):
    def __init__(self, loop, number, folder, watch):
        name = f"gpu-{number}"
        super().__init__(loop, name, Machine(name, f"127.0.0.{10 + number}"), self._run_agent, watch)
        self.data, self.token = folder / name, None
        self._blueprint = Blueprint(name=name, number=number, machine=A100_NODE, gpu_count=_GPUS)
        self._identity = Identity("faults", number)
        self.uuids = self._identity.gpu_uuids(self._blueprint)
        self.disk = Disk(booted_s=loop.true_s(), images={image.id: image for image in preinstalled(self._blueprint)})
        self.daemon = Daemon(loop, self.machine, self._blueprint, self.disk, watch)
        self.daemon.server = self
        self.processes = []  # that someone started by hand
        self._standing = []  # the outside work that was there before the hub, so that no race excuses it
        if number == 1:
            self._standing.append(self.add_process(self.uuids[-1]))
        elif number == 2:
            self._standing.append(self.add_container(self.uuids[-1]))
        else:
            self.disk.mig[self.uuids[-1]] = MigState(enabled=True, pending=True)

    def add_process(self, uuid):
        program = Program.of(uuid, None, ("python3", "by_hand.py"))
        self.processes.append(Job(program=program, gpu_uuids=(uuid,), user="student-01", started_s=self._loop.true_s()))
        return self.processes[-1]

    def add_container(self, uuid):
        """It is named like one of ours."""
        id_ = self._identity.hex(f"container/{len(self.disk.containers)}/{self._loop.time()}")
        self.disk.containers[id_] = StoredContainer(
            id=id_,
            name=f"gpuyard-member1-by-hand-{id_[:12]}",
            image=PYTORCH,
            image_id=published(PYTORCH).id,
            user="root",
            program=Program.of(id_, PYTORCH, None),
            gpu_uuids=(uuid,),
            runs=[Run(self._loop.true_s())],
        )
        self.daemon._changed(id_)
        return self.disk.containers[id_]

    def taken_from_the_start(self):
        return {uuid for work in self._standing if getattr(work, "running", True) for uuid in work.gpu_uuids}

    def switch_off(self):
        self.machine.is_on = False
        self.process.kill()
        self.daemon.go_down(keep_containers=False)
        self.processes[:] = [job for job in self.processes if job in self._standing]  # a service, back at each boot

    def switch_on(self):
        self.disk.boot(A100_NODE.board, self._loop.true_s())
        self.machine.is_on = True

    def _jobs(self):
        return self.processes + self.daemon.jobs()

    async def _run_agent(self):
        blueprint, disk, clock = self._blueprint, self.disk, self._loop.true_s
        drills = SimDrills(disk, lambda: None, self.uuids, Cable())
        edges = Edges(
            gpus=SimGpus(blueprint, self.uuids, disk, lambda: None, drills, self._jobs, clock),
            engine=Socket(self._loop, self.daemon),
            host=SimHost(
                blueprint, self._identity.hex("machine")[:32], disk, self.daemon.stored, None, self._jobs, clock
            ),
            overlay=SimOverlay(blueprint),
        )
        await run_agent(Settings(data=self.data, hub=URL, token=self.token), edges)


class Yard:
    def __init__(self, loop, folder, watch):
        self.loop = loop
        machine = loop.listening_machine = Machine("hub", "127.0.0.1")
        self.hub = Service(loop, "hub", machine, partial(serve, Options(data=folder / "hub"), _with_an_admin), watch)
        self.servers = [Server(loop, number, folder, watch) for number in (1, 2, 3)]


@asynccontextmanager
async def _with_an_admin(hub):
    await ensure_first_admin(hub.store, PASSWORD)
    yield
