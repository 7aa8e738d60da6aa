"""Tokens: giving, checking and revoking them."""

import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.auth.schemas import TOKEN_LIFE_S, NewToken
from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.auth.tables import Token
from gpuyard.hub.errors import NotFound, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User


def authenticate(db: Session, secret: str) -> Actor:
    return _holder(db, Token.digest == digest(secret))


def actor_now(db: Session, actor: Actor) -> Actor:
    """For a connection that outlasts its request. One with no token came in by an SSH key."""
    user = db.get_one(User, actor.user_id)
    if user.disabled:
        raise Unauthenticated("user-disabled", f"The account {user.username} is disabled; ask an admin.")
    return _holder(db, Token.id == actor.token_id) if actor.token_id else Actor(user.username, user.id, user.role)


def _holder(db: Session, token: ColumnElement[bool]) -> Actor:
    row = db.execute(
        select(User.username, User.id, User.role, Token.id)
        .join(Token)
        .where(token, Token.expires_at > now(), ~User.disabled)
    ).first()
    if row is None:
        raise Unauthenticated("bad-token", "The token is wrong, has expired or was revoked; sign in again.")
    return Actor(*row)


def issue(db: Session, user_id: str, life_s: int = TOKEN_LIFE_S) -> NewToken:
    secret = f"gyt_{secrets.token_hex(24)}"
    token = Token(user_id=user_id, digest=digest(secret), expires_at=now() + timedelta(seconds=life_s))
    db.add(token)
    db.flush()
    return NewToken(id=token.id, token=secret, created_at=token.created_at, expires_at=token.expires_at)


def sign_in(db: Session, user: User, life_s: int) -> NewToken:
    """`user` is the row against which the password was checked, before this transaction."""
    current = db.get_one(User, user.id)
    if current.disabled:
        raise Unauthenticated("user-disabled", f"The account {user.username} is disabled; ask an admin.")
    if current.password_hash != user.password_hash:
        raise Unauthenticated("wrong-password", "The password was changed just now.")
    return issue(db, user.id, life_s)


def revoke(db: Session, act: Act, token_id: str) -> None:
    token = db.get(Token, act.actor.token_id if token_id == "current" else token_id)
    if token is None or not act.actor.may_handle(token.user_id):
        raise NotFound("no-such-token", "You have no token with that id.")
    act.about("token", token.id, token.id, owner_id=token.user_id)
    db.delete(token)


def revoke_all(db: Session, user_id: str, except_id: str | None = None) -> None:
    for token in db.scalars(select(Token).where(Token.user_id == user_id, Token.id != except_id)):
        db.delete(token)


def forget_expired(db: Session) -> None:
    db.execute(delete(Token).where(Token.expires_at < now()))
