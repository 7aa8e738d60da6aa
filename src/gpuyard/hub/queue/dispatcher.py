"""When the queue is planned: after each change that bears on it, one pass at a time, on a thread of its own."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from gpuyard.hub.live.waiting import Outlook, Waiter
from gpuyard.hub.queue import commit
from gpuyard.hub.queue.decision import Decision, decide
from gpuyard.hub.queue.situation import Situations
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, WORK, Topic
from gpuyard.scheduler.model import Start

QUEUE = Topic("queue")
_PASSED = Topic("passed")
STARTS_AT_ONCE = 32  # in one transaction; others' writes go between two
COMMIT_FOR_S = 1.0  # then the rest is planned anew, so that a thousand starts do not shut out a newcomer
# Eight starts in one transaction cost little more than two alone. So those of a burst wait, and longer on a busy hub.
GATHER_FACTOR, LEAST_GATHER_S, LONGEST_GATHER_S = 8, 0.1, 0.5
# Estimates cost more than starts. Unless someone waits for them, they get a tenth of the time at most.
FORECAST_REST_FACTOR, LEAST_FORECAST_REST_S = 10, 0.5
WAIT_FOR_ONE_S, WAIT_FOR_ALL_S = 4, 0.5


class Dispatcher:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._situations = hub.service(Situations)
        self.turn = asyncio.Lock()  # whoever holds it is alone in giving out room
        self._settled: Decision | None = None  # the last, if it left nothing to do
        self._forecast_due_at: float | None = None
        self._no_forecast_before = 0.0
        self._asked_for_forecast = False
        self._cost_s = 0.0
        self._started: Mapping[str, Start] = {}
        self._gather_until_s = 0.0

    async def serve(self) -> None:
        with self._hub.bus.watching(ROOM, WORK) as room:
            while True:
                async with self.turn:
                    await self._pass()
                self._hub.bus.publish([_PASSED])
                await asyncio.sleep(min(self._cost_s, COMMIT_FOR_S))  # the API gets the interpreter to itself
                await room.wait(self._forecast_due_at and self._forecast_due_at - time.time())
                left_s = self._gather_until_s - time.monotonic()
                if left_s > 0 and self._hub.queue.waiters and self._is_starting():
                    await asyncio.sleep(left_s)

    def _is_starting(self) -> bool:
        """Whether some of what was placed last has yet to run, which makes the next start one of a burst."""
        servers = filter(None, map(self._hub.fleet.find, {start.server_id for start in self._started.values()}))
        holdings = (holding for server in servers for holding in server.record.holdings)
        return any(holding.workload_id in self._started and not holding.started_at for holding in holdings)

    async def try_out(self, newcomer: Waiter) -> Decision:
        """With a workload that is not stored yet. Hold `turn`."""
        self._settled = None
        return await asyncio.to_thread(lambda: decide(self._situations.now(newcomer), with_forecast=True))

    async def explained(self, task_id: str | None = None) -> None:
        """Waits until all that waits, or that task, has had its first reason and estimate."""
        queue = self._hub.queue
        waiters = queue.waiters
        new = {
            id_ for id_ in waiters.keys() - queue.outlook.estimates.keys() if task_id in (None, waiters[id_].task_id)
        }
        with suppress(TimeoutError), self._hub.bus.watching(_PASSED) as passed:
            async with asyncio.timeout(WAIT_FOR_ONE_S if task_id else WAIT_FOR_ALL_S):
                while any(id_ in queue.waiters and id_ not in queue.outlook.estimates for id_ in new):
                    self._asked_for_forecast = True
                    self._hub.bus.publish([ROOM])
                    await passed.wait()

    async def _pass(self) -> None:
        queue = self._hub.queue
        with_forecast, self._asked_for_forecast = self._asked_for_forecast, False
        if not queue.waiters:
            self._settled, self._forecast_due_at, self._cost_s = None, None, 0
            self._show(Outlook())
            return
        with_forecast |= self._forecast_due_at is not None and self._forecast_due_at <= time.time()
        decision = await asyncio.to_thread(self._decide, with_forecast)
        if decision:
            self._settled = None
            if not await self._carry_out(decision):
                self._settled = decision
            self._show(decision.outlook(queue.outlook))

    def _decide(self, with_forecast: bool) -> Decision | None:
        """None where it would start nothing, as the last pass started nothing."""
        began_s, settled, decision = time.thread_time(), self._settled, None
        situation = self._situations.now()
        if with_forecast or not (settled and situation.starts_the_same_as(settled.situation)):
            decision = decide(situation, with_forecast=with_forecast)
        self._cost_s = time.thread_time() - began_s
        if decision and with_forecast:
            self._no_forecast_before = time.time() + max(LEAST_FORECAST_REST_S, FORECAST_REST_FACTOR * self._cost_s)
            self._forecast_due_at = decision.good_until and max(decision.good_until, self._no_forecast_before)
        elif decision or (settled and situation.context.running != settled.situation.context.running):
            self._forecast_due_at = max(time.time(), self._no_forecast_before)
        return decision

    async def _carry_out(self, decision: Decision) -> bool:
        """Answers whether there was anything to do."""
        write, fleet, plan = self._hub.store.write, self._hub.fleet, decision.plan
        if plan.preemptions:
            await write(partial(commit.preempt, decision=decision))
        ids, began_s = list(plan.starts), time.monotonic()
        until_s = began_s + max(COMMIT_FOR_S, 4 * self._cost_s)
        while ids and time.monotonic() < until_s:  # each commit announces WORK, so what is left gets another pass
            some, ids = ids[:STARTS_AT_ONCE], ids[STARTS_AT_ONCE:]
            plan.waits.update(await write(partial(commit.start_some, fleet=fleet, decision=decision, ids=some)))
        if plan.starts:
            each_s = (time.monotonic() - began_s) / len(plan.starts)
            gather_s = min(max(GATHER_FACTOR * each_s, LEAST_GATHER_S), LONGEST_GATHER_S)
            self._started, self._gather_until_s = plan.starts, time.monotonic() + gather_s
        for owner_id, server_id in decision.moves.items():
            await write(partial(commit.move_home, fleet=fleet, owner_id=owner_id, server_id=server_id))
        if hopeless := commit.hopeless(decision):
            await write(partial(commit.give_up, decision=decision, ids=hopeless))
        return bool(plan.starts or plan.preemptions or decision.moves)

    def _show(self, outlook: Outlook) -> None:
        before, self._hub.queue.outlook = self._hub.queue.outlook, outlook
        if outlook != before:
            self._hub.bus.publish([QUEUE, Topic("tasks"), Topic("containers")])


async def serve_queue(hub: Hub) -> None:
    await hub.service(Dispatcher).serve()
