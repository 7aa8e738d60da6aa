"""When and where waiting work is likely to start, if each request takes its turn and nothing new arrives."""

from bisect import insort
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from operator import itemgetter

from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.model import Estimate, Request, Shape, Slot
from gpuyard.scheduler.quotas import Account, Limit, accounts_of
from gpuyard.scheduler.rooms import Claim, Kind, Room, by_kind
from gpuyard.scheduler.tenants import UNKNOWN, Tenants, duration_s
from gpuyard.scheduler.topology import together

EFFORT = 5000  # looks at a server
TOO_FAR = Estimate(None, "It is too far back in the queue to tell.")
NO_LIMIT = Estimate(None, "The work that it waits for has no time limit.")
NO_END = Estimate(None, "The end of other work would not let it start.")
_NEVER = -1  # as a count of ends to wait for


@dataclass(slots=True)
class _Track:
    """A server at the last start that is forecast on it. Nothing is forecast there before that, so no gap is filled."""

    room: Room
    at: float
    ends: list[tuple[float, Claim]]

    def earliest(self, shape: Shape) -> tuple[float, float, int]:
        """When its GPUs are free, when all of it fits, and after how many ends."""
        room, at, count, gpus_at = self.room, self.at, 0, UNKNOWN
        while True:
            if room.has_gpus(shape.part):
                gpus_at = min(at, gpus_at)
                if room.has_host(shape):
                    return gpus_at, at, count
            if count == len(self.ends):
                return gpus_at, UNKNOWN, _NEVER
            room = room if count else room.copy()
            end, claim = self.ends[count]
            room.give_back(claim)
            at, count = max(end, at), count + 1

    def not_before(self, thousandths: int) -> float:
        """A quick bound, by the sum of what is free."""
        at, lacking = self.at, thousandths - sum(self.room.free)
        for end, claim in self.ends:
            if lacking <= 0:
                break
            at, lacking = end, lacking - claim.thousandths * len(claim.gpus)
        return at


class Forecast:
    def __init__(self, rooms: dict[str, Room], tenants: Tenants, now: float) -> None:
        self._tenants, self._now, self._effort = tenants, now, EFFORT
        self.slots: list[Slot] = []
        self._rooms = rooms
        self._tracks: dict[str, _Track] = {}
        # No server has the GPUs before the time beside it. Times only get later, so few are worked out anew.
        self._bounds: dict[Hashable, list[tuple[float, str]]] = {}
        self._quick_bounds: dict[tuple[Kind, int], list[tuple[float, str]]] = {}
        self._by_kind = by_kind(rooms)
        self._ends: defaultdict[Account, list[tuple[float, int, bool]]] = defaultdict(list)
        for tenant in tenants.all:
            for account in accounts_of(tenant.work):
                self._ends[account].append((tenant.likely_end, tenant.size, tenant.work.preemptible))
        self._sorted: set[Account] = set()

    def close(self, server_id: str) -> None:
        """It is held until nobody knows when."""
        self._track(server_id).at = UNKNOWN

    def place(self, request: Request, want: Want, size: int, limits: list[Limit], on: tuple[str, ...] = ()) -> Estimate:
        """`on` names the servers, where they are held for it."""
        if self._effort <= 0:
            return TOO_FAR
        found = self._soonest(want, on)
        if len(found) < want.servers:
            return NO_END
        at = found[-1][0]
        for limit in limits:
            at = max(at, self._allowed_at(limit, size))
        if at == UNKNOWN:
            return NO_LIMIT
        end = at + duration_s(request)
        for _, server_id, count in found:
            self._occupy(self._tracks[server_id], request.id, want.shape, count, at, end)
        for account in accounts_of(request):
            if account in self._sorted:
                insort(self._ends[account], (end, size, request.preemptible))
            else:
                self._ends[account].append((end, size, request.preemptible))
        return Estimate(at)

    def _soonest(self, want: Want, on: tuple[str, ...]) -> list[tuple[float, str, int]]:
        heap = self._candidates(want, on)
        found: list[tuple[float, str, int]] = []
        looked_at = []
        while heap and (len(found) < want.servers or heap[0][0] < found[want.servers - 1][0]):
            server_id = heappop(heap)[1]
            gpus_at, at, count = self._track(server_id).earliest(want.shape)
            looked_at.append((gpus_at, server_id))
            if count != _NEVER:
                insort(found, (at, server_id, count))
        self._effort -= len(looked_at)
        for bound in looked_at:
            heappush(heap, bound)
        return found[: want.servers]

    def _candidates(self, want: Want, on: tuple[str, ...]) -> list[tuple[float, str]]:
        if on:
            return sorted((self._now, server_id) for server_id in on)
        if tied := want.server_id or want.home_server_id:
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

    def _track(self, server_id: str) -> _Track:
        if server_id not in self._tracks:
            room = self._tenants.soon(server_id)
            ends = [(tenant.likely_end, tenant.claims[server_id]) for tenant in self._tenants.on[server_id]]
            at = self._tenants.leaving.get(server_id, self._now)
            self._tracks[server_id] = _Track(room.copy(), at, sorted(ends, key=itemgetter(0)))
        return self._tracks[server_id]

    def _allowed_at(self, limit: Limit, size: int) -> float:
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

    def _occupy(self, track: _Track, request_id: str, shape: Shape, count: int, at: float, end: float) -> None:
        room = track.room
        for _, claim in track.ends[:count]:
            room.give_back(claim)
        del track.ends[:count]
        usable = room.usable(shape.part)
        if len(usable) > shape.part.gpus:
            usable = together(room.kind.links, sorted(usable, key=room.free.__getitem__), shape.part.gpus)[1]
        claim = room.claim(shape, usable)
        room.take(claim)
        track.at = at
        insort(track.ends, (end, claim), key=itemgetter(0))
        known_end = None if end == UNKNOWN else end
        self.slots.append(Slot(request_id, room.server.id, room.uuids(claim), claim.thousandths, at, known_end))
