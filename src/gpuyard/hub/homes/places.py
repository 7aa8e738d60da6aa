"""Where a home is, and the way to it with no container."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.tables import held_since
from gpuyard.hub.errors import Conflict
from gpuyard.hub.homes.tables import Home, Move
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.pools.tables import PRESENT, Pool, PoolHome
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.homes import HomeOf, MakeHome
from gpuyard.protocol.mounts import HomePlace, Storage
from gpuyard.protocol.workloads import Owner

UNFINISHED_MOVES = select(Move).where(or_(~Move.source_told, ~Move.target_told)).order_by(Move.number)
GONE = "The server that the home was on was deleted. An admin can give the home up, so that a new one is made."
UNHEARD = "The hub was restored from a backup, and makes no home until every server has told which homes it has."
MAKE_TIMEOUT_S = 30


class Way(NamedTuple):
    server_id: str
    home: HomeOf


def owner_of(user: User) -> Owner:
    return Owner(username=user.username, uid=user.uid, gid=user.gid or user.uid, groups=user.groups or ())


def home_target(user: User) -> Target:
    return Target("home", user.id, user.username, user.id)


def storage_of(server: LiveServer) -> Storage | None:
    """None until its agent has been heard."""
    return server.inventory.storage if server.inventory else None


def offers(server: LiveServer, path: str) -> bool:
    """A path that the agent has yet to look for counts, if it is allowed. The agent looks again at each start."""
    storage = storage_of(server)
    if storage is None or path in storage.paths:
        return storage is not None and storage.paths[path] is None
    return any(f"{path}/".startswith(f"{allowed.rstrip('/')}/") for allowed in storage.allowed_paths)


def work_in(db: Session, user_id: str) -> list[Workload]:
    holding = db.scalars(select(Workload).where(Workload.owner_id == user_id, Workload.state.in_(HOLDING)))
    return [
        workload for workload in holding if workload.attempt and workload.attempt.spec.home and not workload.pool_id
    ]


def move_of(db: Session, user_id: str) -> Move | None:
    """The one that keeps the home closed."""
    return next(
        (move for move in db.scalars(UNFINISHED_MOVES.where(Move.user_id == user_id)) if move.closes_home), None
    )


def home_of(db: Session, user: User) -> Home | None:
    """A place that was chosen for work that then never ran ties nobody."""
    home = db.get(Home, user.id)
    if home and (home.made or work_in(db, user.id)):
        return home
    return Home(user_id=user.id, made=True) if user.home_path else None


def claims_home(server: LiveServer, user: User) -> bool:
    """That alone makes it no home, or any server could draw anyone's work and files to itself."""
    return (storage := storage_of(server)) is not None and user.username in storage.local_homes


def unfinished_on_shared(db: Session, user_id: str) -> Move | None:
    """Once told of a failure, its target deletes what is under the user's name there, so no home may be put there."""
    return db.scalar(UNFINISHED_MOVES.where(Move.user_id == user_id, Move.root.is_not(None), ~Move.target_told))


def new_home(user: User, server: LiveServer) -> Home:
    root = storage.shared_disk if (storage := storage_of(server)) else None
    return Home(user_id=user.id, server_id=None if root else server.id, root=root, made=False)


def place_of(user: User, home: Home) -> HomePlace:
    return HomePlace(root=home.root, path=user.home_path, is_new=not home.made)


def note_place(db: Session, user: User, home: Home) -> Home:
    kept = db.get(Home, user.id) or Home(user_id=user.id)
    kept.put(home.server_id, home.root)
    kept.made = home.made
    db.add(kept)
    return kept


def note_made(db: Session, user: User, server_id: str) -> None:
    if (home := db.get(Home, user.id)) and not home.made and home.server_id in (None, server_id):
        home.made = True
        record_event(db, "home.made", home_target(user))


def note_made_in_pool(db: Session, user: User, pool_id: str) -> None:
    if db.get(PoolHome, (user.id, pool_id)) is None:
        db.add(PoolHome(user_id=user.id, pool_id=pool_id))


def servers_with(fleet: Fleet, user: User, home: Home) -> list[LiveServer]:
    if user.home_path:
        return [server for server in fleet.servers() if offers(server, user.home_path)]
    if home.root:
        return [each for each in fleet.servers() if (kept := storage_of(each)) and kept.shared_disk == home.root]
    return [server] if (server := fleet.find(home.server_id)) else []


def way_to(db: Session, fleet: Fleet, user_id: str) -> Way:
    """For a home that has no place yet, to where it would best be made. Raises Conflict."""
    user = db.get_one(User, user_id)
    if move_of(db, user.id):
        raise Conflict("home-moving", "The home is being moved to another server; try again once it is there.")
    home = home_of(db, user)
    if home is None and held_since(db):
        raise Conflict("hub-restored", UNHEARD)
    home = home or new_home(user, _roomiest(fleet.servers()))
    servers = servers_with(fleet, user, home)
    if home.server_id and not servers:
        raise Conflict("home-unreachable", GONE)
    server = next((server for server in servers if server.online), None)
    if server is None:
        away = "asleep, and is woken when you use the home" if servers and servers[0].power.asleep else "offline"
        holder = f"{servers[0].name}, which is {away}" if servers else "a shared disk that no server has now"
        raise Conflict("home-unreachable", f"The home is on {holder}.")
    return Way(server.id, HomeOf(owner=owner_of(user), place=place_of(user, home)))


def way_in_a_pool(db: Session, user: User) -> Way | None:
    """Where the home that their work gets by default is a volume claim. The pool stands for the server."""
    own = PRESENT.where(Pool.id.in_(select(PoolHome.pool_id).where(PoolHome.user_id == user.id)))
    pool = None if home_of(db, user) else db.scalar(own)
    return Way(pool.id, HomeOf(owner=owner_of(user), place=HomePlace())) if pool else None


async def reach_home(hub: Hub, user_id: str) -> Way:
    """`way_to`, with the home made where there was none."""

    def record(db: Session) -> None:
        user = db.get_one(User, user_id)
        home = home_of(db, user) or new_home(user, hub.fleet.get(way.server_id))
        note_place(db, user, home)
        if home.root == way.home.place.root:
            note_made(db, user, way.server_id)

    way = await hub.store.read(lambda db: way_to(db, hub.fleet, user_id))
    if not way.home.place.is_new:
        return way
    await hub.fleet.get(way.server_id).require_link().call(MakeHome(home=way.home), type(None), MAKE_TIMEOUT_S)
    await hub.store.write(record)
    return await reach_home(hub, user_id)  # a container may have put it elsewhere meanwhile


def _roomiest(servers: Sequence[LiveServer]) -> LiveServer:
    def merit(server: LiveServer) -> tuple[bool, bool, int, int]:
        storage = storage_of(server)
        free = sum(server.availability(gpu) == "free" for gpu in server.gpus)
        return server.closed is None, bool(storage and storage.shared_root), free, len(server.gpus)

    able = [server for server in servers if server.online and (storage := storage_of(server)) and not storage.problem]
    if not able:
        raise Conflict("no-room-for-home", "No server that can keep a home is online.")
    return max(sorted(able, key=lambda server: server.name), key=merit)
