"""For a thread that goes through the whole fleet."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_AT_ONCE = 100
_PAUSE_S = 0.004


def in_turns(items: Iterable[T]) -> Iterator[T]:
    """The event loop lets go of the interpreter at each read and write, so beside a busy thread it all but stands."""
    for number, item in enumerate(items, 1):
        yield item
        if number % _AT_ONCE == 0:
            time.sleep(_PAUSE_S)
