"""Names, wherever an id will do."""

import re
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import Protocol, TypeVar

from gpuyard.client.errors import AmbiguousName, NotFound
from gpuyard.shared.listing import first_names

_ID = re.compile(r"[0-9a-f]{16}")
_SHOWN_MATCHES = 5
_SHOWN_CHARACTERS = 80
_LISTED_BY = {
    "channel": "alerts channels",
    "collection": "classes collections",
    "hand-out": "classes handouts",
    "image": "images own",
    "key": "ssh-keys",
    "share": "ports list",
    "student": "classes board",
}
_PLURALS = {"class": "classes", "registry": "registries"}


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T", bound=_Identified)


def may_be_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def find(noun: str, text: str, candidates: Iterable[T], names: Callable[[T], Collection[str]]) -> T:
    """An id goes before a name, and an exact name before one that differs only in case."""
    candidates = list(candidates)
    matches = (
        [item for item in candidates if item.id == text]
        or [item for item in candidates if text in names(item)]
        or [item for item in candidates if text.casefold() in map(str.casefold, names(item))]
    )
    if not matches:
        raise not_found(noun, text, (name for item in candidates for name in names(item)))
    if len(matches) > 1:
        # Its longest name is the one with its owner or its project.
        choices = [(item.id, max(names(item), key=len)) for item in matches]
        told = [id if name.casefold() == text.casefold() else f"{name} ({id})" for id, name in choices]
        raise AmbiguousName(
            f'{len(matches)} {_plural(noun)} are named "{_shown(text)}"; '
            f"give one of these: {first_names(told, _SHOWN_MATCHES)}."
        )
    return matches[0]


def not_found(noun: str, text: str, known: Iterable[str]) -> NotFound:
    by_folded = {name.casefold(): name for name in known}
    if near := get_close_matches(_shown(text).casefold(), by_folded, 1, cutoff=0.7):
        hint = f'did you mean "{_shown(by_folded[near[0]])}"?'
    else:
        hint = f"`gpuyard {_LISTED_BY.get(noun, _plural(noun))}` lists them."
    return NotFound(404, f"{noun}-not-found", f'No {noun} has the name or id "{_shown(text)}"; {hint}')


def _plural(noun: str) -> str:
    return _PLURALS.get(noun, f"{noun}s")


def _shown(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
