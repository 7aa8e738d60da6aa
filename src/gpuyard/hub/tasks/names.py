"""Finds tasks by part of a name. No portable index can, and the database takes fifty times as long to read them all."""

import threading
from array import array
from bisect import bisect_left, bisect_right

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.state import Hub
from gpuyard.hub.tasks.tables import Task

_GAP = b"\xff"  # UTF-8 never has it, so nothing is found across two names


class Names:
    """Every name in one string, at about 30 bytes a task. It is read at the first search, and caught up at each."""

    def __init__(self, _hub: Hub) -> None:
        self._lock = threading.Lock()
        self._forget()

    def newest_with(self, db: Session, part: str, before: int | None, count: int) -> list[int]:
        """The tasks' numbers. Call it first in a transaction, or that could be older than what is held here."""
        wanted, found = part.lower().encode(), list[int]()
        with self._lock:
            self._catch_up(db)
            place = len(self._numbers) if before is None else bisect_left(self._numbers, before)
            while len(found) < count and (at := self._text.rfind(wanted, 0, self._starts[place])) >= 0:
                place = bisect_right(self._starts, at) - 1
                found.append(self._numbers[place])
        return found

    def _forget(self) -> None:
        self._text, self._starts, self._numbers = bytearray(), array("I", [0]), array("I")
        self._last_id: str | None = None

    def _catch_up(self, db: Session) -> None:
        if self._numbers:
            # Once the newest tasks are deleted, SQLite gives out their numbers again.
            last_id = select(Task.id).where(Task.number == self._numbers[-1]).scalar_subquery()
            if tuple(db.execute(select(func.min(Task.number), last_id)).one()) != (self._numbers[0], self._last_id):
                self._forget()
        new = select(Task.number, Task.id, Task.name).where(Task.number > (self._numbers[-1] if self._numbers else 0))
        for number, id_, name in db.connection().execute(new.order_by(Task.number)):
            self._text += name.lower().encode() + _GAP
            self._starts.append(len(self._text))
            self._numbers.append(number)
            self._last_id = id_
