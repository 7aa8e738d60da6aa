"""An act is someone's attempt at an action. It ends as one log entry, whether it is carried out or refused."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from sqlalchemy import CursorResult, bindparam, insert, update
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM, Action, Actor
from gpuyard.hub.log.tables import LogEntry, Outcome
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import announce

T = TypeVar("T")
MAX_DETAIL_LENGTH = 2000
_ADD = insert(LogEntry)
_COMPLETE = update(LogEntry).where(LogEntry.id == bindparam("entry_id"))
_OF_TARGET = ("target_kind", "target_id", "target", "owner_id", "server_id", "parent_id")


class Target(NamedTuple):
    kind: str | None = None
    id: str | None = None
    name: str | None = None
    owner_id: str | None = None
    server_id: str | None = None
    parent_id: str | None = None


@dataclass
class Act:
    action: Action
    actor: Actor
    address: str | None = None
    target: Target = field(default_factory=Target)
    detail: str | None = None
    only_looks: bool = False  # then it attempts nothing, and only a lack of the right is logged

    def about(self, kind: str, id: str | None, name: str, owner_id: str | None = None) -> None:
        """A rule names its target as soon as it knows it, so that a refusal is logged with it too."""
        self.target = Target(kind, id, name, owner_id)

    def carry_out(self, db: Session, rule: Callable[[Session], T]) -> T:
        """Check the right, apply the rule and log it, all in the caller's transaction."""
        self.actor.require(self.action)
        # First, so that it stands before the events that the rule sets off.
        (entry_id,) = cast(tuple[int], _add(db, self._entry("ok", self.detail)).inserted_primary_key)
        result = rule(db)
        db.connection().execute(_COMPLETE, self._entry("ok", self.detail) | {"entry_id": entry_id})
        return result

    def announce(self, db: Session) -> None:
        """For an action outside the database. No transaction spans it, so it is logged before it is sent."""
        self.carry_out(db, lambda _: None)

    def record(self, db: Session, outcome: Outcome, detail: str) -> None:
        _add(db, self._entry(outcome, detail))

    def _entry(self, outcome: Outcome, detail: str | None) -> dict[str, Any]:
        return _entry(self.actor, self.action.code, self.target, detail, outcome) | {"address": self.address}


def record_event(db: Session, action: str, target: Target, detail: str | None = None, outcome: Outcome = "ok") -> None:
    """Log something that happened by itself."""
    _add(db, _entry(SYSTEM, action, target, detail, outcome))


def record_events(db: Session, action: str, targets: Iterable[Target], detail: str | None, outcome: Outcome) -> None:
    """The same of one or more."""
    _add(db, [_entry(SYSTEM, action, target, detail, outcome) for target in targets])


def _add(db: Session, entries: dict[str, Any] | list[dict[str, Any]]) -> CursorResult[Any]:
    """Not as objects, each of which would make the rule's next query flush."""
    announce(db, Topic("log"))
    return db.connection().execute(_ADD, entries)


def _entry(actor: Actor, action: str, target: Target, detail: str | None, outcome: Outcome) -> dict[str, Any]:
    done = {"action": action, "outcome": outcome, "detail": detail and detail[:MAX_DETAIL_LENGTH]}
    return {"actor": actor.name, "actor_id": actor.user_id, **done, **dict(zip(_OF_TARGET, target, strict=True))}
