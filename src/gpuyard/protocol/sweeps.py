"""The rules of a sweep that a client applies too, so that it can speak up before it uploads anything."""

import math
import re
from collections.abc import Mapping, Sized

MAX_TASKS = 2000
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")  # a shell's ${NAME} is none


def variable_of(parameter: str) -> str:
    return f"GPUYARD_PARAM_{parameter.upper()}"


def count_tasks(grid: Mapping[str, Sized], tasks: Sized) -> int:
    count = math.prod(map(len, grid.values())) * (len(tasks) or 1)
    if count > MAX_TASKS:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise ValueError(f"makes {shown} tasks, and a sweep can have {MAX_TASKS:,}; nothing was queued")
    return count
