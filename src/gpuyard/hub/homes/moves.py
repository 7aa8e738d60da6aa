"""The rules of moving a home. `mover` carries the moves out."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.tables import held_since
from gpuyard.hub.errors import Conflict
from gpuyard.hub.homes import places
from gpuyard.hub.homes.settings import HomeSettings
from gpuyard.hub.homes.tables import Home, Move
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import record_event
from gpuyard.hub.notices.rules import tell_user
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem
from gpuyard.scheduler.model import Wait

REST_AFTER_FAILURE = timedelta(minutes=10)
_MIB = 2**20


def last_move(db: Session, user_id: str) -> Move | None:
    return db.scalar(select(Move).where(Move.user_id == user_id).order_by(Move.number.desc()).limit(1))


def name_of(fleet: Fleet, server_id: str) -> str:
    return server.name if (server := fleet.find(server_id)) else "a deleted server"


def wait_for(fleet: Fleet, move: Move) -> Wait:
    if move.state in ("waiting", "copying"):
        return Wait(
            "home-moving", f"The owner's home is being moved to {name_of(fleet, move.target_id)}; it starts after that."
        )
    holder = fleet.find(move.target_id if move.state == "succeeded" else move.source_id)
    if holder and not holder.online:
        return Wait("home-unreachable", f"The owner's home is on {holder.name}, which is offline.")
    return Wait("home-moving", "The move of the owner's home is ending.")


def require_movable(db: Session, fleet: Fleet, user: User) -> tuple[Home, LiveServer]:
    home = places.home_of(db, user)
    if home is None:
        raise Conflict("no-home", f"{user.username} has no home yet; the first container or upload makes it.")
    if home.server_id is None:
        raise Conflict("home-shared", "The home is on a shared disk, so it needs no move.")
    if places.move_of(db, user.id):
        raise Conflict("home-moving", "The home is being moved already.")
    if names := [workload.name for workload in places.work_in(db, user.id)]:
        raise Conflict("home-in-use", f"The home is in use by {', '.join(names[:5])}; stop that first.")
    if (source := fleet.find(home.server_id)) is None:
        raise Conflict("home-unreachable", places.GONE)
    _require_able(source)
    return home, source


def begin(db: Session, fleet: Fleet, user: User, target: LiveServer, limit_bytes: int | None = None) -> Move:
    _, source = require_movable(db, fleet, user)
    _require_able(target)
    if target is source:
        raise Conflict("home-there", f"The home is on {target.name} already.")
    for move in db.scalars(places.UNFINISHED_MOVES.where(Move.user_id == user.id)):
        if target.id == (move.source_id if move.state == "succeeded" else move.target_id):
            raise Conflict("home-moving", f"{target.name} has yet to tidy up after the last move; try again shortly.")
    if (storage := places.storage_of(target)) and storage.problem:
        raise Conflict("no-room-for-home", f"No home can be made on {target.name}. {storage.problem}")
    root = places.new_home(user, target).root
    if root and (last := places.unfinished_on_shared(db, user.id)):
        detail = f"{name_of(fleet, last.target_id)} has yet to delete its unfinished copy from the shared disk."
        raise Conflict("home-moving", f"{detail} Bring that server back, or delete it.")
    db.add(move := Move(user=user, source_id=source.id, target_id=target.id, root=root, limit_bytes=limit_bytes))
    db.flush()
    return move


def begin_unasked(db: Session, fleet: Fleet, user: User, target_id: str) -> Move | None:
    limit_bytes, home = HomeSettings.read(db).small_home_mib * _MIB, db.get(Home, user.id)
    if not limit_bytes or held_since(db) or (home and (home.size_bytes or 0) > limit_bytes):
        return None
    if (last := last_move(db, user.id)) and last.state == "failed" and now() - last.started_at < REST_AFTER_FAILURE:
        return None
    # Or one free GPU would draw every waiting home to it.
    target = fleet.get(target_id)
    arriving = db.scalars(places.UNFINISHED_MOVES.where(Move.target_id == target_id, Move.state != "failed"))
    if sum(move.closes_home for move in arriving) >= max(1, sum(target.availability(g) == "free" for g in target.gpus)):
        return None
    try:
        move = begin(db, fleet, user, target, limit_bytes)
    except Conflict:
        return None
    record_event(db, "home.move", places.home_target(user), f"To {target.name}, which has room for waiting work.")
    return move


def succeed(db: Session, fleet: Fleet, move: Move) -> None:
    if move.state == "copying":
        move.state = "succeeded"
        db.get_one(Home, move.user_id).put(None if move.root else move.target_id, move.root)
        way = f"From {name_of(fleet, move.source_id)} to {name_of(fleet, move.target_id)}; the checksums agree."
        record_event(db, "home.moved", places.home_target(move.user), way)


def fail(db: Session, fleet: Fleet, move: Move, why: str, *, quietly: bool = False) -> None:
    """Until the source has been told of a success, its copy is whole."""
    if move.state == "succeeded":
        db.get_one(Home, move.user_id).put(move.source_id, None)
    move.state, move.reason = "failed", why
    detail = f"Your home stays on {name_of(fleet, move.source_id)}. {why}"
    record_event(db, "home.moved", places.home_target(move.user), why, "failed")
    if not quietly:
        tell_user(db, move.user_id, Problem(code="home-not-moved", detail=detail))


def _require_able(server: LiveServer) -> None:
    server.require_agent("no home can be moved to it")
    server.require_link()
    storage = places.storage_of(server)
    if storage is None:
        raise Conflict("server-busy", f"{server.name} has only just connected; try again in a moment.")
    if not storage.can_move:
        raise Conflict("not-root", f"The agent of {server.name} must run as root to move a home.")
