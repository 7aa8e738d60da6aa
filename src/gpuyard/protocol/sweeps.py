"""The rules of a sweep that a client applies too, so that it can speak up before it uploads anything."""

import math
import re
from collections.abc import Mapping, Sized

MAX_TASKS = 2000
STEM_LENGTH = 94  # so much of a sweep's name begins those of its tasks
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")  # a shell's ${NAME} is none


def variable_of(parameter: str) -> str:
    return f"GPUYARD_PARAM_{parameter.upper()}"


def plain_name(name: str) -> str:
    """Of a sweep or a task, as a file in a download has it."""
    return re.sub(r"[^\w.=+-]|^\.", "_", name)


def grid_line(text: str) -> tuple[str, list[str]]:
    """`lr=0.1,0.01`, with or without YAML's colon and brackets. A value with a comma stands in quotes."""
    if line := re.fullmatch(r"(?s)([^\s=:]+)\s*[=:]\s*(?:\[(.*)\]|(.*))", text.strip()):
        values = re.findall(r"""\s*("[^"]*"|'[^']*'|[^,]*?)\s*,""", f"{line[2] or line[3] or ''},")
        if all(values):
            return line[1], [re.sub(r"""(?s)\A(["'])(.*)\1\Z""", r"\2", value) for value in values]
    raise ValueError("write NAME=VALUE,VALUE with no spaces and no empty value, such as lr=0.1,0.01.")


def count_tasks(grid: Mapping[str, Sized], tasks: Sized) -> int:
    count = math.prod(map(len, grid.values())) * (len(tasks) or 1)
    if count > MAX_TASKS:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise ValueError(f"makes {shown} tasks, and a sweep can have {MAX_TASKS:,}; nothing was queued")
    return count
