from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.auth.rules import revoke_all
from gpuyard.hub.errors import Conflict, Forbidden, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.ssh.rules import delete_keys_of
from gpuyard.hub.users.accounts import free_uids, set_account
from gpuyard.hub.users.schemas import Account, NewUser, UserChange
from gpuyard.hub.users.tables import User
from gpuyard.hub.users.work import stop_work_of

FIRST_ADMIN = "admin"


def find(db: Session, act: Act, user_id: str) -> User:
    user = db.get(User, user_id)
    if user is None:
        raise NotFound("no-such-user", "There is no user with that id.")
    act.target = user.target
    return user


def find_user(db: Session, username: str) -> User | None:
    return db.scalar(select(User).where(User.username == username.lower()))


def in_care_of(actor: Actor, user: User, managed_ids: Collection[str]) -> bool:
    """Whether they may touch this account. Being in their project is not enough: a manager can put anyone there."""
    is_theirs = user.added_by_id == actor.user_id or user.added_for_id in managed_ids
    return actor.may(Action.CHANGE_USER) or (is_theirs and user.role in ("viewer", "member"))


def add_user(db: Session, act: Act, new: NewUser, password_hash: str | None) -> User:
    act.about("user", None, new.username)
    if not act.actor.outranks_or_equals(new.role):
        raise Forbidden("role-too-high", f"A {act.actor.role} cannot grant the role {new.role}.")
    if find_user(db, new.username):
        raise Conflict("username-taken", f"There is already a user named {new.username}.")
    user = User(
        username=new.username,
        role=new.role,
        uid=next(free_uids(db)),
        password_hash=password_hash,
        full_name=new.full_name or None,
        email=new.email or None,
        student_id=new.student_id or None,
        added_by_id=act.actor.user_id,
    )
    db.add(user)
    db.flush()
    act.target = user.target
    account = set_account(db, user, new)
    if account and not act.actor.may(Action.CHANGE_USER):
        raise Forbidden("forbidden", f"Only an admin can set a user's {min(account)}.")
    act.detail = f"Role: {user.role}{''.join(f'; {field}: {value}' for field, value in account.items())}."
    return user


def change_user(db: Session, act: Act, user_id: str, change: UserChange, password_hash: str | None) -> User:
    user = find(db, act, user_id)
    fields = change.model_dump(exclude_none=True, exclude={"password", *Account.model_fields})
    for field, value in fields.items():
        setattr(user, field, None if value == "" else value)
    fields |= set_account(db, user, change)
    if not db.scalar(select(User.id).where(User.role == "admin", ~User.disabled).limit(1)):
        raise Conflict("last-admin", f"{user.username} is the only admin; make someone else an admin first.")
    if password_hash:
        user.password_hash = password_hash
        fields["password"] = "reset"
        if user.id != act.actor.user_id and (count := delete_keys_of(db, user.id)):  # an intruder's would outlast it
            fields["SSH keys deleted"] = count
    if change.disabled:
        fields |= stop_work_of(db, user.id)
    if password_hash or user.disabled:
        revoke_all(db, user.id, except_id=None if user.disabled else act.actor.token_id)
    act.detail = "; ".join(f"{field}: {value}" for field, value in fields.items())
    return user


def change_own_password(db: Session, act: Act, password_hash: str) -> None:
    user = db.get_one(User, act.actor.user_id)
    user.password_hash = password_hash
    revoke_all(db, user.id, except_id=act.actor.token_id)
