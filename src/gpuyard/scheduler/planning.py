"""One pass over the queue."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from gpuyard.scheduler import reasons
from gpuyard.scheduler.backfill import Backfill, Use
from gpuyard.scheduler.fairness import Turns
from gpuyard.scheduler.fit import Want, admits, want_key, want_of
from gpuyard.scheduler.forecast import NO_END, TOO_FAR, Forecast
from gpuyard.scheduler.limits import start_of
from gpuyard.scheduler.model import WHOLE, Context, Estimate, Plan, Preemption, Request, Server, Slot, Wait
from gpuyard.scheduler.packing import Packer
from gpuyard.scheduler.preemption import clearing
from gpuyard.scheduler.quotas import Limit, Quotas
from gpuyard.scheduler.rooms import Claim, Room, by_kind, rooms_of
from gpuyard.scheduler.shortages import Shortages
from gpuyard.scheduler.tenants import UNKNOWN, Tenant, Tenants

CLEARING_EFFORT = 10_000  # looks at a server; what is left over is preempted for in a later pass


def plan(fleet: Sequence[Server], queue: Sequence[Request], context: Context | None = None) -> Plan:
    """Starts what can start, and gives all else a reason and an estimate. The queue is in the order of arrival."""
    return _Pass(fleet, queue, context or Context()).run()


@dataclass(slots=True)
class _Entry:
    number: int
    request: Request
    want: Want
    size: int  # the least thousandths that it could hold
    limits: list[Limit]
    wait: Wait | None = None  # None: it waits for room, if it waits
    at_limit: bool = False


class _Pass:
    def __init__(self, fleet: Sequence[Server], queue: Sequence[Request], context: Context) -> None:
        self._queue, self._context, self._plan = queue, context, Plan()
        self._rooms = rooms_of(fleet)
        self._kinds = list(by_kind(self._rooms))
        self._quotas, self._turns = Quotas(context), Turns(context)
        self._tenants = Tenants(self._rooms, context, self._quotas.borrowed)
        self._packer = Packer(self._rooms, context.mix)
        self._backfill = Backfill(self._rooms, self._tenants, context)
        self._wants: dict[Hashable, tuple[Want, int]] = {}
        self._entries = {request.id: self._entry(number, request) for number, request in enumerate(queue)}
        self._contended = len({request.owner for request in queue}) > 1
        self._blocked: dict[str, _Entry | None] = {}  # owners whose first request lacks room; with it, if it starves
        self._largest: dict[str, int] = {}
        for tenant in self._tenants.all:
            self._largest[tenant.work.owner] = max(tenant.size, self._largest.get(tenant.work.owner, 0))
        self._no_room: set[Want] = set()
        self._no_clearing: set[Want] = set()
        self._clearing_effort = CLEARING_EFFORT
        self._passer: tuple[_Entry, Room] | None = None  # the latest arrival to start, and its room before that

    def _entry(self, number: int, request: Request) -> _Entry:
        if (known := self._wants.get(key := want_key(request))) is None:
            want = want_of(request)
            each = (
                min(min(kind.needs(want.shape.part), default=WHOLE) for kind in self._kinds) if self._kinds else WHOLE
            )
            known = self._wants[key] = want, min(each, WHOLE) * request.gpus * request.servers
        return _Entry(number, request, *known, self._quotas.limits(request))

    def run(self) -> Plan:
        borrowers = []
        for request in self._turns.through(self._queue):
            entry = self._entries[request.id]
            if self._quotas.would_borrow(request, entry.size):
                borrowers.append(request)
            elif self._may_go(entry) and not self._start(entry):
                self._keep_room(entry)
        for request in self._turns.through(borrowers):
            if self._may_go(entry := self._entries[request.id]):
                self._start(entry)
        self._explain()
        if self._context.policy.forecast_depth:
            self._estimate()
        return self._plan

    def _may_go(self, entry: _Entry) -> bool:
        if entry.limits:
            entry.wait = self._quotas.refusal(entry.limits, entry.size, self._is_overdue(entry.request))
            if entry.wait:
                entry.at_limit = True
                return False
            # MIG and GPU memory cost more of a small GPU, so only the larger ones may be within what is left.
            if entry.size and (left := self._quotas.left(entry.limits) / entry.request.servers) < WHOLE:
                entry.want = want_of(entry.request, int(left))
        starving = self._blocked.get(entry.request.owner)
        if starving and 0 < entry.size < starving.size:
            entry.wait = reasons.OWN_WORK_FIRST
        return entry.wait is None

    def _start(self, entry: _Entry) -> bool:
        request, want = entry.request, entry.want
        if want in self._no_room:
            self._note_passing(entry)
            return False
        uses = [Use(room) for room in self._packer.best(want, request.image)]
        if len(uses) < want.servers:
            if not (fitting := self._backfill.fitting(want)):
                self._no_room.add(want)
                self._note_passing(entry)
                return False
            allowed = filter(None, (self._backfill.use(held, request, want.shape) for held in fitting))
            if len(uses) + len(fitting) >= want.servers:
                entry.wait = reasons.held_for_another(fitting[0].room.server)
            uses = (uses + sorted(allowed, key=lambda use: use.on_loan))[: want.servers]
            if len(uses) < want.servers:
                return False
        if self._passer is None or entry.number > self._passer[0].number:
            self._passer = entry, uses[0].room.copy()
        claims, on_loan = {}, False
        for use in uses:
            claims[use.room.server.id] = claim = self._packer.claim(use.room, want.shape, request.previous_gpu_uuids)
            on_loan |= use.on_loan
            if use.spare:
                use.spare.take(claim)
        others = tuple([start_of(request, use.room, claims[use.room.server.id], on_loan) for use in uses[1:]])
        self._plan.starts[request.id] = start_of(request, uses[0].room, claims[uses[0].room.server.id], on_loan, others)
        self._admit(request, claims)
        return True

    def _note_passing(self, entry: _Entry) -> None:
        if self._passer and entry.want.servers == 1:
            other, room = self._passer
            passed = other.number > entry.number and other.request.owner != entry.request.owner
            if passed and room.fits(entry.want.shape) and admits(room.server, entry.want):
                entry.wait = reasons.passed_by(entry.request, other.request)

    def _admit(self, request: Request, claims: dict[str, Claim], promised_at: float | None = None) -> Tenant:
        tenant = self._tenants.admit(request, claims, promised_at)
        self._quotas.add(request, tenant.size)
        self._turns.charge(request.owner, tenant.size)
        self._largest[request.owner] = max(tenant.size, self._largest.get(request.owner, 0))
        for server_id in claims:
            self._packer.changed(self._rooms[server_id])
        return tenant

    def _keep_room(self, entry: _Entry) -> None:
        request = entry.request
        if self._promise(entry):
            return
        if hold := self._backfill.hold(entry.want):
            self._plan.holds[request.id] = hold
            for server_id in hold.server_ids:
                self._packer.set_aside(self._rooms[server_id])
        if request.owner not in self._blocked:
            self._blocked[request.owner] = entry if self._starves(entry) else None

    def _starves(self, entry: _Entry) -> bool:
        """Its owner's small runs count as use, and so could keep it from the head of the queue for ever."""
        large = entry.size > max(WHOLE, self._largest.get(entry.request.owner, 0))
        return large and self._contended and self._is_overdue(entry.request) and self._backfill.drains(entry.want)

    def _is_overdue(self, request: Request) -> bool:
        return request.queued_at is not None and self._context.now - request.queued_at > self._context.policy.patience_s

    def _promise(self, entry: _Entry) -> bool:
        """Gives it room that stopping work leaves, and preempts for it where that is needed and enough."""
        request, want, tenants = entry.request, entry.want, self._tenants
        if not (tenants.leaving or tenants.with_revocable) or want in self._no_clearing or self._clearing_effort <= 0:
            return False
        server_ids = {*tenants.leaving, *tenants.with_revocable} - self._backfill.held.keys()
        server_ids.update(room.server.id for room in self._packer.best(want, request.image))  # for a gang's others
        self._clearing_effort -= len(server_ids)
        found = clearing(tenants, request, want, server_ids)
        if found is None:
            self._no_clearing.add(want)
            return False
        for victim in found.victims:
            tenants.evict(victim, request.id)
            reason = reasons.ON_BORROWED_QUOTA if victim.work.id in self._quotas.borrowed else reasons.IN_LENT_ROOM
            self._plan.preemptions[victim.work.id] = Preemption(request.id, reason)
        rooms = [tenants.soon(server_id) for server_id in found.server_ids]
        claims = {room.server.id: self._packer.claim(room, want.shape, request.previous_gpu_uuids) for room in rooms}
        at = max(tenants.leaving.get(server_id, self._context.now) for server_id in claims)
        tenant = self._admit(request, claims, at)
        end = None if tenant.likely_end == UNKNOWN else tenant.likely_end
        for room, claim in zip(rooms, claims.values(), strict=True):
            self._plan.forecast.append(Slot(request.id, room.server.id, room.uuids(claim), claim.thousandths, at, end))
        entry.wait = reasons.room_coming(rooms[0].server)
        self._plan.estimates[request.id] = Estimate(at)
        return True

    def _explain(self) -> None:
        shortages = Shortages(self._rooms, self._packer)
        for request_id, entry in self._entries.items():
            if request_id not in self._plan.starts:
                wait = entry.wait
                if wait is None or entry.at_limit or wait is reasons.OWN_WORK_FIRST:
                    shortage = shortages.explain(entry.request, entry.want)
                    wait = shortage if wait is None or shortage.never else wait
                self._plan.waits[request_id] = wait

    def _estimate(self) -> None:
        result, depth = self._plan, self._context.policy.forecast_depth
        waiting = [each for each in self._queue if each.id in result.waits and each.id not in result.estimates]
        if not waiting:
            return
        order = []
        for request in self._turns.through(waiting):
            order.append(entry := self._entries[request.id])
            self._turns.charge(request.owner, 0 if entry.at_limit else entry.size)
            result.estimates[request.id] = NO_END if result.waits[request.id].never else TOO_FAR
        order = [entry for entry in order if not result.waits[entry.request.id].never]
        # Held servers go to their holders first, and work at its quota or cap keeps nobody else waiting.
        order.sort(key=lambda entry: (entry.request.id not in result.holds, entry.at_limit))
        forecast = Forecast(self._rooms, self._tenants, self._context.now)
        for entry in order[:depth]:
            request, hold = entry.request, result.holds.get(entry.request.id)
            on = hold.server_ids if hold else ()
            estimate = result.estimates[request.id] = forecast.place(request, entry.want, entry.size, entry.limits, on)
            for server_id in on if estimate.at is None else ():
                forecast.close(server_id)
        result.forecast.extend(forecast.slots)
