"""When and where waiting work is likely to start, if each request takes its turn and nothing new arrives."""

from bisect import insort
from collections import defaultdict
from collections.abc import Hashable
from heapq import heapify, heappop, heappush
from operator import itemgetter
from typing import NamedTuple

from gpuyard.scheduler.bookings import Bookings, Stay
from gpuyard.scheduler.entries import Entry
from gpuyard.scheduler.fit import Want, admits, barring
from gpuyard.scheduler.model import Context, Estimate, Shape, Slot
from gpuyard.scheduler.quotas import Account, Limit, accounts_of, limits_in
from gpuyard.scheduler.rooms import Kind, Room, by_kind
from gpuyard.scheduler.tenants import UNKNOWN, Tenants, duration_s
from gpuyard.scheduler.tracks import NEVER, Track

EFFORT = 5000  # looks at a server
OWN_BOOKINGS_TRIED = 4
NO_LIMIT = Estimate(None, "The work that it waits for has no time limit.")
NO_END = Estimate(None, "The end of other work would not let it start.")
BEHIND_ANOTHER = Estimate(None, "Its room is kept for another request, and when that starts cannot be known.")
NO_GAP = Estimate(None, "No gap between bookings is long enough for it; give it a time limit that fits into one.")


class _Spot(NamedTuple):
    at: float
    server_id: str
    ends: int  # how many on the track it waits for
    shape: Shape
    track: Track


