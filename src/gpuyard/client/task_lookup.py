"""Tasks and sweeps by name. People use a name again and again, so it means the newest that has it."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from gpuyard.client.connection import Connection
from gpuyard.client.lookup import find
from gpuyard.client.users import Me


class _Owned(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def owner(self) -> str: ...


T = TypeVar("T", bound=_Owned)


def newest_named(connection: Connection, noun: str, text: str, newest_first: Iterable[T]) -> T:
    return find_owned(connection, noun, text, {(it.owner, it.name): it for it in reversed(list(newest_first))}.values())


def find_owned(connection: Connection, noun: str, text: str, candidates: Iterable[T]) -> T:
    """An admin sees everyone's, and means their own."""
    named = [it for it in candidates if text == it.id or text.casefold() in map(str.casefold, _names(it))]
    if len({it.owner for it in named}) > 1:
        me = connection.get(Me, "/me").user.username
        named = [it for it in named if it.owner == me] or named
    return find(noun, text, named, _names)


def _names(it: _Owned) -> list[str]:
    return [it.name, f"{it.owner}/{it.name}"]
