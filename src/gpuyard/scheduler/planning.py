"""One pass over the queue."""

from collections.abc import Hashable, Sequence

from gpuyard.scheduler import reasons
from gpuyard.scheduler.backfill import Backfill, Held, Use
from gpuyard.scheduler.bookings import Bookings, Stay, roomiest
from gpuyard.scheduler.entries import Entry
from gpuyard.scheduler.estimates import add_estimates
from gpuyard.scheduler.fairness import Turns
from gpuyard.scheduler.fit import Want, admits, barred_want, want_key, want_of
from gpuyard.scheduler.limits import start_of
from gpuyard.scheduler.model import WHOLE, Booking, Context, Estimate, Plan, Preemption, Request, Server, Slot, Wait
from gpuyard.scheduler.packing import Packer
from gpuyard.scheduler.pools import PoolLimits, with_gangs_in_one_pool
from gpuyard.scheduler.preemption import clearing
from gpuyard.scheduler.quotas import Limit, Quotas, limits_in
from gpuyard.scheduler.rooms import Claim, Room, by_kind, rooms_of
from gpuyard.scheduler.shortages import Shortages
from gpuyard.scheduler.tenants import UNKNOWN, Tenant, Tenants

CLEARING_EFFORT = 10_000  # looks at a server; what is left over is preempted for in a later pass


def plan(fleet: Sequence[Server], queue: Sequence[Request], context: Context | None = None) -> Plan:
    """Starts what can start, and gives all else a reason and an estimate. The queue is in the order of arrival."""
    return _Pass(fleet, queue, context or Context()).run()


