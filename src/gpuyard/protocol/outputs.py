"""Which of a run's outputs go to the hub."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuyard.protocol.results import (
    MAX_OUTPUT_FILES,
    MAX_OUTPUT_PATH_LENGTH,
    NOT_IN_A_PATH,
    Omitted,
    OutputFile,
    OutputsEnd,
)


class Plain(NamedTuple):
    """A plain file that can be read."""

    size_bytes: int
    mode: int
    modified_s: int


def choose(found: Iterable[tuple[str, Plain | None]], limit_bytes: int) -> tuple[list[OutputFile], OutputsEnd]:
    """The smallest first, so that one huge checkpoint does not crowd out the figures."""
    unusable: Omitted | None = None
    count, largest = 0, (0, "")

    def usable() -> Iterator[tuple[int, str, int, int]]:
        nonlocal unusable, count, largest
        for path, facts in found:
            if facts and not NOT_IN_A_PATH.search(path) and len(path) <= MAX_OUTPUT_PATH_LENGTH:
                count, largest = count + 1, max(largest, (facts.size_bytes, path))
                yield facts.size_bytes, path, facts.mode & 0o777, facts.modified_s
            else:
                unusable = Omitted(count=unusable.count + 1 if unusable else 1, example=_shown(path))

    files = []
    for size_bytes, path, mode, modified_s in heapq.nsmallest(MAX_OUTPUT_FILES, usable()):
        if (limit_bytes := limit_bytes - size_bytes) >= 0:
            at_s = min(max(0, modified_s), 2**33)
            files.append(OutputFile(path=path, size_bytes=size_bytes, mode=mode, modified_s=at_s))
    over = Omitted(count=count - len(files), example=_shown(largest[1])) if count > len(files) else None
    return files, OutputsEnd(over_limit=over, unusable=unusable)


def _shown(path: str) -> str:
    return NOT_IN_A_PATH.sub("?", path[-200:])
