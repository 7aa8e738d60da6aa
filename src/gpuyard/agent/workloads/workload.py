"""Bringing one workload to its order. Each pass starts from the journal and the engine, so any pass can be repeated."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict, replace

from gpuyard.agent.bugs import problem_of
from gpuyard.agent.builds.arrivals import Arrivals, require_open, require_vouched
from gpuyard.agent.edges import Container, Engine, EngineRefused, Host
from gpuyard.agent.folder import FolderError
from gpuyard.agent.gangs.barrier import wait_for_all
from gpuyard.agent.gangs.networks import GangNetworks
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.gpus.mig import Mig
from gpuyard.agent.homes.homes import Homes
from gpuyard.agent.homes.mounts import with_mounts
from gpuyard.agent.load.watch import LoadWatch
from gpuyard.agent.networks import Networks, number_of
from gpuyard.agent.results.runs import Runs
from gpuyard.agent.workloads import failures
from gpuyard.agent.workloads.journal import Journal, Launch
from gpuyard.agent.workloads.keeper import Keeper
from gpuyard.agent.workloads.record import Record
from gpuyard.agent.workloads.spec import objection
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.cuda import TOO_OLD, Driver
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import Gang
from gpuyard.protocol.images import Login
from gpuyard.protocol.workloads import ContainerSpec, Order, Phase, PullProgress
from gpuyard.shared.race import wait_at_most

RETRY_S = 5.0
PROGRESS_INTERVAL_S = 0.5

_AFRESH = "Starting it again begins afresh from its image."
_VANISHED = Problem(code="container-removed", detail=f"Someone removed it on the server, and its files too. {_AFRESH}")
_FORGOTTEN = Problem(
    code="container-forgotten",
    detail=f"The agent has lost its record of it, and leaves it as it is on the server, for an admin. {_AFRESH}",
)
_WITHDRAWN = Problem(code="order-withdrawn", detail="The hub no longer asked for it when its agent was back.")


@dataclass(frozen=True)
class Context:
    engine: Engine
    host: Host
    gpus: Gpus
    journal: Journal
    networks: Networks
    gangs: GangNetworks
    mig: Mig
    homes: Homes
    arrivals: Arrivals
    loads: LoadWatch
    runs: Runs
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    login: Callable[[str], Login | None]  # for the pull of a workload, by its id
    on_gpu_start: Callable[[Problem | None], None]  # with the refusal, where there was one


class Workload:
    def __init__(self, record: Record, context: Context) -> None:
        self.record = record
        self._context = context
        self._engine = context.engine
        self._keeper = Keeper(record, context.engine, context.journal)
        self._heard: Order | None = None  # from the hub, since this process began
        self._passed_over = False  # the hub's orders have left it out, and it has had none
        self._woken = asyncio.Event()
        self._pull: asyncio.Task[None] | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self.work: asyncio.Task[None] | None = None
        if record.ended:
            context.runs.follow(record.entry)

    def hear(self, order: Order) -> None:
        if order == self._heard or order.generation < (self._heard or self.record.entry.order).generation:
            return
        self._heard, self._passed_over = order, False
        if self._pull and not self._wanted():
            self._pull.cancel()
        self.wake()

    def hear_none(self) -> None:
        """An attempt that has not begun would wait for an order, and hold its GPUs, for ever."""
        if not (self._heard or self._passed_over or self.record.ended):
            self._passed_over = True
            self.wake()

    def wake(self) -> None:
        self._woken.set()
        self.work = self.work or self._context.spawn(self._work())

    async def _work(self) -> None:
        while self._woken.is_set():
            self._woken.clear()
            try:
                await self._converge()
            except Exception as error:
                problem = problem_of(error)
                if not self.record.ended or self.record.entry.order.want == "removed":
                    self.record.show(problem=problem)
                await wait_at_most(self._woken, RETRY_S)
                self._woken.set()
        self.work = None

    def _wanted(self) -> bool:
        order = self._heard
        return order is not None and order.want == "running" and order.attempt_id == self.record.entry.status.attempt_id

    def _ordered_gang(self) -> Gang | None:
        return self._heard.spec.gang if self._heard and self._wanted() else None

    async def _converge(self) -> None:
        record = self.record
        await record.adopt(self._heard)
        order, status = record.entry.order, record.entry.status
        if status.phase == "removed":
            return
        container = await self._keeper.look()
        await self._follow(container)
        goes_on = order.want == "running" and order.attempt_id == status.attempt_id and not record.ended
        if goes_on and record.entry.launch and container and self._is_out_of_time(container, record.entry.launch):
            goes_on = False
        if goes_on and self._passed_over and record.entry.status.started_at is None:
            await self._end("failed", _WITHDRAWN)
            goes_on = False
        # Also where it was started by hand after its attempt ended: by now its GPUs may be someone else's.
        if container and container.state == "running" and not (goes_on and record.entry.launch):
            if not record.ended and not goes_on:
                record.show(phase="stopping")
            await self._engine.stop(container.id, order.grace_s)
            container = await self._keeper.look()
            await self._follow(container)
            if container and container.state == "running":
                raise EngineRefused("stop-stuck", "Docker could not stop the container; its GPU's driver may hang.")
        if goes_on:
            if order.spec.gang:
                await self._context.gangs.follow(order.spec.gang)
            # The journal alone starts nothing: the hub may have withdrawn the order while this agent was down.
            if record.entry.status.phase != "running" and self._wanted():
                await self._start(container)
        elif order.want == "removed":
            await self._remove()
        elif not record.ended:
            await self._end("exited")
        if order.attempt_id != record.entry.status.attempt_id:
            self._woken.set()
        await self._keeper.remove_replaced()

    def _is_out_of_time(self, container: Container, launch: Launch) -> bool:
        """Where it has time left, this also sets the alarm."""
        entry = self.record.entry
        if entry.order.spec.time_limit_s is None or container.started_at is None or container.state != "running":
            return False
        run_s = launch.run_s(container.started_at, datetime.now(UTC), self._context.host.boot_id())
        left_s = entry.order.spec.time_limit_s - run_s
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(left_s, self.wake) if left_s > 0 else None
        return left_s <= 0

    async def _follow(self, container: Container | None) -> None:
        record, launch = self.record, self.record.entry.launch
        if launch is None or record.ended:
            return
        if container is None:
            await self._end_vanished()
        elif container.started_at == launch.previous_start:
            return
        elif container.state == "running":
            phase = "stopping" if record.entry.status.phase == "stopping" else "running"
            status = replace(record.entry.status, phase=phase, started_at=container.started_at, problem=None)
            await record.save(status=status)
            self._context.loads.woken.set()
            self._context.runs.follow(record.entry)
        else:
            await self._end_exited(container, launch)

    async def _end_exited(self, container: Container, launch: Launch) -> None:
        entry, log = self.record.entry, ""
        attempt = self._context.loads.attempt_of(entry.order.workload_id, entry.status.attempt_id)
        # A stop ends a program with a code too, and an error in its log may be days old.
        is_unasked = entry.status.phase != "stopping"
        failed = container.exit_code and is_unasked
        if failed:
            with suppress(EngineRefused):
                log = await self._engine.last_words(container.id, failures.LAST_LINES, launch.log_after)
        unrunnable, boot_id = failures.unrunnable(container, log), self._context.host.boot_id()
        problem = unrunnable or failures.overtime(container, entry.order.spec, launch, boot_id)
        if is_unasked and not problem:
            problem = failures.restart(container, launch, boot_id)
        if failed and not problem:
            problem = failures.cause(container, entry.order.spec, log) or (attempt.fatal_news() if attempt else None)
        await self._end(
            "failed" if unrunnable else "exited",
            problem,
            started_at=container.started_at,
            ended_at=container.ended_at,
            exit_code=container.exit_code,
            used=attempt and attempt.used(),
        )

    async def _start(self, old: Container | None) -> None:
        record, context = self.record, self._context
        spec = record.entry.order.spec
        if problem := objection(spec):
            await self._end("failed", problem)
            return
        # An empty container never takes the place of one with files, or runs beside it, without a word.
        if old is None and record.entry.container:
            await self._end_vanished()
            return
        if record.entry.order.docker_id and record.entry.status.docker_id is None:
            await self._end("failed", _FORGOTTEN, docker_id=record.entry.order.docker_id)
            return
        try:
            if old is None:
                require_vouched(spec.image, spec.content_id)
                if not await self._engine.has_image(spec.image):
                    await self._fetch(spec.image)
                await require_open(self._engine, spec.image, spec.content_id)
            if spec.task and spec.task.code_id and self._wanted():
                await self._while_wanted(context.runs.code.wait(spec.task.code_id))
            await context.gpus.known.wait()
            if not self._wanted():
                return
            if spec.gpu_uuids and await self._refuse_old_driver(old.image_id if old else spec.image):
                return
            record.show(phase="starting", pull=None, problem=None)
            spec, mounts = await with_mounts(context.homes, record.entry.order.workload_id, spec)
            mounts += await context.runs.provide(record.entry.order.workload_id, spec)
            spec, nodes = await self._with_devices(spec)
            if spec.gang:
                network = await context.gangs.provide(spec.gang)
            else:
                network = await context.networks.provide_unfenced(number_of(spec))
            await self._keeper.provide(old, spec, network, nodes, mounts)
            container = await self._keeper.look()
            if container is None:
                await self._end_vanished()
            elif self._wanted():
                if spec.class_folder is not None and old and old.id == container.id:
                    await self._engine.rejoin_network(container.id, network)
                fence = [] if spec.gang else [context.networks.fence()]  # a gang's network came fenced
                account = [self._engine.add_account(container, spec)] if container.started_at is None else []
                await asyncio.gather(*fence, *account)  # the two slowest steps before Docker's start
                if spec.gang and not await wait_for_all(context.gangs, record, self._ordered_gang, self._woken):
                    return
                if not (old and old.id == container.id and record.entry.launch):
                    await record.promise(launch=Launch.of(container, context.host.boot_id()))
                elif container.started_at != record.entry.launch.previous_start:
                    self._woken.set()  # the request whose answer was lost has got through
                    return
                elif record.entry.launch.boot_id != context.host.boot_id():  # its uptime is of the boot before
                    await record.promise(launch=Launch.of(container, context.host.boot_id()))
                await self._engine.start(container.id)
                if spec.gpu_uuids:
                    context.on_gpu_start(None)
                self._woken.set()
        except EngineRefused as error:
            context.on_gpu_start(error.problem)
            await self._end("failed", error.problem)
            self._woken.set()
        except FolderError as error:
            await self._end("failed", Problem(code="journal-unwritable", detail=str(error)))
        finally:
            if spec.class_folder is not None:
                await context.homes.unpin(record.entry.order.workload_id)

    async def _refuse_old_driver(self, image: str) -> bool:
        """NVIDIA's hook would refuse it too, but with CDI the container would start and then find no GPU."""
        need, driver = await self._engine.cuda_need(image), Driver.of(self._context.gpus.rows)
        if need is None or driver.meets(need):
            return False
        detail = f"The image needs CUDA {need.text}, which is too new for this server's driver, {driver.version}."
        await self._end("failed", Problem(code=TOO_OLD, detail=detail), cuda_need=need)
        return True

    async def _with_devices(self, spec: ContainerSpec) -> tuple[ContainerSpec, tuple[str, ...]]:
        """The spec as the engine gets it, and its device nodes."""
        context, record = self._context, self.record
        if spec.mig is None:
            return spec, context.host.device_nodes(context.gpus.minors(spec.gpu_uuids)) if spec.gpu_uuids else ()
        uuid = await context.mig.provide(record.entry.status.attempt_id, spec.gpu_uuids[0], spec.mig)
        record.show(mig_uuid=uuid)
        # No nodes: the parent's would open the whole GPU once MIG is off, so the toolkit alone adds what it needs.
        return replace(spec, gpu_uuids=(uuid,)), ()

    async def _end(self, phase: Phase, problem: Problem | None = None, **changes: Any) -> None:
        """The hub gives the slices to the next workload as soon as it hears of the end."""
        if self._alarm:
            self._alarm.cancel()
        await self._context.mig.release(self.record.entry.status.attempt_id)
        await self._context.runs.glance(self.record.entry)
        if gang := self.record.entry.order.spec.gang:
            await self._context.gangs.release(gang)
        await self.record.end(phase, problem, **changes)

    async def _end_vanished(self) -> None:
        await self._end("failed", _VANISHED)
        await self.record.save(container=None)

    async def _fetch(self, image: str) -> None:
        shown_at = 0.0

        def progress(pull: PullProgress) -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at >= PROGRESS_INTERVAL_S:
                shown_at = time.monotonic()
                self.record.show(pull=pull)

        if not self._wanted():
            return
        self.record.show(phase="pulling", problem=None)
        login = self._context.login(self.record.entry.order.workload_id)
        await self._while_wanted(
            self._context.arrivals.wait(image, progress, lambda problem: self.record.show(problem=problem))
            if is_own_name(image)
            else self._engine.pull(image, progress, login)
        )

    async def _while_wanted(self, fetching: Coroutine[Any, Any, None]) -> None:
        self._pull = pull = asyncio.create_task(fetching)
        try:
            await asyncio.wait([pull])
        finally:
            self._pull = None
            pull.cancel()
        if not pull.cancelled():
            pull.result()

    async def _remove(self) -> None:
        record = self.record
        await self._keeper.remove()
        await self._context.runs.remove(record.entry)
        await self._context.mig.release(record.entry.status.attempt_id)
        await record.save(**asdict(record.entry.as_tombstone()))
        await self._context.networks.tidy()
        if record.entry.order.spec.gang:
            await self._context.gangs.tidy()
