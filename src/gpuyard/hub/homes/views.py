from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.homes import moves, places, schemas, sizes
from gpuyard.hub.homes.mover import Mover, Progress
from gpuyard.hub.homes.settings import HomeSettings
from gpuyard.hub.homes.tables import Home, Move
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import DOWN
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.mounts import disk_name


def home_view(db: Session, fleet: Fleet, mover: Mover, user: User) -> schemas.Home:
    home, move = places.home_of(db, user), moves.last_move(db, user.id)
    server = fleet.find(home.server_id) if home else None
    home_bytes, container_bytes = home.size_bytes if home else 0, sizes.container_bytes(db, user.id)
    quota_bytes = sizes.quota_bytes(user, HomeSettings.read(db))
    stopped = select(Workload).where(
        Workload.owner_id == user.id,
        Workload.assigned_server_id == (server.id if server else ""),
        Workload.state.in_(DOWN),
        Workload.deleted_at.is_(None),
    )
    try:
        moves.require_movable(db, fleet, user)
        move_refusal = None
    except Conflict as refusal:
        move_refusal = str(refusal)
    problem = problem_of(db, fleet, user, home) if home else None
    others = (each for each in fleet.servers() if each is not server and places.claims_home(each, user))
    unrecorded_on = sorted(each.name for each in others) if (problem or not home) and not user.home_path else []
    if unrecorded_on:
        command = f"gpuyard homes accept {unrecorded_on[0]} --user {user.username}"
        found = f"{unrecorded_on[0]} reports a home that the hub has no record of. An admin can accept it: {command}"
        problem = " ".join(filter(None, (problem, found)))
    return schemas.Home(
        user_id=user.id,
        owner=user.username,
        place="none" if home is None else "existing" if user.home_path else "shared" if home.root else "server",
        server_id=home.server_id if home else None,
        server_name=server.name if server else None,
        shared_root=disk_name(home.root) if home and home.root else None,
        path=user.home_path,
        problem=problem,
        unrecorded_on=unrecorded_on,
        move_refusal=move_refusal,
        home_bytes=home_bytes,
        container_bytes=container_bytes,
        measured_at=home.measured_at if home else None,
        quota_bytes=quota_bytes,
        over_quota=quota_bytes is not None and (home_bytes or 0) + (container_bytes or 0) > quota_bytes,
        stopped_containers=sorted(workload.name for workload in db.scalars(stopped) if workload.wish.home),
        move=_move_view(fleet, move, mover.progress.get(move.id) or Progress()) if move else None,
    )


def problem_of(db: Session, fleet: Fleet, user: User, home: Home) -> str | None:
    try:
        server = fleet.get(places.way_to(db, fleet, user.id).server_id)
    except Conflict as refusal:
        return None if refusal.code == "home-moving" else str(refusal)
    storage = places.storage_of(server)
    if home.server_id and home.made and storage and user.username not in storage.local_homes:
        return storage.problem or f"The home is missing from {server.name}."
    return None


def _move_view(fleet: Fleet, move: Move, progress: Progress) -> schemas.Move:
    return schemas.Move(
        id=move.id,
        state="copying" if move.state == "succeeded" and move.closes_home else move.state,
        server_id=move.target_id,
        server_name=moves.name_of(fleet, move.target_id),
        unasked=move.limit_bytes is not None,
        done_bytes=min(progress.done_bytes, progress.total_bytes or 0),
        total_bytes=progress.total_bytes,
        reason=move.reason,
        started_at=move.started_at,
    )
