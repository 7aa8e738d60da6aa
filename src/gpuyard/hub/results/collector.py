"""Has the gateway move what servers' statuses call for: logs and outputs from them, and code to them.

All of it ends with a server's link, and begins again from the next statuses. So a restart is no special case.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.pods.messages import OUTPUTS_LOST, TakePodLog
from gpuyard.gateway.results.messages import GiveCode, TakeLog, TakenOutputs, TakeOutputs
from gpuyard.hub.errors import Conflict, StoreTrouble
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.pools import reach
from gpuyard.hub.results import rules
from gpuyard.hub.results.settings import GB, TaskFileSettings
from gpuyard.hub.results.storage import code_file, room_bytes, run_folder
from gpuyard.hub.results.tables import Result
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.results import Left
from gpuyard.protocol.workloads import WorkloadStatus

FIRST_PAUSE_S = 0.25
LONGEST_PAUSE_S = 30
OUTPUTS_AT_ONCE = 2  # from one server

logger = logging.getLogger("gpuyard.hub")


@dataclass
class Collecting:
    """What all servers' collectors share."""

    hub: Hub
    link_ids: "count[int]" = field(default_factory=count)
    promised_bytes: Counter[str] = field(default_factory=Counter)  # by owner, for outputs that are on their way
    problems: dict[str, str] = field(default_factory=dict)  # by run: why its last try failed

    def holdup(self, run: Workload) -> str | None:
        """Why its files do not come."""
        server = self.hub.fleet.find(run.assigned_server_id)
        return f"{server.name} is offline." if server and not server.link else self.problems.get(run.id)


class Collector:
    """For one link to one server."""

    def __init__(self, hub: Hub, server_id: str) -> None:
        self._hub, self._server_id = hub, server_id
        self._shared, self._gateway = hub.service(Collecting), hub.service(GatewayProcess)
        self._link_id = next(self._shared.link_ids)
        self._jobs: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(OUTPUTS_AT_ONCE)
        self._is_closed = False

    def follow(self, statuses: tuple[WorkloadStatus, ...]) -> None:
        """Once they are stored."""
        if self._is_closed:  # after a restore, work can be adopted when its link has ended
            return
        wanted: dict[tuple[str, str], tuple[str, Callable[[Workload], Awaitable[None]]]] = {}
        server = self._hub.fleet.find(self._server_id)
        has_cache = server and server.has_agent  # an agent takes code once for all its runs
        for status in statuses:
            run_id = status.workload_id
            if status.awaits_code:
                wanted["code", status.awaits_code if has_cache else run_id] = run_id, self._give_code
            if status.has_log:
                wanted["log", run_id] = run_id, self._take_log
            if status.left and status.left.output_files:
                wanted["outputs", run_id] = run_id, partial(self._take_outputs, status.left)
        for key in self._jobs.keys() - wanted.keys():
            self._jobs.pop(key).cancel()
        for key in wanted.keys() - self._jobs.keys():
            self._jobs[key] = asyncio.create_task(self._insist(*wanted[key]))

    def close(self) -> None:
        self.follow(())
        self._is_closed = True

    async def _insist(self, run_id: str, work: Callable[[Workload], Awaitable[None]]) -> None:
        # Only this server's own runs are looked at, so an agent cannot speak for another.
        own = select(Workload).where(Workload.id == run_id, Workload.assigned_server_id == self._server_id)
        pause_s = FIRST_PAUSE_S
        try:
            while True:
                try:
                    run = await self._hub.store.read(lambda db: db.scalar(own))
                    self._shared.problems.pop(run_id, None)
                    if run and run.task_id and not run.deleting:
                        await work(run)
                    return
                except (Conflict, StoreTrouble) as error:
                    if pause_s == FIRST_PAUSE_S * 8:
                        logger.warning("The files of the run %s wait: %s", run_id, error)
                    self._shared.problems[run_id] = str(error)
                except Exception:
                    logger.exception("The files of the run %s could not be moved; it is tried again", run_id)
                await asyncio.sleep(pause_s := min(2 * pause_s, LONGEST_PAUSE_S))
        finally:
            self._shared.problems.pop(run_id, None)

    async def _give_code(self, run: Workload) -> None:
        """For as long as a run waits for it."""
        while code_id := run.wish.code_id:
            file = str(code_file(self._hub, run.owner_id, code_id))
            order = GiveCode(server_id=self._server_id, workload_id=run.id, code_id=code_id, file=file)
            await self._gateway.ask(order, type(None))
            await asyncio.sleep(2)

    async def _take_log(self, run: Workload) -> None:
        result = await self._hub.store.read(lambda db: db.get(Result, run.id))
        if (result and result.log != "fetching") or not (run.attempt and run.attempt.spec.task):
            return
        folder, cap_bytes = str(run_folder(self._hub, run.id)), run.attempt.spec.task.log_cap_bytes
        order: TakeLog | TakePodLog = TakePodLog(workload_id=run.id, folder=folder, cap_bytes=cap_bytes)
        if not run.pool_id:
            order = TakeLog(
                server_id=self._server_id, link_id=self._link_id, workload_id=run.id, folder=folder, cap_bytes=cap_bytes
            )
        size_bytes = await self._gateway.ask(order, int)
        await self._until(run, lambda _: True)  # the end of a log can overtake the end of its run
        await self._hub.store.write_shared(lambda db: rules.took_log(db, run.id, size_bytes))

    async def _take_outputs(self, left: Left, run: Workload) -> None:
        """Again whenever its owner asks."""

        def limits(db: Session) -> tuple[TaskFileSettings, int]:
            return TaskFileSettings.read(db), room_bytes(db, run.owner_id) + db.get_one(Result, run.id).output_bytes

        promised = self._shared.promised_bytes
        while True:
            await self._until(run, lambda result: result.outputs == "fetching")
            async with self._slots:
                settings, room = await self._hub.store.read(limits)
                limit_bytes, limit = round(settings.outputs_gb * GB), f"the limit is {settings.outputs_gb:g} GB"
                if (room := max(0, room - promised[run.owner_id])) < limit_bytes:
                    limit_bytes, limit = room, f"the limit is {settings.gb_per_user:g} GB for a user's task files"
                order = TakeOutputs(
                    server_id=self._server_id,
                    workload_id=run.id,
                    folder=str(run_folder(self._hub, run.id)),
                    limit_bytes=limit_bytes,
                    expected_bytes=min(limit_bytes, left.output_bytes),
                )
                promised[run.owner_id] += order.expected_bytes
                try:
                    taken = await self._gateway.ask(order, TakenOutputs)
                    took = partial(rules.took_outputs, run_id=run.id, taken=taken, limit=limit)
                    await self._hub.store.write(partial(took, can_wait=reach.can_outputs_wait(self._hub, run)))
                except Conflict as error:
                    if error.code != OUTPUTS_LOST or not run.pool_id:
                        raise
                    await self._hub.store.write(partial(rules.lost_outputs, run_id=run.id, why=str(error)))
                finally:
                    promised[run.owner_id] -= order.expected_bytes

    async def _until(self, run: Workload, holds: Callable[[Result], bool]) -> None:
        with self._hub.bus.watching(Topic("task", run.task_id)) as changed:
            while not ((result := await self._hub.store.read(lambda db: db.get(Result, run.id))) and holds(result)):
                await changed.wait()
