"""An act is someone's attempt at an action. It ends as one log entry, whether it is carried out or refused."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM, Action, Actor
from gpuyard.hub.log.tables import LogEntry, Outcome

T = TypeVar("T")
MAX_DETAIL_LENGTH = 2000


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

    def about(self, kind: str, id: str | None, name: str, owner_id: str | None = None) -> None:
        """A rule names its target as soon as it knows it, so that a refusal is logged with it too."""
        self.target = Target(kind, id, name, owner_id)

    def carry_out(self, db: Session, rule: Callable[[Session], T]) -> T:
        """Check the right, apply the rule and log it, all in the caller's transaction."""
        self.actor.require(self.action)
        entry = LogEntry(actor=self.actor.name, action=self.action.code, outcome="ok")
        db.add(entry)  # first, so that it stands before the events that the rule sets off
        result = rule(db)
        _describe(entry, self.actor, self.target, self.detail, self.address)
        return result

    def announce(self, db: Session) -> None:
        """For an action outside the database. No transaction spans it, so it is logged before it is sent."""
        self.carry_out(db, lambda _: None)

    def record(self, db: Session, outcome: Outcome, detail: str) -> None:
        entry = LogEntry(action=self.action.code, outcome=outcome)
        db.add(_describe(entry, self.actor, self.target, detail, self.address))


def record_event(db: Session, action: str, target: Target, detail: str | None = None, outcome: Outcome = "ok") -> None:
    """Log something that happened by itself."""
    db.add(_describe(LogEntry(action=action, outcome=outcome), SYSTEM, target, detail, None))


def _describe(entry: LogEntry, actor: Actor, target: Target, detail: str | None, address: str | None) -> LogEntry:
    entry.actor, entry.actor_id, entry.address = actor.name, actor.user_id, address
    entry.target_kind, entry.target_id, entry.target, entry.owner_id, entry.server_id, entry.parent_id = target
    entry.detail = detail and detail[:MAX_DETAIL_LENGTH]
    return entry
