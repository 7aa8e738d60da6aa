"""This server as the hub meets it: what it reports, and how it takes orders and calls."""

import asyncio
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import msgspec

from gpuyard.agent import power
from gpuyard.agent.bugs import keep_running, problem_of
from gpuyard.agent.builds.workshop import Workshop
from gpuyard.agent.doctor.watch import Doctor, Patient
from gpuyard.agent.edges import Container, EdgeError, Edges
from gpuyard.agent.engine_watch import EngineWatch
from gpuyard.agent.errands.desk import Desk
from gpuyard.agent.errands.runner import Errands
from gpuyard.agent.folder import FolderError
from gpuyard.agent.gangs.networks import GangNetworks
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.gpus.mig import Mig
from gpuyard.agent.gpus.topology import Topology
from gpuyard.agent.homes.homes import Homes
from gpuyard.agent.homes.moves import Moves
from gpuyard.agent.images.clearing import clear_images
from gpuyard.agent.images.pulls import Pulls
from gpuyard.agent.images.tidying import tidy_images
from gpuyard.agent.images.use import ImageUse
from gpuyard.agent.link.dialler import Link
from gpuyard.agent.load.watch import LoadWatch
from gpuyard.agent.networks import Networks
from gpuyard.agent.results.runs import Runs
from gpuyard.agent.workloads.journal import Journal
from gpuyard.agent.workloads.logs import read_log
from gpuyard.agent.workloads.recall import recall
from gpuyard.agent.workloads.reconciler import Reconciler
from gpuyard.agent.workloads.workload import Context
from gpuyard.protocol import bounds
from gpuyard.protocol.builds import BuildCall
from gpuyard.protocol.calls import (
    CancelPull,
    ClearImages,
    LogText,
    MigModeSet,
    OpenTunnel,
    Presence,
    PullImage,
    ReadLog,
    ReadPresence,
    Request,
    RunChecks,
    SetDrill,
    SetMigMode,
    ShutDown,
    TidyImages,
    TryLogin,
    Wake,
)
from gpuyard.protocol.facts import ContainerFacts, Problem
from gpuyard.protocol.homes import HomeRequest
from gpuyard.protocol.images import Login
from gpuyard.protocol.link import REPORT_INTERVAL_S, Call, Inventory, NetworkRules, Orders, Reply, Report, Statuses
from gpuyard.protocol.load import ReadLoad
from gpuyard.protocol.recall import Recall
from gpuyard.shared.race import race

# Each kind waits apart, so that members who read logs hold up no admin.
_CALLS_AT_ONCE: dict[type, int] = {ReadLog: 4, ClearImages: 1, TidyImages: 1, SetMigMode: 1, RunChecks: 1}
_GATHER_S = 0.02  # changes come in bursts
_UNKNOWN_CALL = Problem(code="unknown-call", detail="This server's agent is too old for that; upgrade it.")
_REQUEST = msgspec.json.Decoder(Request)


