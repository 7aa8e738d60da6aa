"""One server, as work is imagined to end and start on it."""

from bisect import insort
from dataclasses import dataclass
from operator import itemgetter

from gpuyard.scheduler.model import Shape
from gpuyard.scheduler.rooms import Claim, Room
from gpuyard.scheduler.tenants import UNKNOWN
from gpuyard.scheduler.topology import together

NEVER = -1  # as a count of ends to wait for


@dataclass(slots=True)
class Track:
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
                return gpus_at, UNKNOWN, NEVER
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

    def take(self, shape: Shape, count: int) -> Claim:
        """After so many ends. Its own end is to be added."""
        room = self.room
        for _, claim in self.ends[:count]:
            room.give_back(claim)
        del self.ends[:count]
        usable = room.usable(shape.part)
        if len(usable) > shape.part.gpus:
            usable = together(room.kind.links, sorted(usable, key=room.free.__getitem__), shape.part.gpus)[1]
        claim = room.claim(shape, usable)
        room.take(claim)
        return claim

    def add_end(self, end: float, claim: Claim) -> None:
        insort(self.ends, (end, claim), key=itemgetter(0))
