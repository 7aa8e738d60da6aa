"""The size of a sweep. The client checks it too, so that it uploads nothing for one that the hub would refuse."""

import math
from collections.abc import Mapping, Sized

MAX_RUNS = 2000


def count_runs(grid: Mapping[str, Sized], runs: Sized) -> int:
    count = math.prod(map(len, grid.values())) * (len(runs) or 1)
    if count > MAX_RUNS:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise ValueError(f"makes {shown} runs, and a sweep can have {MAX_RUNS:,}; nothing was queued")
    return count
