"""The doctor inside a running agent: it keeps a Checkup current."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from gpuyard.agent.bugs import unexpected
from gpuyard.agent.doctor.checks import Seen, findings
from gpuyard.agent.doctor.disks import Places, fillers, level
from gpuyard.agent.doctor.findings import warning
from gpuyard.agent.edges import EdgeError, Edges
from gpuyard.agent.engine_watch import EngineWatch
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.networks import Networks
from gpuyard.agent.setups import EngineSetup, HostSetup
from gpuyard.protocol.facts import DockerFacts, Problem
from gpuyard.protocol.health import Disk, Finding
from gpuyard.protocol.link import Checkup
from gpuyard.protocol.workloads import ContainerSpec
from gpuyard.shared.race import race, wait_at_most

DISK_INTERVAL_S = 2.0
SURVEY_INTERVAL_S = 300.0
REMEASURE_S = 6 * 3600.0
_REMEASURE_PERCENT = 2
_REST_FACTOR = 10  # measuring a disk takes at most a tenth of the time
_NEWS_PERCENT = 1
_ENGINE_PATIENCE_S = 5.0
_SHOW_LOG = "sudo journalctl -u gpuyard-agent"


@dataclass(frozen=True, kw_only=True)
class Patient:
    edges: Edges
    gpus: Gpus
    engine_watch: EngineWatch
    networks: Networks
    data: str
    hub: str
    specs: Callable[[], Mapping[str, ContainerSpec]]  # by container id


class Doctor:
    def __init__(self, patient: Patient, tasks: asyncio.TaskGroup, on_change: Callable[[], None]) -> None:
        self._patient, self._tasks, self._on_change = patient, tasks, on_change
        self._host = HostSetup()
        self._engine: EngineSetup | None = None
        self._places = Places(data=patient.data)
        self._surveyed_docker: DockerFacts | None = None
        self._survey_due = asyncio.Event()
        self._by_place: dict[str, Disk] = {}
        self._disks: dict[str, Disk] = {}  # by mount point, as last told
        self._measured: dict[str, tuple[Disk, float]] = {}  # and when
        self._measuring = False
        self._rest_until_s = 0.0
        self._toolkit_refused = False
        self._power_problem: Problem | None = None
        self._judged: tuple[Seen, tuple[Finding, ...]] | None = None
        self.known = asyncio.Event()

    async def run(self) -> None:
        await self._patient.engine_watch.known.wait()
        try:
            await self._survey()
        finally:
            self.known.set()
        await race(self._keep_reading_disks(), self._keep_surveying())

    def checkup(self) -> Checkup:
        patient = self._patient
        root = self._places.docker
        seen = Seen(
            host=self._host,
            hub=patient.hub,
            driver=next((gpu.driver for gpu in patient.gpus.rows if gpu.driver), None),
            driver_problem=patient.gpus.problem,
            docker=patient.engine_watch.docker,
            docker_problem=patient.engine_watch.problem,
            engine=self._engine,
            isolation_problem=patient.networks.problem,
            disks=tuple(map(self._without_deleted_images, self._disks.values())),
            unread_root=None if root in self._by_place else root,
            toolkit_refused=self._toolkit_refused,
            power_problem=self._power_problem,
        )
        if self._judged is None or self._judged[0] != seen:
            try:
                self._judged = seen, findings(seen)
            except Exception as error:
                problem, cure = unexpected(error), "Report it, with the agent's log."
                self._judged = seen, (warning("doctor", problem.code, problem.detail, cure, _SHOW_LOG),)
        drills = patient.edges.drills
        return Checkup(findings=self._judged[1], disks=seen.disks, drills=drills.under_way() if drills else None)

    def _without_deleted_images(self, disk: Disk) -> Disk:
        """Its next measuring may be hours away."""
        if not disk.users:
            return disk
        held = {name for image in self._patient.engine_watch.images for name in (*image.tags, image.id[:19])}
        return replace(disk, users=tuple(user for user in disk.users if user.kind != "image" or user.name in held))

    async def check_now(self) -> None:
        await self.known.wait()
        self._power_problem = None
        self._measured.clear()
        await asyncio.gather(self._survey(), self._patient.gpus.read_now(), self._tidy())
        await self.read_disks(exactly=True)

    def notice_docker(self) -> None:
        docker = self._patient.engine_watch.docker
        if docker is None:  # it looks for the toolkit again when it starts
            self._toolkit_refused = False
        if docker != self._surveyed_docker and self.known.is_set():
            self._survey_due.set()

    def notice_gpu_start(self, problem: Problem | None) -> None:
        if problem is None or problem.code == "no-nvidia-toolkit":
            self._toolkit_refused = problem is not None
            self._on_change()

    def notice_power_failure(self, problem: Problem | None) -> None:
        self._power_problem = problem
        self._on_change()

    async def read_disks(self, *, exactly: bool = False) -> None:
        """A small change is no news, unless `exactly` says that someone looks for it."""
        self._by_place = await self._patient.edges.host.disks(self._places.paths)
        disks = {disk.path: self._as_told(disk, exactly) for disk in self._by_place.values()}
        if disks != self._disks:
            self._disks = disks
            self._on_change()
        if not self._measuring and (due := next(filter(self._needs_measuring, disks.values()), None)):
            self._measuring = True
            self._tasks.create_task(self._measure(due))

    def _as_told(self, disk: Disk, exactly: bool) -> Disk:
        told = self._disks.get(disk.path)
        if told and not exactly and level(told) == level(disk) and abs(told.percent - disk.percent) < _NEWS_PERCENT:
            return told
        return replace(disk, users=told.users) if told and level(disk) else disk

    def _needs_measuring(self, disk: Disk) -> bool:
        if not level(disk):
            self._measured.pop(disk.path, None)
            return False
        if time.monotonic() < self._rest_until_s:
            return False
        if disk.path not in self._measured:
            return True
        then, at_s = self._measured[disk.path]
        changed = level(then) != level(disk) or abs(then.percent - disk.percent) >= _REMEASURE_PERCENT
        return changed or time.monotonic() - at_s > REMEASURE_S

    async def _measure(self, disk: Disk) -> None:
        began_s = time.monotonic()
        try:
            users = await fillers(self._patient.edges, self._places, self._by_place, disk, self._patient.specs())
        except Exception as error:
            unexpected(error)
            users = ()
        now_s = time.monotonic()
        self._measured[disk.path] = disk, now_s
        self._measuring, self._rest_until_s = False, began_s + _REST_FACTOR * (now_s - began_s)
        if (told := self._disks.get(disk.path)) and level(told):
            self._disks[disk.path] = replace(told, users=users)
            self._on_change()

    async def _keep_reading_disks(self) -> None:
        while True:
            await asyncio.sleep(DISK_INTERVAL_S)
            await self.read_disks()

    async def _keep_surveying(self) -> None:
        while True:
            self.notice_docker()
            await wait_at_most(self._survey_due, SURVEY_INTERVAL_S)
            self._survey_due.clear()
            await self._survey()

    async def _survey(self) -> None:
        edges = self._patient.edges
        self._surveyed_docker = self._patient.engine_watch.docker
        self._host = await edges.host.setup()
        # The last setup stands while Docker is away: a full disk is often why it is.
        with suppress(EdgeError, TimeoutError):
            if self._surveyed_docker:
                async with asyncio.timeout(_ENGINE_PATIENCE_S):
                    self._engine = await edges.engine.setup()
        self._places = Places.of(self._patient.data, self._host, self._engine)
        await self.read_disks()
        self._on_change()

    async def _tidy(self) -> None:
        # Not cancelled when it is late: the firewall's rules would be left half made.
        await asyncio.wait([self._tasks.create_task(self._patient.networks.tidy())], timeout=_ENGINE_PATIENCE_S)
