"""A fleet with a clock and a ledger of its own, which carries out the scheduler's plans as a hub would."""

from collections import Counter
from dataclasses import replace

from gpuyard.scheduler.fairness import size_of, use_after, weight
from gpuyard.scheduler.model import (
    BOOKINGS_AHEAD_S,
    WHOLE,
    Booking,
    Context,
    Gpu,
    Place,
    Policy,
    Request,
    Running,
    Server,
)
from gpuyard.scheduler.planning import plan

HOUR = 3600


class Yard:
    """`servers` gives each one's number of GPUs. The clock starts at 0."""

    def __init__(self, servers, **policy):
        self.servers = {
            name: Server(name, name, tuple(Gpu(f"{name}/{n}", "A100", "free") for n in range(gpus)), 64, 500_000)
            for name, gpus in servers.items()
        }
        self.policy = Policy(**policy)
        self.now = 0
        self.usage, self.mix = {}, ()
        self.queue, self.work, self.bookings = {}, {}, []
        self.requests, self.takes_s, self.ends, self.started_at = {}, {}, {}, {}

    def change(self, name, **fields):
        self.servers[name] = replace(self.servers[name], **fields)

    def change_gpus(self, name, **columns):
        gpus = enumerate(self.servers[name].gpus)
        self.change(name, gpus=tuple(replace(gpu, **{k: v[n] for k, v in columns.items()}) for n, gpu in gpus))

    def book(self, uuids, start, end, **holder):
        gpus = tuple((uuid.partition("/")[0], uuid) for uuid in uuids)
        self.bookings.append(Booking(f"booking-{len(self.bookings)}", *holder.values(), gpus, start, end, **holder))

    def queued(self, id, gpus=1, takes_s=None, **fields):
        request = Request(id, "app:1", gpus, **{"queued_at": self.now, **fields})
        self.queue[id] = self.requests[id] = request
        self.takes_s[id] = takes_s or request.time_limit_s
        return request

    def running(self, id, gpus=1, on=None, **fields):
        request = self.queued(id, gpus, **fields)
        self.start(request, plan(self.fleet(), [replace(request, server_id=on)]).starts[id])

    def start(self, request, start):
        del self.queue[request.id]
        reserved = request.cpus or 0, request.memory_mib or 0
        self.started_at[request.id] = self.now
        self.work[request.id] = Running(
            request.id,
            tuple(Place(each.server_id, each.gpu_uuids, each.thousandths, None, *reserved) for each in start.members),
            **{name: getattr(request, name) for name in ("owner", "project", "sweep_id", "container", "preemptible")},
            on_loan=start.on_loan,
            started_at=self.now,
            ends_by=request.time_limit_s and self.now + request.time_limit_s,
            expected_end=request.expected_s and self.now + request.expected_s,
        )
        if takes_s := self.takes_s[request.id]:
            self.ends[request.id] = self.now + takes_s

    def held(self):
        held = Counter()
        for work in self.work.values():
            for place in work.places:
                for uuid in place.gpu_uuids:
                    held[uuid] += place.thousandths
        return held

    def fleet(self):
        held, places = self.held(), [place for work in self.work.values() for place in work.places]

        def card(gpu):
            if not (amount := held[gpu.uuid]):
                return gpu
            state = ("allocated", 0) if amount >= WHOLE else ("shared", amount)
            return replace(gpu, availability=state[0], allocated=state[1], withdrawn=gpu.availability != "free")

        def loaded(server):
            here = [place for place in places if place.server_id == server.id]
            return replace(
                server,
                gpus=tuple(map(card, server.gpus)),
                reserved_cpus=sum(place.reserved_cpus for place in here),
                reserved_memory_mib=sum(place.reserved_memory_mib for place in here),
                workload_count=len(here),
            )

        return list(map(loaded, self.servers.values()))

    def context(self):
        bookings = [each for each in self.bookings if each.start < self.now + BOOKINGS_AHEAD_S]
        return Context(self.now, list(self.work.values()), self.policy, self.usage, self.mix, bookings)

    def intruders(self):
        """The work that is on GPUs that someone else has booked now."""
        return [
            work
            for work in self.work.values()
            for booking in self.bookings
            if booking.start <= self.now < booking.end
            and (booking.project != work.project if booking.project else booking.owner != work.owner)
            and any((place.server_id, uuid) in booking.gpus for place in work.places for uuid in place.gpu_uuids)
        ]

    def plan(self):
        return plan(self.fleet(), list(self.queue.values()), self.context())

    def step(self):
        result = self.plan()
        for id, start in result.starts.items():
            self.start(self.queue[id], start)
        for id, preemption in result.preemptions.items():
            end = self.ends[id] = min(self.now + self.policy.grace_s, self.ends.get(id, float("inf")))
            self.work[id] = replace(self.work[id], stopping=True, stopped_for=preemption.for_request_id, ends_by=end)
        return result

    def end(self, id):
        self.ends.pop(id, None)
        if self.work.pop(id).stopping:
            self.queue[id] = self.requests[id]

    def move_to(self, moment):
        held = Counter()
        for work in self.work.values():
            held[work.owner] += weight(size_of(work))
        self.usage = {
            owner: use_after(self.usage.get(owner, 0), held[owner], moment - self.now, self.policy.half_life_s)
            for owner in {*self.usage, *held}
        }
        self.now = moment
        for id in [id for id, end in self.ends.items() if end <= moment]:
            self.end(id)
        for work in self.intruders():  # the hub clears booked GPUs of what it may stop
            if work.id in self.work and (work.container or work.preemptible):
                self.work[work.id] = replace(work, stopping=not work.container)
                self.end(work.id)

    def passes_until(self, moment):
        """A pass now, at each end, and at each moment that a plan names, before this one."""
        yield (result := self.step())
        while (end := min([*self.ends.values(), *result.moments, moment])) < moment:
            self.move_to(end)
            yield (result := self.step())
        self.move_to(moment)


def servers_of(result):
    return {id: start.server_id for id, start in result.starts.items()}


def codes(result):
    return {id: wait.code for id, wait in result.waits.items()}
