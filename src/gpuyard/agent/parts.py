"""The parts of an agent, each joined to those that it needs."""

import asyncio
from pathlib import Path

import aiohttp

from gpuyard.agent.bugs import keep_running
from gpuyard.agent.builds.workshop import Workshop
from gpuyard.agent.doctor.watch import Doctor, Patient
from gpuyard.agent.edges import Container, Edges
from gpuyard.agent.engine_watch import EngineWatch
from gpuyard.agent.errands.desk import Desk
from gpuyard.agent.errands.runner import Errands
from gpuyard.agent.gangs.networks import GangNetworks
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.gpus.mig import Mig
from gpuyard.agent.gpus.topology import Topology
from gpuyard.agent.homes.homes import Homes
from gpuyard.agent.homes.moves import Moves
from gpuyard.agent.images.pulls import Pulls
from gpuyard.agent.images.use import ImageUse
from gpuyard.agent.load.watch import LoadWatch
from gpuyard.agent.networks import Networks
from gpuyard.agent.results.runs import Runs
from gpuyard.agent.workloads.journal import Journal
from gpuyard.agent.workloads.reconciler import Reconciler
from gpuyard.agent.workloads.workload import Context
from gpuyard.protocol.images import Login


class Parts:
    def __init__(
        self,
        edges: Edges,
        journal: Journal,
        homes: Homes,
        tasks: asyncio.TaskGroup,
        data: Path,
        hub: str,
        session: aiohttp.ClientSession,
    ) -> None:
        self.edges = edges
        self.journal = journal
        self.tasks = tasks
        self.changed = changed = asyncio.Event()
        self.gpus = Gpus(edges.gpus, self._notice_gpus)
        self.networks = Networks(
            edges.engine,
            edges.host,
            journal.id,
            data,
            lambda: self.reconciler.network_numbers() + [owner.uid for owner in self.workshop.owners()],
            changed.set,
        )
        self.gangs = GangNetworks(
            edges, journal.id, lambda: self.networks.rules, lambda: self.reconciler.gangs(), changed.set
        )
        self.topology = Topology(edges.gpus, self.gpus, changed.set)
        self.workshop: Workshop = Workshop(
            edges.engine, self.networks, lambda id_: self.reconciler.entry(id_), data, tasks.create_task, changed.set
        )
        self.mig = Mig(edges, self.gpus, data, lambda: self.reconciler.unended(), changed.set)
        self.pulls = Pulls(edges.engine, tasks.create_task)
        self.image_use = ImageUse(data)
        self.logins: dict[str, Login] = {}
        self.loads = LoadWatch(edges.engine, self.gpus, lambda: self.reconciler.by_container(), changed.set)
        runs = Runs(edges.engine, data, tasks.create_task, changed.set)
        context = Context(
            engine=edges.engine,
            host=edges.host,
            gpus=self.gpus,
            journal=journal,
            networks=self.networks,
            gangs=self.gangs,
            mig=self.mig,
            homes=homes,
            arrivals=self.workshop.arrivals,
            loads=self.loads,
            runs=runs,
            spawn=tasks.create_task,
            login=lambda workload_id: self.logins.get(workload_id),
            on_gpu_start=lambda problem: self.doctor.notice_gpu_start(problem),
        )
        self.reconciler: Reconciler = Reconciler(context, changed.set)
        homes.on_change = changed.set
        moves = Moves(homes, edges.engine, lambda: self.reconciler.by_container().values())
        self.desk = Desk(edges, data, self.reconciler.entry, homes, moves, self.workshop, runs, self.loads.note_use)
        self.errands = Errands(self.desk, session, hub, tasks)
        self.engine_watch = EngineWatch(
            edges.engine, on_container=self.reconciler.notice, on_rescan=self._repair, on_change=self._notice_engine
        )
        patient = Patient(
            edges=edges,
            gpus=self.gpus,
            engine_watch=self.engine_watch,
            networks=self.networks,
            data=str(data),
            hub=hub,
            specs=lambda: {id_: entry.order.spec for id_, entry in self.reconciler.by_container().items()},
        )
        self.doctor: Doctor = Doctor(patient, tasks, changed.set)
        for part in (self.engine_watch, self.mig, self.topology, self.loads, self.image_use, self.doctor):
            tasks.create_task(keep_running(part.run))
        for loop in (homes.run, homes.tidy):
            tasks.create_task(keep_running(loop))

    def _notice_gpus(self) -> None:
        self.mig.woken.set()
        self.topology.woken.set()
        self.changed.set()

    def _notice_engine(self) -> None:
        if self.engine_watch.docker:
            running = [
                entry.order.spec.image
                for entry in self.reconciler.by_container().values()
                if entry.status.phase == "running"
            ]
            self.image_use.observe(
                self.engine_watch.images, self.engine_watch.containers, self.edges.engine.image_uses(), running
            )
        self.doctor.notice_docker()
        self.changed.set()

    def needed_images(self) -> list[str]:
        return self.reconciler.needed_images() + self.pulls.under_way()

    async def _repair(self, containers: list[Container]) -> None:
        self.reconciler.recheck({container.id for container in containers if container.state == "running"})
        await self.networks.tidy()
        await self.gangs.tidy()
