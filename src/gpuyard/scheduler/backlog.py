"""Rough starts for the far end of the queue: the GPU time that is ahead, spread over the GPUs that could serve it."""

from dataclasses import dataclass
from operator import attrgetter

from gpuyard.scheduler.bookings import Bookings
from gpuyard.scheduler.entries import Entry
from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.forecast import NO_END, NO_LIMIT, Forecast
from gpuyard.scheduler.model import Estimate
from gpuyard.scheduler.quotas import Limit
from gpuyard.scheduler.rooms import Room, by_kind
from gpuyard.scheduler.tenants import UNKNOWN, duration_s

NO_WHOLE_GPUS = Estimate(None, "This far back in the queue, a start is worked out only for whole GPUs and shares.")
AMONG_BOOKINGS = Estimate(None, "It is too far back in the queue to tell which gap between bookings it gets.")
_AT = attrgetter("at")


@dataclass(slots=True)
class _Pool:
    """Servers of one kind, or a quota or cap."""

    at: float  # when it comes free, on average
    capacity: int  # what comes free at a known time
    most_on_a_server: int = 0
    booked: bool = False

    def add(self, amount: int, length_s: float) -> None:
        if length_s != UNKNOWN:
            self.at += amount * length_s / self.capacity
        elif amount < self.capacity:
            self.capacity -= amount
        else:
            self.at = UNKNOWN


class Backlog:
    """It takes over where the forecast has ended, at a few microseconds a request."""

    def __init__(self, rooms: dict[str, Room], forecast: Forecast, bookings: Bookings) -> None:
        self._rooms, self._forecast, self._bookings = rooms, forecast, bookings
        self._groups = list(by_kind(rooms).values())
        self._pools: dict[tuple[Room, int], _Pool] = {}
        self._choices: dict[int, list[_Pool] | Estimate] = {}  # by id(), as hashing a want costs more than the rest
        self._accounts: dict[Limit, _Pool] = {}

    def place(self, entry: Entry) -> Estimate:
        size = entry.size
        if (pools := self._choices.get(id(entry.want))) is None:
            pools = self._choices[id(entry.want)] = self._choose(entry.want, size)
        if isinstance(pools, Estimate):
            return pools
        pool = min(pools, key=_AT)
        if (at := pool.at) == UNKNOWN or pool.capacity < size:
            return NO_LIMIT
        length_s = duration_s(entry.request)
        for limit in entry.limits:
            account = self._accounts.get(limit) or self._account(limit, size)
            if account.at > at:
                at = account.at
            if at == UNKNOWN or not account.capacity:
                return NO_LIMIT
            account.at = at
            account.add(limit.amount(size), length_s)
        pool.add(size, length_s)
        return AMONG_BOOKINGS if pool.booked else Estimate(at)

    def _choose(self, want: Want, size: int) -> list[_Pool] | Estimate:
        part, tied = want.shape.part, want.tied_to
        if part.mig_profile or not size:
            return NO_WHOLE_GPUS
        groups = self._groups if tied is None else [[self._rooms[tied]]] if tied in self._rooms else []
        pools = [self._pool(each) for each in groups if each[0].kind.suits(part) and admits(each[0].server, want)]
        if not pools:
            return NO_END
        return [pool for pool in pools if pool.most_on_a_server * want.servers >= size] or NO_LIMIT

    def _pool(self, rooms: list[Room]) -> _Pool:
        if (key := (rooms[0], len(rooms))) not in self._pools:
            ends = [self._forecast.known_ends(room.server.id) for room in rooms]
            amounts = [sum(amount for _, amount in each) for each in ends]
            mean = sum(at * amount for each in ends for at, amount in each) / sum(amounts) if any(amounts) else UNKNOWN
            booked = all(room.server.id in self._bookings.on for room in rooms)
            self._pools[key] = _Pool(mean, sum(amounts), max(amounts), booked)
        return self._pools[key]

    def _account(self, limit: Limit, size: int) -> _Pool:
        return self._accounts.setdefault(limit, _Pool(self._forecast.allowed_at(limit, size), limit.most))
