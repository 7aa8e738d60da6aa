"""Finds or makes the account of someone whom LDAP or OIDC vouches for, and applies their groups."""

from dataclasses import dataclass
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import Line
from gpuyard.hub.auth.rights import ROLES, SYSTEM, Action, Role
from gpuyard.hub.auth.rules import require_enabled, revoke_all
from gpuyard.hub.directories.settings import GroupRule, Provider, projects_by_name
from gpuyard.hub.errors import Forbidden
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.projects.tables import Member
from gpuyard.hub.ssh.rules import delete_keys_of
from gpuyard.hub.users.rules import add_user, find_user
from gpuyard.hub.users.schemas import Email, NewUser, Username
from gpuyard.hub.users.tables import Source, User


@dataclass(frozen=True)
class Person:
    id: str
    username: str
    full_name: str | None
    email: str | None
    groups: list[str]


class NotAdmitted(Forbidden):
    def __init__(self, username: str) -> None:
        super().__init__("not-admitted", f"{username} is on no roster and in no group that may use this hub.")


def _valid(kind: Any) -> Any:
    adapter = TypeAdapter(kind)

    def valid(text: str | None) -> str | None:
        try:
            return cast(str, adapter.validate_python(text)) or None
        except ValidationError:
            return None

    return valid


valid_username, _valid_name, _valid_email = _valid(Username), _valid(Line), _valid(Email)


def rules_for(settings: Provider, person: Person) -> list[GroupRule]:
    theirs = set(map(settings.group_key, person.groups))
    return [rule for rule in settings.groups if settings.group_key(rule.group) in theirs]


def role_from(rules: list[GroupRule]) -> Role | None:
    return max((rule.role for rule in rules if rule.role), key=ROLES.index, default=None)


def admit(db: Session, settings: Provider, person: Person) -> User | None:
    """None for someone who has lost their group. Raising would undo what was taken from them."""
    rules = rules_for(settings, person)
    user = _account(db, settings, person, rules)
    require_enabled(user)
    user.full_name = _valid_name(person.full_name) or user.full_name
    user.email = _valid_email(person.email) or user.email
    role_before = user.role
    welcome = _follow_role(db, settings, user, rules)
    changes = [f"Role: {user.role}."] * (user.role != role_before) + _follow_projects(db, settings, user, rules)
    if changes:
        record_event(db, "user.groups", user.target, f"By their groups in {settings.title}. {' '.join(changes)}")
    if not welcome:
        revoke_all(db, user.id)
        delete_keys_of(db, user.id)
    return user if welcome else None


def _account(db: Session, settings: Provider, person: Person, rules: list[GroupRule]) -> User:
    if linked := db.scalar(select(User).where(User.source == settings.name, User.outside_id == person.id)):
        return linked
    username = valid_username(settings.without_domain(person.username)) if person.username.isascii() else None
    if username is None:
        detail = f"The name that {settings.title} gives you cannot be a username, which holds a-z, 0-9 and . _ @ -."
        raise Forbidden("bad-username", detail)
    user = find_user(db, username)
    if user is None:
        if not (rules or settings.default_role):
            raise NotAdmitted(username)
        act, role = Act(Action.CREATE_USER, SYSTEM), role_from(rules) or settings.default_role or "member"
        new = NewUser.model_construct(username=username, role=role)
        user = act.carry_out(db, lambda db: add_user(db, act, new, None))
        user.group_role = role
    elif user.signs_in_with:
        detail = f"The account {username} here signs in another way; if it is yours, ask an admin to release it."
        raise Forbidden("name-taken", detail)
    user.source, user.outside_id = cast(Source, settings.name), person.id
    revoke_all(db, user.id)
    record_event(db, "user.link", user.target, f"Signs in through {settings.title} from now on.")
    return user


def _follow_role(db: Session, settings: Provider, user: User, rules: list[GroupRule]) -> bool:
    """Whether they may come in. A role that a roster or an admin gave stands until a group gives another."""
    role = role_from(rules)
    if role is None and user.role != user.group_role:
        return True
    role = role or settings.default_role or ("member" if rules or user.added_by_id else None)
    other_admins = select(User.id).where(User.role == "admin", ~User.disabled, User.id != user.id)
    if user.role == "admin" and not db.scalar(other_admins.limit(1)):
        return role is not None
    if user.group_role or role != user.role:
        user.role = user.group_role = role or "viewer"
    return role is not None


def _follow_projects(db: Session, settings: Provider, user: User, rules: list[GroupRule]) -> list[str]:
    """Only a membership that a group gave is taken away."""
    named = {rule.project.casefold() for rule in settings.groups if rule.project}
    given, changes = set(user.group_project_ids or ()), []
    for name, project in projects_by_name(db).items() if named else ():
        if name not in named:
            continue
        grants = [rule.manages for rule in rules if rule.project and rule.project.casefold() == name]
        member = db.get(Member, (project.id, user.id))
        if grants and member is None:
            db.add(Member(project_id=project.id, user_id=user.id, manages=any(grants)))
            given.add(project.id)
            changes.append(f"{'Manages' if any(grants) else 'Joined'} {project.name}.")
        elif grants and member and member.manages != any(grants) and (any(grants) or project.id in given):
            member.manages = any(grants)
            given.add(project.id)
            changes.append(f"{'Manages' if member.manages else 'No longer manages'} {project.name}.")
        elif not grants and project.id in given:
            given.remove(project.id)
            if member:
                db.delete(member)
                changes.append(f"Left {project.name}.")
    user.group_project_ids = tuple(sorted(given)) or None
    return changes
