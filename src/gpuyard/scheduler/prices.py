"""What the rest of a GPU is worth, given the shares that people ask for.

A share's price is the part of a GPU that it really costs when all are packed as well as they can be: one that nothing
fits beside costs a whole GPU, and one that fits into others' leftovers costs nothing. These are the dual values of the
bin-packing linear program, found by subgradient steps. A remainder is worth the dearest shares that fit into it.
"""

from collections import Counter
from functools import lru_cache

from gpuyard.scheduler.model import WHOLE

STEP = 10  # thousandths; sizes are told apart no finer than this
CELLS = WHOLE // STEP
ROUNDS = 600
NUDGE = 0.006  # of a GPU, in one round


@lru_cache(maxsize=64)
def remainder_worths(shares: tuple[tuple[int, int], ...]) -> tuple[float, ...]:
    """From (thousandths, how often asked for), the worth of each remainder from 0 to WHOLE, in thousandths."""
    demand: Counter[int] = Counter()
    for size, count in shares:
        demand[max(1, size // STEP)] += count
    if not demand:
        return (*[0.0] * WHOLE, WHOLE)
    prices = {size: size / CELLS for size in sorted(demand)}
    settled = dict.fromkeys(prices, 0.0)
    steps = _steps(list(prices))
    for number in range(ROUNDS):
        best, last = _fillings(prices, steps)
        filled = max(best, key=best.__getitem__)
        dearest, used = best[filled], Counter[int]()
        while filled:
            used[last[filled]] += 1
            filled -= last[filled]
        gpus = sum(count * prices[size] for size, count in demand.items()) / dearest
        for size, count in demand.items():
            prices[size] = max(0.0, prices[size] / dearest + NUDGE * (count / gpus - used[size]))
            settled[size] += prices[size] * (number >= ROUNDS // 2)  # the steps circle the answer, so take their mean
    best = _fillings(settled, steps)[0]
    by_cell = [max(worth for filled, worth in best.items() if filled <= cells) for cells in range(CELLS + 1)]
    return tuple(by_cell[remainder // STEP] * WHOLE / by_cell[CELLS] for remainder in range(WHOLE + 1))


def _steps(sizes: list[int]) -> list[tuple[int, int]]:
    """Each (cells filled, the last share added) that these sizes can reach, each after those that it builds on."""
    reached, steps = {0}, []
    for size in reversed(sizes):
        for filled in range(size, CELLS + 1):
            if filled - size in reached:
                reached.add(filled)
                steps.append((filled, size))
    return steps


def _fillings(prices: dict[int, float], steps: list[tuple[int, int]]) -> tuple[dict[int, float], dict[int, int]]:
    best, last = {0: 0.0}, {}
    for filled, size in steps:
        worth = best[filled - size] + prices[size]
        if worth > best.get(filled, -1):
            best[filled], last[filled] = worth, size
    return best, last
