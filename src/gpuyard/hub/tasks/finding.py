"""A page of tasks, which costs the same however many have ended.

Each query for numbers walks one index from its newest end, and stops at a page. With a join in it, or with several
states, the database would sort all that matches instead.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.store.statements import among
from gpuyard.hub.tasks.names import Names
from gpuyard.hub.tasks.rules import WITH_RUNS
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.users.tables import User

MOST_NAMED = 500  # a search with more finds than this is for something common, which the database soon meets itself
Conditions = list[ColumnElement[bool]]


class Filters(NamedTuple):
    states: Sequence[str]
    name: str | None
    search: str | None
    owner: str | None
    sweep_id: str | None
    schedule_id: str | None
    in_sweep: bool | None


def newest(db: Session, names: Names, actor: Actor, filters: Filters, before: int | None, count: int) -> Sequence[Task]:
    named = names.newest_with(db, filters.search, before, MOST_NAMED) if filters.search else []
    owner_id = None if actor.may(Action.OVERSEE) else actor.user_id
    if filters.owner:
        asked_id = db.scalar(select(User.id).where(User.username == filters.owner.lower()))
        if asked_id is None or owner_id not in (None, asked_id):
            return []
        owner_id = asked_id

    page = _Numbers(db, before, count)
    for state in {*filters.states, *(["held"] if "queued" in filters.states else [])} or [None]:
        conditions = _conditions(filters, owner_id, state)
        if not filters.search:
            page.add(*conditions)
            continue
        part = filters.search.lower()
        owners = [User.username.contains(part, autoescape=True), *([User.id == owner_id] if owner_id else [])]
        page.add_of_each(owners, conditions)
        if named:
            page.add(among(Task.number, named), *_unindexed(conditions))
        if len(named) == MOST_NAMED and page.has_room_for(named[-1]):
            page.add(*conditions, Task.number < named[-1], func.lower(Task.name).contains(part, autoescape=True))
    return db.scalars(WITH_RUNS.where(among(Task.number, page.numbers)).order_by(Task.number.desc())).all()


class _Numbers:
    """The highest that were found so far."""

    def __init__(self, db: Session, before: int | None, count: int) -> None:
        self.numbers: list[int] = []
        self._connection, self._count = db.connection(), count
        self._query = select(Task.number).order_by(Task.number.desc())
        self._query = self._query if before is None else self._query.where(Task.number < before)

    def has_room_for(self, number: int) -> bool:
        return len(self.numbers) < self._count or number > self.numbers[0]

    def add(self, *conditions: ColumnElement[bool]) -> None:
        found = self._connection.scalars(self._query.where(*conditions).limit(self._count))
        self.numbers = sorted({*self.numbers, *found})[-self._count :]

    def add_of_each(self, owners: Conditions, conditions: Conditions) -> None:
        """Begins with the owner who has the newest."""
        latest = self._query.where(Task.owner_id == User.id, *conditions).limit(1).scalar_subquery()
        rows = self._connection.execute(select(latest, User.id).where(*owners))
        for number, owner_id in sorted(((number, owner_id) for number, owner_id in rows if number), reverse=True):
            if self.has_room_for(number):
                self.add(Task.owner_id == owner_id, *conditions)


def _conditions(filters: Filters, owner_id: str | None, state: str | None) -> Conditions:
    """Owner, sweep and state have an index for each combination. A name or a schedule leads where one is given."""
    owned = [Task.owner_id == owner_id] if owner_id else []
    named = [] if filters.name is None else [Task.name == filters.name]
    others = [Task.state == state] if state else []
    if filters.sweep_id is not None:
        others.append(Task.sweep_id == filters.sweep_id)
    if filters.in_sweep is not None:
        others.append(Task.sweep_id.is_not(None).is_(True) if filters.in_sweep else Task.sweep_id.is_(None))
    if filters.schedule_id is not None:
        return [Task.schedule_id == filters.schedule_id, *_unindexed([*owned, *named, *others])]
    return [*owned, *named, *(_unindexed(others) if named else others)]


def _unindexed(conditions: Iterable[ColumnElement[bool]]) -> Conditions:
    """SQLite keeps no statistics here, so it takes any one index to be as good as another."""
    return [condition.self_group().is_(True) for condition in conditions]
