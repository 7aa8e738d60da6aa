"""What homes and shared folders add to a pass over the queue."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.folders.paths import LISTED
from gpuyard.hub.folders.tables import Folder
from gpuyard.hub.homes import moves, places
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.mounts import SharedFolder
from gpuyard.protocol.workloads import ContainerSpec
from gpuyard.scheduler.model import Plan, Request, Server, Wait
from gpuyard.scheduler.planning import plan

# The work starts by itself in a moment, so it is accepted even without `wait`.
SOON = ("home-moving", "home-being-made")
# The scheduler matches these as it does folders. No path looks like them.
_MOUNTS, _NEW_HOME, _LOCAL_HOME = "(mounts)", "(new home)", "(local home)"
NO_ROOT = "Root inside a container takes an admin's permission; ask for it, or start without root."
ROOT_ON_SHARED = "Root inside a container cannot have a home on a shared disk; start without the home, or without root."


def _root_objection(workload: Workload, home: Home | None) -> str | None:
    if not workload.owner.may_be_root:
        return NO_ROOT
    return ROOT_ON_SHARED if workload.wish.home and home and home.server_id is None else None


class Placing:
    def __init__(self, db: Session, fleet: Fleet, queue: Sequence[Workload]) -> None:
        self._db, self._fleet = db, fleet
        self._queue = {workload.id: workload for workload in queue}
        self._listed = db.scalars(LISTED.order_by(Folder.name)).all()
        owners = {workload.owner for workload in queue if workload.wish.home}
        # Held here, so that looking each one up again takes no query.
        self._rows = db.scalars(select(Home).where(Home.user_id.in_([owner.id for owner in owners]))).all()
        self._homes = {owner.id: places.home_of(db, fleet, owner) for owner in owners}
        self._moves = {move.user_id: move for move in db.scalars(places.UNFINISHED_MOVES) if move.closes_home}
        self._decided: set[str] = set()  # the owners whose home this pass has used, moved or left

    def plan(self, servers: Sequence[Server], requests: Sequence[Request]) -> Plan:
        """Also gives new homes their places, and begins the moves that nobody has to ask for."""
        held = {id_: wait for id_, workload in self._queue.items() if (wait := self._held(workload))}
        requests = [self._request(request) for request in requests if request.id not in held]
        paths = {need for request in requests for need in request.folders}
        servers = [self._server(server, paths) for server in servers]
        result = plan(servers, requests)
        for request in requests:
            workload = self._queue[request.id]
            start = result.starts.get(request.id)
            if start and workload.wish.home and not self._claim(workload.owner, start.server_id):
                del result.starts[request.id]
                result.waits[request.id] = Wait("home-being-made", "Your home is being made on another server.")
        alone: dict[Request, Plan] = {}
        for request in requests:
            if wait := result.waits.get(request.id):
                result.waits[request.id] = self._waiting(servers, request, wait, alone)
        result.waits.update(held)
        return result

    def equipped(self, workload: Workload, spec: ContainerSpec) -> ContainerSpec:
        owner, root = workload.owner, workload.wish.root
        home = self._home(workload)
        return msgspec.structs.replace(
            spec,
            home=places.place_of(owner, home) if home else None,
            folders=tuple(
                SharedFolder(name=folder.name, path=folder.path, read_only=folder.read_only or root)
                for folder in self._folders(workload)
            ),
            root=root,
        )

    def _home(self, workload: Workload) -> Home | None:
        return self._homes[workload.owner_id] if workload.wish.home else None

    def _folders(self, workload: Workload) -> list[Folder]:
        return [folder for folder in self._listed if folder.project_id in (None, workload.project_id)]

    def _held(self, workload: Workload) -> Wait | None:
        if workload.wish.root and (objection := _root_objection(workload, self._home(workload))):
            return Wait("root-refused", objection, never=True)
        if workload.wish.home and (move := self._moves.get(workload.owner_id)):
            return moves.wait_for(self._fleet, move)
        return None

    def _request(self, request: Request) -> Request:
        workload = self._queue[request.id]
        wish, owner, home = workload.wish, workload.owner, self._home(workload)
        needs = {folder.path for folder in self._folders(workload)}
        if wish.home and owner.home_path:
            needs.add(owner.home_path)
        elif wish.home and home is None:
            needs.add(_LOCAL_HOME if wish.root else _NEW_HOME)
        if wish.home or wish.root or owner.groups:
            needs.add(_MOUNTS)
        server_id, root = (home.server_id, home.root) if home else (None, None)
        return replace(request, folders=frozenset(needs), home_server_id=server_id, home_root=root)

    def _server(self, server: Server, needs: set[str]) -> Server:
        live = self._fleet.get(server.id)
        if live.inventory is None:  # it is closed, and that is the reason to give
            return replace(server, folders=frozenset(needs))
        if (storage := places.storage_of(live)) is None:
            return server
        has = {_MOUNTS, *(need for need in needs if places.offers(live, need))}
        if not storage.problem:
            has |= {_NEW_HOME} if storage.shared_root else {_NEW_HOME, _LOCAL_HOME}
        return replace(server, folders=frozenset(has), home_root=storage.shared_root)

    def _claim(self, owner: User, server_id: str) -> bool:
        server = self._fleet.get(server_id)
        home = self._homes[owner.id] or places.new_home(owner, server)
        if server not in places.servers_with(self._fleet, owner, home):
            return False
        self._decided.add(owner.id)
        self._homes[owner.id] = places.note_place(self._db, owner, home)
        return True

    def _waiting(self, servers: Sequence[Server], request: Request, wait: Wait, alone: dict[Request, Plan]) -> Wait:
        workload = self._queue[request.id]
        if wait.code == "no-such-folder":
            return self._lacking(servers, workload, request, wait)
        if request.home_server_id is None:
            return wait
        if self._fleet.find(request.home_server_id) is None:
            return replace(wait, reason=places.GONE)
        if wait.never or wait.code == "home-elsewhere":
            shape = replace(request, id="", home_server_id=None, previous_gpu_uuids=())
            unhomed = alone[shape] = alone.get(shape) or plan(servers, [shape])
            start, other = unhomed.starts.get(""), unhomed.waits.get("")
            if other and other.never:
                return other
            wait = replace(wait, never=False, elsewhere_server_id=start.server_id if start else None)
        if wait.elsewhere_server_id and workload.owner_id not in self._decided:
            self._decided.add(workload.owner_id)
            if move := moves.begin_unasked(self._db, self._fleet, workload.owner, wait.elsewhere_server_id):
                self._moves[workload.owner_id] = move
        if wait.code == "home-elsewhere" and workload.assigned_server_id:
            home, own = (self._fleet.get(each).name for each in (request.home_server_id, workload.assigned_server_id))
            advice = f"move it to {own}, or start this without the home"
            wait = replace(wait, reason=f"This container is on {own} and your home is on {home}; {advice}.")
        return self._held(workload) or wait

    def _lacking(self, servers: Sequence[Server], workload: Workload, request: Request, wait: Wait) -> Wait:
        """The scheduler's sentence would name paths and the needs above."""
        tied_to = request.server_id or request.home_server_id
        lacking = [each for each in servers if tied_to in (None, each.id) and request.folders - each.folders]
        server = min(lacking, key=lambda server: len(request.folders - server.folders))
        missing, storage = request.folders - server.folders, places.storage_of(self._fleet.get(server.id))
        if storage is None:
            detail = f"The agent of {server.name} is too old for homes and shared folders; an admin can upgrade it."
            return Wait("agent-too-old", detail)
        if missing & {_NEW_HOME, _LOCAL_HOME}:
            if storage.problem:
                return Wait("home-unreachable", f"No home can be made on {server.name}. {storage.problem}")
            return Wait("root-refused", ROOT_ON_SHARED, never=True)
        path = min(missing)
        why = storage.paths.get(path) or f"Its agent needs --allow-path {path}."
        if folder := next((folder for folder in self._folders(workload) if folder.path == path), None):
            return replace(wait, reason=f"{server.name} does not have the shared folder {folder.name}. {why}")
        return Wait("home-unreachable", f"{server.name} does not have your home. {why}")