class Forecast:
    def __init__(self, rooms: dict[str, Room], tenants: Tenants, bookings: Bookings, context: Context) -> None:
        self._rooms, self._tenants, self._bookings, self._now = rooms, tenants, bookings, context.now
        self._grace_s = context.policy.grace_s
        self.effort = EFFORT
        self.slots: list[Slot] = []
        self._tracks: dict[str, Track] = {}
        self._booked_tracks: dict[tuple[str, str], Track] = {}  # by booking and server id
        # No server has the GPUs before the time beside it. Times only get later, so few are worked out anew.
        self._bounds: dict[Hashable, list[tuple[float, str]]] = {}
        self._quick_bounds: dict[tuple[Kind, int], list[tuple[float, str]]] = {}
        self._by_kind = by_kind(rooms)
        self._ends: defaultdict[Account, list[tuple[float, int, bool]]] = defaultdict(list)
        for tenant in tenants.all:
            for account in accounts_of(tenant.work):
                self._ends[account].append((tenant.likely_end, tenant.size, tenant.work.preemptible))
        self._sorted: set[Account] = set()
        self._some_is_ending = any(tenant.likely_end <= context.now for tenant in tenants.all)

    def place(self, entry: Entry, held: tuple[str, ...] = ()) -> Estimate:
        """`held` names the servers that are held for it."""
        for server_id in held:
            self._tracks[server_id] = self._new_track(server_id, held=True)
        at, spots, why_not = self._in_its_turn(entry, held)
        if booked := self._in_a_booking(entry, before=at):
            at, spots = booked
        if at <= self._now and not self._some_is_ending:  # there is room, and yet the pass has not started it
            at, why_not = UNKNOWN, BEHIND_ANOTHER
        if at == UNKNOWN:
            for server_id in held:
                self._tracks[server_id].at = UNKNOWN
            return why_not
        request = entry.request
        claims = {spot.server_id: spot.track.take(spot.shape, spot.ends) for spot in spots}
        end = min(at + duration_s(request), self._bookings.leaves_at(request, claims, at))
        for (server_id, claim), spot in zip(claims.items(), spots, strict=True):
            spot.track.at = at
            spot.track.add_end(end, claim)
            uuids, known_end = spot.track.room.uuids(claim), None if end == UNKNOWN else end
            self.slots.append(Slot(request.id, server_id, uuids, claim.thousandths, at, known_end))
        for account in accounts_of(request):
            if account in self._sorted:
                insort(self._ends[account], (end, entry.size, request.preemptible))
            else:
                self._ends[account].append((end, entry.size, request.preemptible))
        return Estimate(at)

    def known_ends(self, server_id: str) -> list[tuple[float, int]]:
        """When its room comes free after all that is forecast, and how many thousandths."""
        track = self._track(server_id)
        ends = [(max(end, track.at), claim.thousandths * len(claim.gpus)) for end, claim in track.ends if not claim.mig]
        return [each for each in (*ends, (track.at, sum(track.room.free))) if each[0] != UNKNOWN]

    def allowed_at(self, limit: Limit, size: int) -> float:
        ends = self._ends[limit.account]
        if limit.account not in self._sorted:
            self._sorted.add(limit.account)
            ends.sort()
        held = limit.amount(size)
        for end, other_size, preemptible in reversed(ends) if held else ():
            held += limit.amount(other_size) if limit.counts(preemptible) else 0
            if held > limit.most:
                return end
        return self._now

    def _allowed(self, limits: list[Limit], size: int) -> float:
        return max([self.allowed_at(limit, size) for limit in limits], default=self._now)

    def _in_its_turn(self, entry: Entry, held: tuple[str, ...]) -> tuple[float, list[_Spot], Estimate]:
        at = self._allowed(entry.limits, entry.size)
        while True:
            spots, gapless = self._soonest(entry.want, entry.stay, held, at)
            if len(spots) < entry.want.servers:
                return UNKNOWN, [], NO_GAP if gapless else NO_END
            at = max(at, spots[-1].at)
            # A gang's member that has to wait for the others may meet a booking then.
            if at == UNKNOWN or all(spot.at == at or spot.server_id not in self._bookings.on for spot in spots):
                return at, spots, NO_LIMIT

    def _in_a_booking(self, entry: Entry, before: float) -> tuple[float, list[_Spot]] | None:
        """There it passes the queue, so each booking has tracks of its own."""
        if not (entry.size and self._bookings.on):
            return None
        want = entry.want
        for booking in self._bookings.own(entry.stay)[:OWN_BOOKINGS_TRIED]:
            opens, spots = max(booking.start, self._allowed(limits_in([booking], entry.limits), entry.size)), []
            shape = barring(want.shape, self._bookings.within([booking], entry.request, opens))
            for server_id in self._bookings.servers_of([booking]):
                if admits(self._rooms[server_id].server, want):
                    if (key := (booking.id, server_id)) not in self._booked_tracks:
                        self._booked_tracks[key] = self._new_track(server_id)
                    _, at, count = self._booked_tracks[key].earliest(shape)
                    spots.append(_Spot(max(at, opens), server_id, count, shape, self._booked_tracks[key]))
            self.effort -= len(spots)
            spots = sorted(spots)[: want.servers]
            if len(spots) == want.servers and spots[-1].at < booking.end and spots[-1].at <= before:
                return spots[-1].at, spots
        return None

    def _soonest(self, want: Want, stay: Stay, held: tuple[str, ...], not_before: float) -> tuple[list[_Spot], bool]:
        """And whether bookings alone ruled out a server."""
        heap = self._candidates(want, held)
        found: list[_Spot] = []
        looked_at, gapless = [], False
        while heap and (len(found) < want.servers or heap[0][0] < found[want.servers - 1].at):
            server_id = heappop(heap)[1]
            track = self._track(server_id)
            gpus_at, at, count = track.earliest(want.shape)
            looked_at.append((gpus_at, server_id))
            if count == NEVER:
                continue
            spot = _Spot(at, server_id, count, want.shape, track)
            if server_id not in self._bookings.on:
                insort(found, spot)
            elif in_a_gap := self._in_a_gap(spot, stay, not_before):
                insort(found, in_a_gap)
            else:
                gapless = True
        self.effort -= len(looked_at)
        for bound in looked_at:
            heappush(heap, bound)
        return found[: want.servers], gapless

    def _in_a_gap(self, spot: _Spot, stay: Stay, not_before: float) -> _Spot | None:
        """None where no gap would do, whatever ends."""
        moment = max(spot.at, not_before)
        unknown, moment = (True, self._now) if moment == UNKNOWN else (False, moment)
        gap = None
        while moment != UNKNOWN:
            shape = self._bookings.shape_at(spot.shape, stay, moment)
            _, at, count = spot.track.earliest(shape)
            self.effort -= 1
            if count != NEVER:
                gap = spot._replace(at=UNKNOWN)
                if unknown:
                    break
                if at <= moment:
                    return spot._replace(at=moment, ends=count, shape=shape)
            moment = min(at, self._bookings.next_end(spot.server_id, moment))
        return gap

    def _candidates(self, want: Want, held: tuple[str, ...]) -> list[tuple[float, str]]:
        if held:
            return sorted((self._now, server_id) for server_id in held)
        if tied := want.tied_to:
            return [(self._now, tied)] if tied in self._rooms and admits(self._rooms[tied].server, want) else []
        part = want.shape.part
        key = part, want[1:]
        if key not in self._bounds:
            heap = self._bounds[key] = []
            for kind in self._by_kind:
                if kind.suits(part) and admits(kind.example, want):
                    heap += self._quick(kind, 0 if part.mig_profile else part.gpus * min(kind.needs(part), default=0))
            heapify(heap)
        return self._bounds[key]

    def _quick(self, kind: Kind, thousandths: int) -> list[tuple[float, str]]:
        if (kind, thousandths) not in self._quick_bounds:
            server_ids = (room.server.id for room in self._by_kind[kind])
            self._quick_bounds[kind, thousandths] = [
                (self._track(each).not_before(thousandths), each) for each in server_ids
            ]
        return self._quick_bounds[kind, thousandths]

    def _track(self, server_id: str) -> Track:
        return self._tracks.get(server_id) or self._tracks.setdefault(server_id, self._new_track(server_id))

    def _new_track(self, server_id: str, held: bool = False) -> Track:
        """A holder does not wait for the end of work that it can preempt."""
        preempted_by = self._now + self._grace_s if held else UNKNOWN
        ends = [
            (min(each.likely_end, preempted_by) if each.revocable else each.likely_end, each.claims[server_id])
            for each in self._tenants.on[server_id]
        ]
        at = self._tenants.leaving.get(server_id, self._now)
        return Track(self._tenants.soon(server_id).copy(), at, sorted(ends, key=itemgetter(0)))
