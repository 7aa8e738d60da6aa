"""Checks the password of a local account."""

from gpuyard.hub.auth.guessing import Guesses
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.auth.secrets import password_matches
from gpuyard.hub.errors import Conflict, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.state import Hub
from gpuyard.hub.users.rules import find_user
from gpuyard.hub.users.tables import User


class WrongPassword(Unauthenticated):
    def __init__(self) -> None:
        super().__init__("wrong-password", "The username or the password is wrong.")


async def check_password(hub: Hub, act: Act, username: str, password: str) -> User:
    """The user, who becomes the actor of `act`."""
    user = await hub.store.read(lambda db: find_user(db, username))
    if user:  # an unknown name is not logged, as it is often a password typed in the wrong field
        act.target = user.target
    if user and user.source and user.id == act.actor.user_id:
        raise Conflict(
            "not-local", f"You sign in through {user.source.upper()}, so gpuyard keeps no password of yours."
        )
    with hub.service(Guesses).password(username.lower(), user, act.address):
        if not await password_matches(password, user.password_hash if user else None) or user is None:
            raise WrongPassword
    act.actor = Actor(user.username, user.id, user.role, act.actor.token_id)
    return user
