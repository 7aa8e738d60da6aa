"""Names are used again, so a hidden file in a folder of outputs says which task or sweep they came from."""

import re
from pathlib import Path
from typing import NamedTuple

from gpuyard.client.files.records import FileError
from gpuyard.protocol.sweeps import STEM_LENGTH, plain_name


class Source(NamedTuple):
    name: str
    id: str  # for a sweep's task, the sweep's
    is_sweep: bool = False


def mark_name(name: str) -> str:
    return f".{plain_name(name)[:60]}.gpuyard"  # a file's name has at most 255 bytes


def require_no_namesake(source: Source, target: Path) -> None:
    if source.is_sweep:
        if (stranger := _stranger_to_sweep(source, target)) is not None:
            raise FileError(
                f"{stranger} is not from this sweep, and would be mixed with its outputs; "
                "give another folder, or move the old outputs away."
            )
    elif _has_another_task(source, target.resolve()):
        mark = target / mark_name(source.name)
        cure = f"move them away and delete {mark}" if mark.exists() else "move them away"
        raise FileError(
            f"{target} has the outputs of another task named {source.name}; give another folder, or {cure}."
        )


def _stranger_to_sweep(sweep: Source, target: Path) -> Path | None:
    table, stem = f"{plain_name(sweep.name)}.csv", re.escape(plain_name(sweep.name[:STEM_LENGTH]))
    marked_id = _marked_id(target, sweep.name)
    for path in sorted(target.iterdir()):
        is_named_alike = path.name == table or re.fullmatch(rf"{stem}-[1-9][0-9]*", path.name)
        if is_named_alike and (_marked_id(path, path.name) or marked_id) != sweep.id:
            return path
    return None


def _has_another_task(task: Source, target: Path) -> bool:
    marked_id = _marked_id(target, task.name)
    if marked_id is None and target.name == plain_name(task.name):  # it may have come with its sweep
        marked_id = _marked_id(target.parent, task.name.rpartition("-")[0])
    return marked_id not in (None, task.id) and any(not path.name.startswith(".") for path in target.iterdir())


def _marked_id(folder: Path, name: str) -> str | None:
    mark = folder / mark_name(name)
    return mark.read_text(errors="replace").strip() if mark.is_file() else None