class _Pass:
    def __init__(self, fleet: Sequence[Server], queue: Sequence[Request], context: Context) -> None:
        self._context, self._plan = context, Plan()
        apart = {need.server_id for request in queue for need in request.own_needs}
        self._rooms = rooms_of(fleet, apart, {request.local_image for request in queue if request.local_image})
        self._kinds = list(by_kind(self._rooms))
        self._pool_limits = PoolLimits(self._rooms)
        self._queue = queue = with_gangs_in_one_pool(queue, self._rooms, self._kinds)
        self._quotas, self._turns = Quotas(context), Turns(context)
        self._bookings = Bookings(self._rooms, context)
        self._tenants = Tenants(self._rooms, self._bookings, context, self._quotas.borrowed)
        self._packer = Packer(self._rooms, context.mix, booked=self._bookings.on)
        self._backfill = Backfill(self._rooms, self._tenants, self._bookings, context)
        self._wants: dict[Hashable, tuple[Want, int]] = {}
        self._entries = {request.id: self._entry(number, request) for number, request in enumerate(queue)}
        self._contended = len({request.owner for request in queue}) > 1
        self._blocked: dict[str, Entry | None] = {}  # owners whose first request lacks room; with it, if it starves
        self._largest: dict[str, int] = {}
        for tenant in self._tenants.all:
            self._largest[tenant.work.owner] = max(tenant.size, self._largest.get(tenant.work.owner, 0))
        self._no_room: set[Want] = set()
        self._no_clearing: set[Want] = set()
        self._clearing_effort = CLEARING_EFFORT
        self._passer: tuple[Entry, Room] | None = None  # the latest arrival to start, and its room before that

    def _entry(self, number: int, request: Request) -> Entry:
        if (known := self._wants.get(key := want_key(request))) is None:
            want = want_of(request)
            each = (
                min(min(kind.needs(want.shape.part), default=WHOLE) for kind in self._kinds) if self._kinds else WHOLE
            )
            known = self._wants[key] = want, min(each, WHOLE) * request.gpus * request.servers
        return Entry(number, request, *known, self._quotas.limits(request))

    def run(self) -> Plan:
        borrowers = []
        for request in self._turns.through(self._after_bookings()):
            entry = self._entries[request.id]
            if self._quotas.would_borrow(request, entry.size):
                borrowers.append(request)
            elif self._may_go(entry) and not self._start(entry):
                self._keep_room(entry)
        for request in self._turns.through(borrowers):
            if self._may_go(entry := self._entries[request.id]):
                self._start(entry)
        self._explain()
        self._note_what_is_kept()
        if self._context.policy.forecast_depth:
            add_estimates(
                self._plan, self._entries, self._turns, self._rooms, self._tenants, self._bookings, self._context
            )
        return self._plan

    def _after_bookings(self) -> Sequence[Request]:
        """Serves the people of the bookings that last now, and answers the rest of the queue."""
        if not self._bookings.on:
            return self._queue
        lasting: dict[str, list[Booking]] = {}
        for id_, entry in self._entries.items():
            entry.stay = self._bookings.stays(entry.request)[1]
            if entry.size and (own := self._bookings.lasting(entry.stay)):
                lasting[id_] = own
        served = set()
        for tied in (True, False):  # first what has no choice of server
            theirs = [r for r in self._queue if r.id in lasting and bool(r.server_id or r.home_server_id) == tied]
            for request in self._turns.through(theirs):
                if self._start_in_booking(self._entries[request.id], lasting[request.id]):
                    served.add(request.id)
        return [request for request in self._queue if request.id not in served]

    def _start_in_booking(self, entry: Entry, own: list[Booking]) -> bool:
        request, limits = entry.request, limits_in(own, entry.limits)
        if self._quotas.refusal(limits, entry.size, overdue=False):
            return False
        want = barred_want(self._within(entry, limits), self._bookings.within(own, request, self._context.now))
        if want in self._no_room:
            return False
        server_ids = self._bookings.servers_of(own)
        if len(rooms := roomiest([self._rooms[each] for each in server_ids], want, request.image)) == want.servers:
            self._begin(request, want, list(map(Use, rooms)))
        elif not self._promise(entry, want, set(server_ids)):
            self._no_room.add(want)
            return False
        return True

    def _within(self, entry: Entry, limits: list[Limit]) -> Want:
        """MIG and GPU memory cost more of a small GPU, so only the larger ones may be within what is left."""
        if entry.size and (left := self._quotas.left(limits) / entry.request.servers) < WHOLE:
            return want_of(entry.request, int(left))
        return entry.want

    def _may_go(self, entry: Entry) -> bool:
        if entry.request.servers > 1 and (wait := self._pool_limits.refusal(entry.request)):
            entry.wait, entry.at_limit = wait, True
            return False
        if entry.limits:
            entry.wait = self._quotas.refusal(entry.limits, entry.size, self._is_overdue(entry.request))
            if entry.wait:
                entry.at_limit = True
                return False
            entry.want = self._within(entry, entry.limits)
        starving = self._blocked.get(entry.request.owner)
        if starving and 0 < entry.size < starving.size:
            entry.wait = reasons.OWN_WORK_FIRST
        return entry.wait is None

    def _start(self, entry: Entry) -> bool:
        if entry.want in self._no_room:
            self._note_passing(entry, entry.want)
            return False
        if not (entry.size and (self._bookings.on or self._backfill.guarded)):
            return self._start_as(entry, entry.want)
        rooms = self._packer.best(entry.want, entry.request.image)
        if not (rooms or self._backfill.fitting(entry.want)):
            self._no_room.add(entry.want)
            return self._start(entry)
        if unbooked := self._unbooked(entry, rooms):
            self._begin_in_turn(entry, entry.want, list(map(Use, unbooked)))
            return True
        for stay in dict.fromkeys(self._bookings.stays(entry.request)):
            entry.wait, entry.barred_want = None, self._barred(entry, stay)
            if self._start_as(entry, entry.barred_want):
                return True
        return False

    def _unbooked(self, entry: Entry, best: list[Room]) -> list[Room]:
        """The best rooms, if nothing is barred in them, as in most."""
        barred = self._bookings.on.keys() | self._backfill.guarded if self._backfill.guarded else self._bookings.on
        return best if len(best) == entry.want.servers and not any(room.server.id in barred for room in best) else []

    def _barred(self, entry: Entry, stay: Stay) -> Want:
        barred = self._bookings.barred(stay, self._context.now)
        if self._backfill.guarded:
            barred = self._backfill.guarding(entry.request, barred)
        return barred_want(entry.want, barred)

    def _best(self, entry: Entry, want: Want) -> list[Room]:
        """Each length of stay has other bars. Two rankings that all lengths share mostly spare it one of its own."""
        image = entry.request.image
        rooms = self._packer.best(entry.want, image)
        if want is entry.want or all(room.fits(want.shape) for room in rooms):
            return rooms
        rooms = self._packer.best(self._barred(entry, entry.stay._replace(length_s=UNKNOWN)), image)
        pulls = image in self._packer.images and any(image not in room.server.images for room in rooms)
        return self._packer.best(want, image) if pulls or len(rooms) < want.servers else rooms

    def _start_as(self, entry: Entry, want: Want) -> bool:
        request, backfill = entry.request, self._backfill
        if want is not entry.want and want in self._no_room:
            self._note_passing(entry, want)
            return False
        rooms = self._best(entry, want)
        uses = [Use(room) for room in rooms]
        if len(uses) < want.servers:
            if not (fitting := backfill.fitting(want)):
                self._no_room.add(want)
                self._note_passing(entry, want)
                return False
            allowed = filter(None, (backfill.use(held, request, want.shape, entry.stay) for held in fitting))
            enough = len(uses) + len(fitting) >= want.servers
            uses = (uses + sorted(allowed, key=lambda use: use.on_loan))[: want.servers]
            if len(uses) < want.servers:
                if enough:
                    entry.wait = self._held_from(request, fitting)
                return False
        self._begin_in_turn(entry, want, uses)
        return True

    def _begin_in_turn(self, entry: Entry, want: Want, uses: list[Use]) -> None:
        if self._passer is None or entry.number > self._passer[0].number:
            self._passer = entry, uses[0].room.copy()
        self._begin(entry.request, want, uses)

    def _held_from(self, request: Request, fitting: list[Held]) -> Wait:
        in_time = (held.room.server for held in fitting if self._backfill.ends_in_time(held, request))
        if server := next((each for each in in_time if request.image not in each.images), None):
            self._plan.pulls.setdefault((server.id, request.image), request.id)
        return reasons.held_for_another(server or fitting[0].room.server, until_pulled=server is not None)

    def _begin(self, request: Request, want: Want, uses: list[Use]) -> None:
        claims, on_loan = {}, False
        for use in uses:
            claims[use.room.server.id] = claim = self._packer.claim(use.room, want.shape, request.previous_gpu_uuids)
            on_loan |= use.on_loan
            if use.spare:
                use.spare.take(claim)
        tenant, first = self._admit(request, claims), uses[0].room
        for use in uses:
            for room in self._pool_limits.take(use.room, claims[use.room.server.id]):
                self._packer.changed(room)
        others = tuple([start_of(request, use.room, claims[use.room.server.id], on_loan) for use in uses[1:]])
        leaves_at = tenant.leaves_at if tenant.leaves_at < tenant.ends_by else None
        self._plan.starts[request.id] = start_of(request, first, claims[first.server.id], on_loan, others, leaves_at)

    def _note_passing(self, entry: Entry, want: Want) -> None:
        if self._passer and want.servers == 1:
            other, room = self._passer
            passed = other.number > entry.number and other.request.owner != entry.request.owner
            if passed and room.fits(want.shape) and admits(room.server, want):
                entry.wait = reasons.passed_by(entry.request, other.request)

    def _admit(self, request: Request, claims: dict[str, Claim], promised_at: float | None = None) -> Tenant:
        tenant = self._tenants.admit(request, claims, promised_at)
        self._quotas.add(request, tenant.size)
        self._turns.charge(request.owner, tenant.size)
        self._largest[request.owner] = max(tenant.size, self._largest.get(request.owner, 0))
        for server_id in claims:
            self._packer.changed(self._rooms[server_id])
        return tenant

    def _keep_room(self, entry: Entry) -> None:
        request = entry.request
        may_clear = self._tenants.leaving or self._tenants.with_revocable
        if may_clear and self._promise(entry, self._barred(entry, entry.stay)):
            return
        if hold := self._backfill.hold(entry.want, entry.stay, self._is_overdue(request)):
            self._plan.holds[request.id] = hold
            for server_id in hold.server_ids:
                self._packer.set_aside(self._rooms[server_id])
                self._preempt(self._backfill.to_recall(server_id), request)
        if request.owner not in self._blocked:
            self._blocked[request.owner] = entry if self._starves(entry) else None

    def _starves(self, entry: Entry) -> bool:
        """Its owner's small runs count as use, and so could keep it from the head of the queue for ever."""
        large = entry.size > max(WHOLE, self._largest.get(entry.request.owner, 0))
        overdue = large and self._contended and self._is_overdue(entry.request)
        return overdue and self._backfill.drains(entry.want, entry.stay)

    def _is_overdue(self, request: Request) -> bool:
        return request.queued_at is not None and self._context.now - request.queued_at > self._context.policy.patience_s

    def _promise(self, entry: Entry, want: Want, among: set[str] | None = None) -> bool:
        """Gives it room that stopping work leaves, and preempts for it where that is needed and enough."""
        request, tenants = entry.request, self._tenants
        if want in self._no_clearing or self._clearing_effort <= 0:
            return False
        if (server_ids := among) is None:
            server_ids = {*tenants.leaving, *tenants.with_revocable} - self._backfill.held.keys()
            server_ids.update(room.server.id for room in self._packer.best(want, request.image))  # for a gang's others
        self._clearing_effort -= len(server_ids)
        found = clearing(tenants, request, want, server_ids)
        if found is None:
            self._no_clearing.add(want)
            return False
        self._preempt(found.victims, request)
        rooms = [tenants.soon(server_id) for server_id in found.server_ids]
        claims = {room.server.id: self._packer.claim(room, want.shape, request.previous_gpu_uuids) for room in rooms}
        at = max(tenants.leaving.get(server_id, self._context.now) for server_id in claims)
        tenant = self._admit(request, claims, at)
        end = None if tenant.likely_end == UNKNOWN else tenant.likely_end
        for room, claim in zip(rooms, claims.values(), strict=True):
            self._plan.forecast.append(Slot(request.id, room.server.id, room.uuids(claim), claim.thousandths, at, end))
            self._plan.kept.update((room.server.id, uuid) for uuid in room.uuids(claim))
        entry.wait = reasons.room_coming(rooms[0].server)
        self._plan.estimates[request.id] = Estimate(at)
        return True

    def _preempt(self, victims: list[Tenant], request: Request) -> None:
        for victim in victims:
            self._tenants.evict(victim, request.id)
            reason = reasons.ON_BORROWED_QUOTA if victim.work.id in self._quotas.borrowed else reasons.IN_LENT_ROOM
            self._plan.preemptions[victim.work.id] = Preemption(request.id, reason)

    def _explain(self) -> None:
        shortages = Shortages(self._rooms, self._packer, self._context.now)
        for request_id, entry in self._entries.items():
            if request_id not in self._plan.starts:
                wait = entry.wait
                if wait is None or entry.at_limit or wait is reasons.OWN_WORK_FIRST:
                    # No home should be moved to a server whose free GPUs are barred.
                    want = self._barred(entry, entry.stay) if entry.request.home_server_id else entry.want
                    shortage = shortages.explain(entry.request, entry.barred_want or want)
                    wait = shortage if wait is None or shortage.never else wait
                if wait.code in ("booked", "held-for-another") and (own := self._bookings.too_short(entry.stay)):
                    wait = reasons.longer_than(own)
                self._plan.waits[request_id] = self._pool_limits.reworded(entry.request, wait)

    def _note_what_is_kept(self) -> None:
        result, now = self._plan, self._context.now
        for server_id, gpus in self._backfill.guarded.items():
            result.kept.update((server_id, self._rooms[server_id].server.gpus[gpu].uuid) for gpu in gpus)
        for server_id, held in self._backfill.held.items():
            needed = (gpu for gpu, spare in zip(held.room.server.gpus, held.spare.free, strict=True) if spare < WHOLE)
            result.kept.update((server_id, gpu.uuid) for gpu in needed)
            if any(tenant.work.preemptible for tenant in self._tenants.on[server_id]):
                result.moments.append(held.until - self._context.policy.notice_s)
        result.moments.extend(moment for booking in self._bookings.all for moment in (booking.start, booking.end))
        result.moments[:] = sorted({moment for moment in result.moments if now < moment < UNKNOWN})
