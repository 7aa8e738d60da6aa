"""Tokens: giving, checking and revoking them."""

import secrets
from datetime import timedelta

from sqlalchemy import Select, bindparam, delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor, Role
from gpuyard.hub.auth.schemas import NewToken, PersonalToken
from gpuyard.hub.auth.secrets import digest
from gpuyard.hub.auth.settings import SignInSettings
from gpuyard.hub.auth.tables import SignInCode, Token
from gpuyard.hub.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User

MAX_PERSONAL_TOKENS = 100
MAX_SIGN_INS_OF_A_USER = 1000
_HOLDER = select(User.username, User.id, User.role, Token.id).join(Token)
_HOLDER = _HOLDER.where(Token.expires_at > bindparam("now"), ~User.disabled)
_BY_DIGEST, _BY_ID = (_HOLDER.where(column == bindparam("token")) for column in (Token.digest, Token.id))


def authenticate(db: Session, secret: str) -> Actor:
    return _holder(db, _BY_DIGEST, digest(secret))


def require_enabled(user: User) -> None:
    if user.disabled:
        raise Unauthenticated("user-disabled", f"The account {user.username} is disabled; ask an admin.")


def actor_now(db: Session, actor: Actor) -> Actor:
    """For a connection that outlasts its request. One with no token came in by an SSH key."""
    user = db.get_one(User, actor.user_id)
    require_enabled(user)
    return _holder(db, _BY_ID, actor.token_id) if actor.token_id else user.actor


def _holder(db: Session, query: Select[str, str, Role, str], token: str) -> Actor:
    row = db.connection().execute(query, {"token": token, "now": now()}).first()
    if row is None:
        raise Unauthenticated("bad-token", "The token is wrong, has expired or was revoked; sign in again.")
    return Actor(*row)


def issue(db: Session, user_id: str, life_s: int | None = None, name: str | None = None) -> NewToken:
    settings = SignInSettings.read(db)
    longest = timedelta(days=settings.longest_token_days)
    life = timedelta(seconds=life_s) if life_s else min(timedelta(days=settings.session_days), longest)
    if life > longest:
        raise Invalid("token-too-long", f"On this hub a token lasts at most {settings.longest_token_days} days.")
    personal = select(func.count()).where(Token.user_id == user_id, Token.name.is_not(None), Token.expires_at > now())
    if name and (db.scalar(personal) or 0) >= MAX_PERSONAL_TOKENS:
        raise Conflict("too-many-tokens", f"You have {MAX_PERSONAL_TOKENS} personal tokens; revoke some first.")
    sign_ins = select(Token).where(Token.user_id == user_id, Token.name.is_(None)).order_by(Token.created_at.desc())
    for oldest in () if name else db.scalars(sign_ins.offset(MAX_SIGN_INS_OF_A_USER - 1)):
        db.delete(oldest)  # a refusal would lock out someone whose script signs in at each run
    secret = f"gyt_{secrets.token_hex(24)}"
    token = Token(user_id=user_id, name=name, digest=digest(secret), expires_at=now() + life)
    db.add(token)
    db.flush()
    return NewToken(id=token.id, name=name, token=secret, created_at=token.created_at, expires_at=token.expires_at)


def issue_personal(db: Session, act: Act, wanted: PersonalToken) -> NewToken:
    own = db.get(Token, act.actor.token_id)
    act.about("token", None, wanted.name, owner_id=act.actor.user_id)
    if own is None or own.name:  # or a leaked one would outlive its revocation
        raise Forbidden("sign-in-needed", "A personal token cannot make another; make it on the page, under your name.")
    token = issue(db, own.user_id, wanted.expires_in_s, wanted.name)
    act.about("token", token.id, wanted.name, owner_id=own.user_id)
    act.detail = f"Good until {token.expires_at:%Y-%m-%d %H:%M %Z}."
    return token


def still_as_checked(db: Session, user: User) -> User:
    """`user` is the row against which a password was checked, before this transaction."""
    current = db.get_one(User, user.id)
    require_enabled(current)
    if (current.password_hash, current.outside_id) != (user.password_hash, user.outside_id):
        raise Unauthenticated("wrong-password", "The password was changed just now.")
    return current


def revoke(db: Session, act: Act, token_id: str) -> None:
    token = db.get(Token, act.actor.token_id if token_id == "current" else token_id)
    if token is None or not act.actor.may_handle(token.user_id):
        raise NotFound("no-such-token", "You have no token with that id.")
    act.about("token", token.id, token.name or token.id, owner_id=token.user_id)
    db.delete(token)


def revoke_all(db: Session, user_id: str, except_id: str | None = None) -> None:
    """A sign-in code goes too, as it would let its holder in again."""
    for token in db.scalars(select(Token).where(Token.user_id == user_id, Token.id != except_id)):
        db.delete(token)
    db.execute(delete(SignInCode).where(SignInCode.user_id == user_id))


def forget_expired(db: Session) -> None:
    db.execute(delete(Token).where(Token.expires_at < now()))
