"""Whose turn it is."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush

from gpuyard.scheduler.model import WHOLE, Context, Request, Running

LEAST_WEIGHT = WHOLE // 10  # work without a GPU counts too, or 500 such runs would never make way


def use_after(use: float, held_thousandths: int, elapsed_s: float, half_life_s: float) -> float:
    """Recent use, after holding this much for this long. It is a fading mean of the thousandths held."""
    kept = math.pow(0.5, max(0.0, elapsed_s) / half_life_s)
    return use * kept + held_thousandths * (1 - kept)


def size_of(work: Running) -> int:
    """Thousandths of GPUs."""
    size = 0
    for place in work.places:  # each pass asks this of all that runs, and a generator is slower
        size += len(place.gpu_uuids) * place.thousandths
    return size


def weight(thousandths: int) -> int:
    """What work of this size counts for in fair share."""
    return max(thousandths, LEAST_WEIGHT)


class Turns:
    """The queue, by urgency, then the owner with the least use, then that owner's priorities, then arrival.

    An owner's use is their recent use and what they hold. `charge` adds to it between two turns.
    """

    def __init__(self, context: Context) -> None:
        self._use = defaultdict(float, context.usage)
        held: Counter[str] = Counter()
        for work in context.running:
            held[work.owner] += weight(size_of(work))
        for owner, amount in held.items():
            self._use[owner] += amount

    def charge(self, owner: str, thousandths: int) -> None:
        self._use[owner] += weight(thousandths)

    def through(self, queue: Sequence[Request]) -> Iterator[Request]:
        by_urgency: defaultdict[int, defaultdict[str, deque[int]]] = defaultdict(lambda: defaultdict(deque))
        for number in sorted(range(len(queue)), key=lambda number: -queue[number].priority):
            by_urgency[queue[number].urgency][queue[number].owner].append(number)
        for urgency in sorted(by_urgency, reverse=True):
            lines = by_urgency[urgency]
            heap = [(self._use[owner], line[0], owner) for owner, line in lines.items()]
            heapify(heap)
            while heap:
                owner = heappop(heap)[2]
                line = lines[owner]
                yield queue[line.popleft()]
                if line:
                    heappush(heap, (self._use[owner], line[0], owner))