class Server:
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
        self._edges = edges
        self._journal = journal
        self._tasks = tasks
        self._changed = changed = asyncio.Event()
        self._slots = {kind: asyncio.Semaphore(count) for kind, count in _CALLS_AT_ONCE.items()}
        self._told: dict[type, object] = {}  # over the present link
        self.gpus = Gpus(edges.gpus, self._notice_gpus)
        self._networks = Networks(
            edges.engine,
            edges.host,
            journal.id,
            data,
            lambda: self._reconciler.network_numbers() + [owner.uid for owner in self._workshop.owners()],
            changed.set,
        )
        self._gangs = GangNetworks(
            edges, journal.id, lambda: self._networks.rules, lambda: self._reconciler.gangs(), changed.set
        )
        self._topology = Topology(edges.gpus, self.gpus, changed.set)
        self._workshop: Workshop = Workshop(
            edges.engine, self._networks, lambda id_: self._reconciler.entry(id_), data, tasks.create_task, changed.set
        )
        self._mig = Mig(edges, self.gpus, data, lambda: self._reconciler.unended(), changed.set)
        self._pulls = Pulls(edges.engine, tasks.create_task)
        self._image_use = ImageUse(data)
        self._logins: dict[str, Login] = {}
        self._loads = LoadWatch(edges.engine, self.gpus, lambda: self._reconciler.by_container(), changed.set)
        runs = Runs(edges.engine, data, tasks.create_task, changed.set)
        context = Context(
            engine=edges.engine,
            host=edges.host,
            gpus=self.gpus,
            journal=journal,
            networks=self._networks,
            gangs=self._gangs,
            mig=self._mig,
            homes=homes,
            arrivals=self._workshop.arrivals,
            loads=self._loads,
            runs=runs,
            spawn=tasks.create_task,
            login=lambda workload_id: self._logins.get(workload_id),
            on_gpu_start=lambda problem: self._doctor.notice_gpu_start(problem),
        )
        self._reconciler: Reconciler = Reconciler(context, changed.set)
        homes.on_change = changed.set
        moves = Moves(homes, edges.engine, lambda: self._reconciler.by_container().values())
        self._desk = Desk(edges, data, self._reconciler.entry, homes, moves, self._workshop, runs, self._loads.note_use)
        self._errands = Errands(self._desk, session, hub, tasks)
        self._engine_watch = EngineWatch(
            edges.engine, on_container=self._reconciler.notice, on_rescan=self._repair, on_change=self._notice_engine
        )
        patient = Patient(
            edges=edges,
            gpus=self.gpus,
            engine_watch=self._engine_watch,
            networks=self._networks,
            data=str(data),
            hub=hub,
            specs=lambda: {id_: entry.order.spec for id_, entry in self._reconciler.by_container().items()},
        )
        self._doctor: Doctor = Doctor(patient, tasks, changed.set)
        for part in (self._engine_watch, self._mig, self._topology, self._loads, self._image_use, self._doctor):
            tasks.create_task(keep_running(part.run))
        for loop in (homes.run, homes.tidy):
            tasks.create_task(keep_running(loop))

    async def converse(self, link: Link) -> None:
        """Until the link ends, which raises LinkDown or AgentRefused."""
        self._link, self._told = link, {}
        self._errands.hub = link.hub
        try:
            await self._gangs.notice_link(link.own_address)
            await race(self._listen(link), self._keep_reporting(), self._keep_telling())
        finally:
            link.ended = True

    def _notice_gpus(self) -> None:
        self._mig.woken.set()
        self._topology.woken.set()
        self._changed.set()

    def _notice_engine(self) -> None:
        if self._engine_watch.docker:
            running = [
                entry.order.spec.image
                for entry in self._reconciler.by_container().values()
                if entry.status.phase == "running"
            ]
            self._image_use.observe(
                self._engine_watch.images, self._engine_watch.containers, self._edges.engine.image_uses(), running
            )
        self._doctor.notice_docker()
        self._changed.set()

    def _needed_images(self) -> list[str]:
        return self._reconciler.needed_images() + self._pulls.under_way()

    async def _repair(self, containers: list[Container]) -> None:
        self._reconciler.recheck({container.id for container in containers if container.state == "running"})
        await self._networks.tidy()
        await self._gangs.tidy()

    async def _listen(self, link: Link) -> None:
        while True:
            match await link.receive():
                case Orders(orders=orders, paths=paths, logins=logins, share_grace_s=share_grace_s):
                    self._logins = logins
                    self._desk.homes.watch(paths)
                    self._loads.share_grace_s = share_grace_s
                    self._reconciler.hear(orders)
                case NetworkRules() as rules if self._networks.follow(rules):
                    self._tasks.create_task(self._networks.remember())
                    self._tasks.create_task(self._gangs.tidy())
                case Call() as call:
                    self._tasks.create_task(self._reply(link, call))

    async def _keep_reporting(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            next_at = loop.time() + REPORT_INTERVAL_S
            await self.gpus.refresh()
            await self._report()
            await asyncio.sleep(next_at - loop.time())

    async def _report(self) -> None:
        gpus, load = self.gpus, self._edges.host.load()
        self._told[Report] = gpus.layout
        await self._link.send(Report(at=datetime.now(UTC), load=load, gpus=gpus.rows, gpu_problem=gpus.problem))

    async def _keep_telling(self) -> None:
        while True:
            self._changed.clear()
            await self._tell_changes()
            await asyncio.sleep(_GATHER_S)
            await self._changed.wait()
            await self._reconciler.settle(_GATHER_S)

    async def _tell_changes(self) -> None:
        """The statuses come after what they depend on: the hub places work as soon as it has them."""
        await self._doctor.known.wait()
        await self._mig.known.wait()
        await self._desk.homes.known.wait()
        if Report in self._told and self._told[Report] != self.gpus.layout:
            await self._report()
        for make in (self._doctor.checkup, self._statuses, self._inventory, lambda: self._loads.activities):
            message = make()
            if message != self._told.get(type(message)):
                self._told[type(message)] = message
                await self._link.send(message)

    def _statuses(self) -> Statuses:
        return Statuses(workloads=self._reconciler.statuses())

    def _inventory(self) -> Inventory:
        ours = self._reconciler.by_container()
        containers = tuple(
            ContainerFacts(
                id=container.id,
                name=container.name,
                image=entry.order.spec.image if (entry := ours.get(container.id)) else container.image,
                image_id=container.image_id,
                running=container.state == "running",
                gpu_uuids=self.gpus.uuids(container.gpus),
                workload_id=entry.order.workload_id if entry else None,
            )
            for container in self._engine_watch.containers
        )
        return Inventory(
            docker=self._engine_watch.docker,
            docker_problem=self._engine_watch.problem,
            isolation_problem=self._networks.problem,
            containers=containers,
            images=self._image_use.stamped(self._engine_watch.images),
            awaited_builds=self._workshop.arrivals.awaited(),
            storage=self._desk.homes.storage,
            mig_profiles=self._mig.profiles,
            gangs=self._gangs.support,
            topology=self._topology.neighbours,
        )

    async def _reply(self, link: Link, call: Call) -> None:
        try:
            request = _REQUEST.decode(call.request)
            async with self._slots.get(type(request), nullcontext()):
                if link.ended:  # the hub has told its user that the call failed
                    return
                answer = await self._answer(request)
                result = bounds.encode(answer) if isinstance(answer, msgspec.Struct) else msgspec.json.encode(answer)
                await link.send(Reply(call_id=call.call_id, result=msgspec.Raw(result)))
            if isinstance(request, ShutDown):
                await power.shut_down(self._edges.host, request.reboot, self._doctor.notice_power_failure)
        except Exception as error:
            await link.send(Reply(call_id=call.call_id, problem=_problem(error)))

    async def _answer(self, request: Request) -> object:
        edges = self._edges
        if isinstance(request, HomeRequest):
            return await self._desk.moves.answer(request)
        if isinstance(request, BuildCall):
            return await self._workshop.answer(request)
        match request:
            case ReadLog():
                if entry := self._reconciler.entry(request.workload_id):
                    return await read_log(edges.engine, self._journal, entry, request.tail, request.after)
                return LogText(text="", cursor=request.after)
            case Recall():
                return await recall(request, self._journal, self._reconciler.entries, self._desk.homes.local)
            case ReadLoad():
                return self._loads.series_of(request.workload_id, request.only_latest)
            case OpenTunnel():
                await self._errands.begin(request)
            case ClearImages():
                cleared = await clear_images(edges.engine, request, self._needed_images())
                if cleared.removed and not request.dry_run:  # so that whoever looks next finds the space free
                    await self._doctor.read_disks()
                    await self._tell_changes()
                return cleared
            case TidyImages():
                return await tidy_images(edges, request, self._image_use.idle_since, self._needed_images)
            case PullImage():
                return await self._pulls.follow(request)
            case CancelPull():
                self._pulls.cancel(request.pull_id)
            case TryLogin():
                await edges.engine.try_login(request.login)
            case RunChecks():
                await asyncio.gather(self._doctor.check_now(), self._gangs.survey())
                await self._tell_changes()
                return self._doctor.checkup()
            case SetMigMode():
                outcome = await self._mig.set_mode(request.gpu_uuid, request.enabled)
                await self._tell_changes()
                return MigModeSet(outcome=outcome)
            case SetDrill():
                if edges.drills is None:
                    raise EdgeError("no-drills", "Only a simulated server acts out faults.")
                await edges.drills.set(request.drill, request.active)
                await asyncio.gather(self.gpus.read_now(), self._doctor.read_disks())
                await self._report()
                await self._tell_changes()
            case ShutDown():
                power.check_allowed(edges.host)
                self._doctor.notice_power_failure(None)  # so that the hub can tell a second failure from the first
                await self._tell_changes()
            case ReadPresence():
                return Presence(logins=await edges.host.logins(), connections=self._errands.tunnels.count)
            case Wake():
                power.wake(request, edges.host.interfaces())
        return None


def _problem(error: Exception) -> Problem:
    match error:
        case msgspec.DecodeError():
            return _UNKNOWN_CALL
        case FolderError():
            return Problem(code="journal-unreadable", detail=str(error))
    return problem_of(error)
