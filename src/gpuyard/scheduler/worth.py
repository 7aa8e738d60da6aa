"""What a server's free room is worth to the work that is likely to come."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import floordiv, le
from typing import NamedTuple

from gpuyard.scheduler.fit import shape_of
from gpuyard.scheduler.model import WHOLE, Mix, Request
from gpuyard.scheduler.prices import remainder_worths
from gpuyard.scheduler.rooms import Kind

MOST_SHAPES = 256
WEIGHED_SHAPES = 64  # the rarer ones count towards the prices of shares alone
# A remainder that no share fills is lost for certain, while CPUs and memory only may run short.
REMAINDER_WEIGHT = 4


def learn(requests: Iterable[Request]) -> Mix:
    """The commonest shapes among requests that have been made, waiting ones included."""
    counts = Counter(shape_of(request) for request in requests if request.gpus and not request.mig_profile)
    return tuple(counts.most_common(MOST_SHAPES))


class _Demand(NamedTuple):
    """The shapes that take the same of a kind's GPUs."""

    needs: tuple[int, ...]
    gpus: int
    size: int
    hosts: list[tuple[float, int, int]]  # each one's weight, millicpus and memory


# A shape's millicpus and memory, how many copies the GPUs take, the worth of one, and the loss if none fits.
_Row = tuple[int, int, int, float, float]
_Rows = tuple[float, list[tuple[int, int, _Row]]]  # the worth with ample CPUs and memory; what is ample for each row


class Worth:
    def __init__(self, mix: Mix, kind: Kind) -> None:
        self._uniform = kind.uniform
        self._known: dict[tuple[tuple[int, ...], int, int], float] = {}
        self._by_gpus: dict[tuple[int, ...], _Rows] = {}
        weighed = mix[:WEIGHED_SHAPES]
        # By the root of its count, since a rare shape, such as a whole server, is the hardest to find room for later.
        total = sum(math.sqrt(count) for _, count in weighed)
        demands: dict[tuple[tuple[int, ...], int], _Demand] = {}
        for (part, millicpus, memory_mib), count in weighed:
            needs = kind.needs(part)
            if kind.suits(part):
                demand = demands.setdefault((needs, part.gpus), _Demand(needs, part.gpus, min(needs) * part.gpus, []))
                demand.hosts.append((math.sqrt(count) / total, millicpus, memory_mib))
        self._demands = list(demands.values())
        shares: Counter[int] = Counter()
        for shape, count in mix:
            if (size := min(kind.needs(shape.part._replace(gpu_models=())), default=WHOLE)) < WHOLE:
                shares[size] += count
        self._remainders = remainder_worths(tuple(sorted(shares.items())))

    def of(self, free: Sequence[int], millicpus: int, memory_mib: int) -> float:
        """In thousandths of a GPU.

        To each shape the room is worth the mean of what it can reach and what copies of it could fill. GPUs that it
        could use but for CPUs or memory are stranded, and count against the room.
        """
        gpus = tuple(sorted(free) if self._uniform else free)
        key = gpus, millicpus, memory_mib
        if (worth := self._known.get(key)) is not None:
            return worth
        worth, rows = self._by_gpus.get(gpus) or self._by_gpus.setdefault(gpus, self._rows(gpus))
        for ample_cpus, ample_memory, row in rows:
            if ample_cpus > millicpus or ample_memory > memory_mib:
                cpus, memory, copies, worth_of_a_copy, loss_if_stranded = row
                cpus_bind = not memory or millicpus * memory < memory_mib * cpus
                fewer = millicpus / cpus if cpus_bind else memory_mib / memory
                worth -= loss_if_stranded if fewer < 1 else (copies - fewer) * worth_of_a_copy
        self._known[key] = worth
        return worth

    def _rows(self, free: tuple[int, ...]) -> _Rows:
        worth, rows = REMAINDER_WEIGHT * sum(self._remainders[min(each, WHOLE)] for each in free), []
        for needs, gpus, size, hosts in self._demands:
            if copies := sum(map(floordiv, free, needs)) // gpus:
                mean = (sum(compress(free, map(le, needs, free))) + size * copies) / 2
                for weight, cpus, memory in hosts:
                    worth += weight * mean
                    row = cpus, memory, copies, weight * size / 2, weight * (mean + gpus * WHOLE)
                    rows.append((copies * cpus, copies * memory, row))
        return worth, rows
