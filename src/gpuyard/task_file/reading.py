"""The keys of a task file, and what each becomes."""

import difflib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct
from yaml import MappingNode, Node, SequenceNode

from gpuyard.protocol.sweeps import count_tasks
from gpuyard.shared import quantities
from gpuyard.shared.decoding import as_text
from gpuyard.task_file import values
from gpuyard.task_file.errors import LineFault, TaskFileError, shortened
from gpuyard.task_file.nodes import compose, hint_for, is_null, line_of
from gpuyard.task_file.values import Entry, parsed, switch, text, texts, whole

MAX_BYTES = 1024 * 1024
# What other tools call them. Spelling alone would not lead from these to the key.
_ALSO_CALLED = {
    "command": "run cmd commands script entrypoint args",
    "env": "environment variables",
    "memory": "ram mem",
    "time_limit": "timeout time walltime duration max_duration",
    "gpus": "gpu accelerators resources num_gpus",
    "gpu_models": "gpu_type",
    "servers": "nodes num_nodes nnodes",
    "after": "depends_on needs dependency",
    "folder": "workdir working_dir code",
    "grid": "sweep matrix parameters params",
    "tasks": "runs trials",
    "cron": "schedule",
    "max_running": "parallelism concurrency",
}


class Reading(Struct, frozen=True):
    options: dict[str, Any]  # by the client's names for them
    lines: dict[str, int]  # of each option, and of its parts, as in env.SEED and command.2


def _folder(node: Node) -> str | None:
    typed = text(node)
    return {True: ".", False: None, None: typed}[values.SWITCH.get(typed.lower())]


def _keys(now: datetime) -> dict[str, tuple[str, Callable[[Node], object]]]:
    """Each with its option and its reader."""
    alike: dict[Callable[[Node], object], str] = {
        text: "image name mig_profile server pool project cron time_zone",
        whole: "gpus servers retries priority max_running",
        switch: "preemptible urgent home root",
        texts: "gpu_models after",
        values.command: "command",
        values.variables: "env",
        values.number: "cpus",
        values.grid: "grid",
        values.tasks: "tasks",
        parsed(quantities.share): "gpu_share",
        _folder: "folder",
    }
    return {key: (key, read) for read, keys in alike.items() for key in keys.split()} | {
        "memory": ("memory_mib", parsed(quantities.memory_mib)),
        "gpu_memory": ("gpu_memory_mib", parsed(quantities.memory_mib)),
        "time_limit": ("time_limit_s", parsed(quantities.time_limit_s)),
        "at": ("start_at", parsed(lambda typed: quantities.start_time(typed, now))),
    }


def read(content: bytes, name: str, now: datetime) -> Reading:
    """`name` is for messages, and `now` for a start time such as 22:00."""
    if len(content) > MAX_BYTES:
        raise TaskFileError(f"{name} is larger than {MAX_BYTES // 2**20} MiB, the most that a task file can be.")
    if (decoded := as_text(content)) is None:
        raise TaskFileError(f"{name} is not a text file; save it as UTF-8.")
    try:
        if (root := compose(decoded)) is None:
            raise TaskFileError(f"{name} is empty; begin with `command: python train.py`.")
        return _reading(root, now)
    except LineFault as fault:
        raise TaskFileError(f"{name}, line {fault.line}: {fault}") from fault


def _reading(root: Node, now: datetime) -> Reading:
    if not isinstance(root, MappingNode):
        hint = None if isinstance(root, SequenceNode) else hint_for(root.value)
        raise LineFault(
            line_of(root), hint or "a task file holds keys with values, such as `command: python train.py`."
        )
    keys = _keys(now)
    other_spellings = {
        "gpu_model": keys["gpu_models"],
        "start_at": keys["at"],
        "server_id": keys["server"],
        "pool_id": keys["pool"],
        "project_id": keys["project"],
        **{option: (option, whole) for option in ("memory_mib", "gpu_memory_mib", "time_limit_s")},
    }
    found = Reading({}, {})
    for typed, entry in values.within("the file", Entry(line_of(root), root), values.entries).items():
        key = typed.lower().replace("-", "_")
        if (known := keys.get(key) or other_spellings.get(key)) is None:
            cause = f'there is no key "{shortened(typed)}"; the nearest is "{_nearest(key, list(keys))}".'
            raise LineFault(entry.line, cause + _where_it_may_belong(typed, found))
        option, read_value = known
        if option in found.lines:
            raise LineFault(entry.line, f"{typed} was given already, on line {found.lines[option]}.")
        found.lines[option] = entry.line
        if not is_null(entry.node):
            found.options[option] = values.within(typed, entry, read_value)
            found.lines.update(_lines_of_parts(option, entry.node))
    try:
        count_tasks(found.options.get("grid", {}), found.options.get("tasks", ()))
    except ValueError as error:
        raise LineFault(found.lines.get("grid") or found.lines["tasks"], f"the sweep {error}.") from error
    return found


def _nearest(key: str, keys: list[str]) -> str:
    meanings = {word: key for key, words in _ALSO_CALLED.items() for word in words.split()} | {k: k for k in keys}
    return meanings[difflib.get_close_matches(key[:60], meanings, 1, cutoff=0)[0]]


def _where_it_may_belong(typed: str, found: Reading) -> str:
    empty = [option for option in ("env", "grid") if option in found.lines and option not in found.options]
    if empty:
        return f" If it belongs to {empty[0]}, indent it with spaces."
    return " It has a no-break space; type a plain space." if "\u00a0" in typed else ""


def _lines_of_parts(option: str, node: Node) -> dict[str, int]:
    if isinstance(node, SequenceNode):
        return {f"{option}.{place}": line_of(item) for place, item in enumerate(node.value)}
    if isinstance(node, MappingNode):
        return {f"{option}.{name}": entry.line for name, entry in values.entries(node).items()}
    return {}
