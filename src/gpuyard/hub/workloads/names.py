"""Telling one owner's containers apart by name."""

import re
from collections.abc import Iterable

from gpuyard.hub.errors import Conflict


def plain(name: str) -> str:
    """As a host name can have it."""
    return re.sub(r"[^a-z0-9_.]+", "-", name.lower())[:100].strip("-.")


def require_unlike(name: str, others: Iterable[str]) -> None:
    alias = plain(name)
    for other in others:
        # Names in other scripts can share an alias, such as 2 for two that end in it, and still be wholly different.
        if other.casefold() == name.casefold() or (alias and (name + other).isascii() and plain(other) == alias):
            raise Conflict("name-taken", f"You have a container named {other}; choose another name, or delete it.")
