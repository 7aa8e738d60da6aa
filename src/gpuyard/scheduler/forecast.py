"""When and where waiting work is likely to start, if each request takes its turn and nothing new arrives."""

from bisect import insort
from collections import defaultdict
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from operator import itemgetter

from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.model import Estimate, Request, Shape, Slot
from gpuyard.scheduler.quotas import Account, Limit, accounts_of
from gpuyard.scheduler.rooms import Claim, Room
from gpuyard.scheduler.tenants import UNKNOWN, Tenants, duration_s
from gpuyard.scheduler.topology import together

EFFORT = 12_000  # looks at a server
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

    def earliest(self, shape: Shape) -> tuple[float, int]:
        """When it fits, and after how many ends."""
        if self.room.fits(shape):
            return self.at, 0
        room = self.room.copy()
        for count, (end, claim) in enumerate(self.ends, 1):
            room.give_back(claim)
            if room.fits(shape):
                return max(end, self.at), count
        return UNKNOWN, _NEVER


class Forecast:
    def __init__(self, rooms: dict[str, Room], tenants: Tenants, now: float) -> None:
        self._tenants, self._now, self._effort = tenants, now, EFFORT
        self.slots: list[Slot] = []
        self._tracks: dict[str, _Track] = {}
        self._firsts = [(self._first_change(room), key) for key, room in rooms.items() if room.server.closed is None]
        heapify(self._firsts)
        # For each want, no server fits before the time beside it. Times only get later, so few are worked out anew.
        self._bounds: dict[Want, list[tuple[float, str]]] = {}
        self._ends: defaultdict[Account, list[tuple[float, int, bool]]] = defaultdict(list)
        for tenant in tenants.all:
            for account in accounts_of(tenant.work):
                self._ends[account].append((tenant.likely_end, tenant.size, tenant.work.preemptible))
        self._sorted: set[Account] = set()

    def _first_change(self, room: Room) -> float:
        return self._tenants.leaving.get(room.server.id, self._now)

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
        at = max([found[-1][0], *(self._allowed_at(limit, size) for limit in limits)])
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
        if on:
            heap = sorted((self._now, server_id) for server_id in on)
        elif tied := want.server_id or want.home_server_id:
            heap = [(self._now, tied)] if self._tenants.knows(tied) else []
        elif want in self._bounds:
            heap = self._bounds[want]
        else:
            heap = self._bounds[want] = self._firsts.copy()
        found: list[tuple[float, str, int]] = []
        while heap and len(found) < want.servers:
            server_id = heappop(heap)[1]
            self._effort -= 1
            track = self._track(server_id)
            at, count = track.earliest(want.shape) if admits(track.room.server, want) else (UNKNOWN, _NEVER)
            if count == _NEVER:
                continue
            if heap and at > heap[0][0]:
                heappush(heap, (at, server_id))
            else:
                found.append((at, server_id, count))
        for at, server_id, _ in found:
            heappush(heap, (at, server_id))
        return found

    def _track(self, server_id: str) -> _Track:
        if server_id not in self._tracks:
            room = self._tenants.soon(server_id)
            ends = [(tenant.likely_end, tenant.claims[server_id]) for tenant in self._tenants.on[server_id]]
            self._tracks[server_id] = _Track(room.copy(), self._first_change(room), sorted(ends, key=itemgetter(0)))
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
