"""One event loop on virtual time, whose callbacks belong to processes that can be frozen or killed at any of them."""

import asyncio
import contextvars
import heapq
import random
from concurrent.futures import Future
from dataclasses import dataclass, field

EPOCH_S = 1_736_150_400.0  # in the past, so that no real file looks old
STEP_S = 1e-5  # what a callback takes; with none, a wait for the clock could spin for ever
_PROCESS = contextvars.ContextVar("process")


@dataclass(eq=False)
class Machine:
    name: str
    address: str
    is_on: bool = True
    is_full: bool = False
    was_full: bool = False
    cut_in: int = 0  # the cuts under way
    cut_out: int = 0
    delay_s: float = 0
    repeats: int = 0  # the next messages on its link to send twice
    jumps: list = field(default_factory=lambda: [(0.0, 0.0)])  # since when its clock is ahead, and by how much

    def clock_at(self, true_s):
        return true_s + next(ahead_s for since_s, ahead_s in reversed(self.jumps) if since_s <= true_s)


class Process:
    """A killed one is kept whole, since freeing a coroutine would run its `finally`."""

    def __init__(self, loop, name, machine):
        self.name, self.machine = name, machine
        self.alive = True
        self.parked = None  # its callbacks, while it is frozen or dead
        self.doom = None  # the kind of moment at which it dies, and how many of them it has left
        self.at_death = []  # what a kernel does: closing sockets, and letting go of locks
        self.ended = loop.create_future()
        self.context = contextvars.Context()
        self.context.run(_PROCESS.set, self)
        self._loop = loop

    def spawn(self, coroutine):
        return self._loop.create_task(coroutine, context=self.context.copy())

    def run(self, coroutine):
        self.spawn(coroutine).add_done_callback(self._exit, context=self.context)
        return self

    def _exit(self, main):
        self.kill(main.exception())

    def passes(self, moment):
        """Answers whether it lives through it."""
        if self.doom and self.doom[0] == moment:
            self.doom = moment, self.doom[1] - 1
            if not self.doom[1]:
                self.kill()
        return self.alive

    def kill(self, error=None):
        if self.alive:
            self.alive, self.doom, self.parked = False, None, self.parked or []
            for action in self.at_death:
                action()
            self.ended.set_result(error)

    def freeze(self):
        self.parked = self.parked or []

    def thaw(self):
        if self.alive and self.parked is not None:
            self._loop._ready.extend(self.parked)
            self.parked = None


class _Work(Future):
    def __init__(self, work):
        super().__init__()
        self._work = [work]

    def run(self):
        if self._work and (work := self._work.pop()) and self.set_running_or_notify_cancel():
            try:
                self.set_result(work())
            except Exception as error:
                self.set_exception(error)

    def result(self, timeout=None):
        self.run()  # whoever blocks on it would wait for ever
        return super().result(timeout)


class Loop(asyncio.BaseEventLoop):
    def __init__(self, seed, shift_clock):
        super().__init__()
        self.chance = random.Random(f"timing {seed}")
        self.tasks = {}  # each that there ever was, with its number
        self.owners = {}  # the process of each
        self.world = self.current = Process(self, "world", Machine("desk", "127.0.0.9"))
        self._now_s = 0.0
        self._shift_clock, self._clock_s = shift_clock, 0.0
        self._busy_until_s = {}

    def time(self):
        return self._now_s

    def true_s(self):
        return EPOCH_S + self._now_s

    def create_task(self, coroutine, *, context=None, **options):
        context = contextvars.copy_context() if context is None else context
        if _PROCESS not in context:
            context.run(_PROCESS.set, self.current)
        task = super().create_task(coroutine, context=context, **options)
        self.tasks[task], self.owners[task] = len(self.tasks), context[_PROCESS]
        return task

    def as_thread(self, pool, work):
        """Whole, and a little later. Only a pool of one thread keeps its order."""
        done = _Work(work)
        at_s = self._now_s + self.chance.choice((0.0002, 0.001, 0.005, 0.03)) * self.chance.random()
        if pool._max_workers == 1:
            at_s = self._busy_until_s[pool] = max(at_s, self._busy_until_s.get(pool, 0) + STEP_S)
        self.call_at(at_s, done.run, context=self.current.context.copy())
        return done

    def add_signal_handler(self, *_):
        pass

    def _write_to_self(self):
        pass

    def _run_once(self):
        ready, timers = self._ready, self._scheduled
        if not ready:
            self._now_s = max(self._now_s, timers[0].when())
        while timers and timers[0].when() <= self._now_s:
            ready.append(heapq.heappop(timers))
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle.cancelled():
                continue
            process = self.current = handle._context.get(_PROCESS, self.world)
            if process.parked is not None:
                process.parked.append(handle)
                continue
            self._now_s += STEP_S
            was_s, self._clock_s = self._clock_s, self._now_s + process.machine.jumps[-1][1]
            self._shift_clock(self._clock_s - was_s)
            before = len(ready)
            handle._run()
            if len(ready) - before > 1:
                self._order_wakings(before)
            if process.doom:
                process.passes("step")

    def _order_wakings(self, first):
        """Tasks that are woken by going through a set would otherwise run in the order of their addresses."""
        ready = self._ready
        numbers = {at: self.tasks.get(_woken(ready[at])) for at in range(first, len(ready))}
        places = [at for at, number in numbers.items() if number is not None]
        for at, handle in zip(places, [ready[at] for at in sorted(places, key=numbers.get)], strict=True):
            ready[at] = handle


def _woken(handle):
    owner = getattr(handle._callback, "__self__", None)
    return owner if handle._args and isinstance(owner, asyncio.Task) else None
