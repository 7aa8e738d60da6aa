"""Decides whose account each row means, and what may change in it. It writes nothing."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, Forbidden, Refusal
from gpuyard.hub.projects.rules import managed_by
from gpuyard.hub.rosters.entries import Entry, problem
from gpuyard.hub.rosters.reading import Roster
from gpuyard.hub.rosters.schemas import RosterProblem
from gpuyard.hub.users.rules import in_care_of
from gpuyard.hub.users.tables import User

DETAILS = ("full_name", "email", "student_id")
_OWN_USERNAME = "give them a username of their own, in a Username column."


@dataclass
class Match:
    entry: Entry
    user: User | None  # None: a new person
    changes: dict[str, str] = field(default_factory=dict)


@dataclass
class Plan:
    problems: list[RosterProblem]
    skipped: list[str]
    matches: dict[str, Match] = field(default_factory=dict)  # by username


def plan_import(db: Session, actor: Actor, roster: Roster) -> Plan:
    by_name = {user.username: user for user in db.scalars(select(User))}
    by_email = defaultdict(list)
    for each in by_name.values():
        by_email[(each.email or "").casefold()].append(each)
    plan, managed_ids = Plan([*roster.problems], [*roster.skipped]), set(db.scalars(managed_by(actor)))
    for entry in roster.entries:
        holders = by_email[entry.email.casefold()] if entry.named_by_email and entry.email else []
        user = holders[0] if len(holders) == 1 else by_name.get(entry.username)
        username = user.username if user else entry.username
        try:
            if earlier := plan.matches.get(username):
                _require_same(earlier.entry, entry, username)
                plan.skipped.append(f"Row {entry.row}: it repeats row {earlier.entry.row}.")
            else:
                plan.matches[username] = _known(actor, managed_ids, entry, user, plan) if user else _new(actor, entry)
        except Refusal as refusal:
            plan.problems.append(problem(entry.row, refusal.code, str(refusal), left_out=True))
    plan.problems.sort(key=lambda each: each.row or 0)
    return plan


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one.casefold() != other.casefold())


def _who(entry: Entry) -> str:
    return (entry.email if entry.named_by_email else entry.full_name) or "this person"


def _require_same(earlier: Entry, entry: Entry, username: str) -> None:
    if any(_differ(getattr(earlier, name), getattr(entry, name)) for name in DETAILS):
        detail = f"{_who(entry)} and someone else, in row {earlier.row}, would both be {username}; {_OWN_USERNAME}"
        raise Conflict("username-clash", detail)


def _new(actor: Actor, entry: Entry) -> Match:
    if entry.role and not actor.outranks_or_equals(entry.role):
        raise Forbidden("role-too-high", f"a {actor.role} cannot give {entry.username} the role {entry.role}.")
    return Match(entry, None)


def _known(actor: Actor, managed_ids: set[str], entry: Entry, user: User, plan: Plan) -> Match:
    if _is_someone_else(entry, user):
        detail = f"{_who(entry)} would be {user.username}, which is someone else's username; {_OWN_USERNAME}"
        raise Conflict("username-clash", detail)
    wanted = {name: getattr(entry, name) for name in (*DETAILS, "role")}
    changes = {name: value for name, value in wanted.items() if value and value != getattr(user, name)}

    def note(code: str, cause: str) -> None:
        plan.problems.append(problem(entry.row, code, cause, left_out=False))

    if changes and not in_care_of(actor, user, managed_ids):
        whose = "was added by someone else" if user.role in ("viewer", "member") else f"has the role {user.role}"
        note("not-yours", f"{user.username} {whose}, so their details stay as they are; an admin can change them.")
        changes = {}
    if "role" in changes and (user.id == actor.user_id or not actor.may(Action.CHANGE_USER)):
        note("role-kept", f"{user.username} keeps the role {user.role}; only an admin changes it, and not their own.")
        del changes["role"]
    if user.disabled:
        note("user-disabled", f"{user.username} is disabled, and stays so until an admin enables them.")
    return Match(entry, user, changes)


def _is_someone_else(entry: Entry, user: User) -> bool:
    if user.email and entry.email and not _differ(user.email, entry.email):
        return False
    if not entry.named_by_email:  # a name or an ID can change, and hardly both at once
        return _differ(user.student_id, entry.student_id) and _differ(user.full_name, entry.full_name)
    # The part before the @ proves little: admin@elsewhere.example is not the admin.
    if user.student_id and entry.student_id:
        return _differ(user.student_id, entry.student_id)
    return bool(user.email) or user.role in ("manager", "admin")
