"""What people do to homes."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.homes import moves, places
from gpuyard.hub.homes.sizes import judge
from gpuyard.hub.homes.strays import SECOND_HOME
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.homes.views import problem_of
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import tell_user, withdraw_from_user
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.mounts import disk_name


def visible_to(actor: Actor) -> Select[User]:
    return select(User) if actor.may(Action.OVERSEE) else select(User).where(User.id == actor.user_id)


def find_owner(db: Session, act: Act, name: str) -> User:
    """By id, or else by username."""
    users = visible_to(act.actor)
    user = db.scalar(users.where(User.id == name)) or db.scalar(users.where(User.username == name.lower()))
    if user is None:
        raise NotFound("no-such-home", f"You can see no home of a user named {name}.")
    act.target = places.home_target(user)
    return user


def move(db: Session, act: Act, fleet: Fleet, name: str, server_id: str) -> User:
    user = find_owner(db, act, name)
    if (target := fleet.find(server_id)) is None:
        raise Invalid("no-such-server", "There is no server with that server_id.")
    moves.begin(db, fleet, user, target)
    withdraw_from_user(db, user.id, "home-not-moved")
    act.detail = f"To {target.name}."
    return user


def cancel_move(db: Session, act: Act, fleet: Fleet, name: str) -> User:
    user = find_owner(db, act, name)
    under_way = places.move_of(db, user.id)
    if under_way is None or under_way.state not in ("waiting", "copying"):
        raise Conflict("no-move", "The home is not being copied.")
    moves.fail(db, fleet, under_way, f"{act.actor.name} cancelled the move.", quietly=True)
    return user


def give_up(db: Session, act: Act, fleet: Fleet, name: str) -> None:
    user = find_owner(db, act, name)
    _require_replaceable(db, user)
    if (home := db.get(Home, user.id)) is None:
        raise Conflict("no-home", f"{user.username} has no home yet.")
    if home.server_id and not problem_of(db, fleet, user, home):
        raise Conflict("home-intact", f"The home is intact on {moves.name_of(fleet, home.server_id)}; move it instead.")
    act.detail = f"It was on {moves.name_of(fleet, home.server_id) if home.server_id else disk_name(home.root or '')}."
    db.delete(home)
    detail = "An admin has given up your home, which could not be reached. Your next container gets a new, empty one."
    tell_user(db, user.id, Problem(code="home-given-up", detail=detail))
    judge(db, user)


def require_acceptable(db: Session, act: Act, fleet: Fleet, name: str, server_id: str) -> tuple[User, LiveServer]:
    user = find_owner(db, act, name)
    if (server := fleet.find(server_id)) is None:
        raise Invalid("no-such-server", "There is no server with that server_id.")
    _require_replaceable(db, user)
    if not places.claims_home(server, user):
        raise Conflict("no-home", f"{server.name} reports no home of {user.username}.")
    return user, server


def accept(db: Session, act: Act, fleet: Fleet, name: str, server_id: str) -> User:
    user, server = require_acceptable(db, act, fleet, name, server_id)
    home = places.note_place(db, user, Home(server_id=server.id, made=True))
    home.size_bytes = home.measured_at = None
    withdraw_from_user(db, user.id, SECOND_HOME)
    act.detail = f"The one on {server.name}."
    return user


def _require_replaceable(db: Session, user: User) -> None:
    if user.home_path:
        raise Conflict("home-existing", f"That home is at {user.home_path}; clear the user's home path instead.")
    if places.move_of(db, user.id) or places.unfinished_on_shared(db, user.id):
        raise Conflict("home-moving", "A move of the home has not ended; bring its servers back, or delete them.")
    if work := places.work_in(db, user.id):
        raise Conflict("home-in-use", f"{work[0].name} still uses the home; stop it, or delete its server.")
