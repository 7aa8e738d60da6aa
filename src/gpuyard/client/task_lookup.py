"""Tasks and sweeps by name. People use a name again and again, so it means the newest that has it."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find, may_be_id
from gpuyard.client.users import Me


class _Owned(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def owner(self) -> str: ...


class _Group(Record, frozen=True):
    id: str
    name: str
    owner: str


T = TypeVar("T", bound=_Owned)


def newest_named(connection: Connection, noun: str, text: str, newest_first: Iterable[T]) -> T:
    return find_owned(connection, noun, text, {(it.owner, it.name): it for it in reversed(list(newest_first))}.values())


def find_owned(connection: Connection, noun: str, text: str, candidates: Iterable[T]) -> T:
    """An admin sees everyone's, and means their own."""
    candidates = list(candidates)
    named = [it for it in candidates if text == it.id or text.casefold() in map(str.casefold, _names(it))]
    if len({it.owner for it in named}) > 1:
        me = connection.get(Me, "/me").user.username
        named = [it for it in named if it.owner == me] or named
    return find(noun, text, named or candidates, _names)


def group_id(connection: Connection, noun: str, group: _Owned | str | None) -> str | None:
    """Of a sweep or a schedule. An id is taken as it is, since tasks outlast their schedule."""
    if isinstance(group, str) and not may_be_id(group):
        return newest_named(connection, noun, group, connection.pages(_Group, f"/{noun}s")).id
    return group if group is None or isinstance(group, str) else group.id


def _names(it: _Owned) -> list[str]:
    return [it.name, f"{it.owner}/{it.name}"]
