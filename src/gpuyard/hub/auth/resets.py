"""What an admin does for someone who cannot sign in."""

from sqlalchemy.orm import Session

from gpuyard.hub.auth import totp
from gpuyard.hub.auth.rules import revoke_all
from gpuyard.hub.errors import Conflict
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import tell_user
from gpuyard.hub.ssh.rules import delete_keys_of
from gpuyard.hub.users.rules import find
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem


def _another(db: Session, act: Act, user_id: str) -> User:
    user = find(db, act, user_id)
    if user.id == act.actor.user_id:
        raise Conflict("own-account", "That is your own account; ask another admin.")
    return user


def remove_totp(db: Session, act: Act, user_id: str) -> None:
    user = _another(db, act, user_id)
    if not user.has_totp:
        raise Conflict("totp-off", f"{user.username} does not use two-step sign-in.")
    totp.turn_off(user)
    revoke_all(db, user.id)  # the lost phone may be signed in
    act.detail = "Turned off two-step sign-in."
    tell_user(db, user.id, Problem(code="totp-removed", detail=f"{act.actor.name} turned off your two-step sign-in."))


def release(db: Session, act: Act, user_id: str) -> None:
    """The account keeps its work and files, and goes to the next sign-in by a code, LDAP or OIDC."""
    user = _another(db, act, user_id)
    act.detail = f"Forgot how they sign in: {user.signs_in_with or 'no way yet'}."
    user.password_hash = user.source = user.outside_id = None
    user.added_by_id = user.added_for_id = None  # or its manager could claim it as a new one
    totp.turn_off(user)
    revoke_all(db, user.id)
    delete_keys_of(db, user.id)
