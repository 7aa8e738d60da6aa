"""What homes and shared folders add to a pass over the queue."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action
from gpuyard.hub.backups.tables import held_since
from gpuyard.hub.folders.paths import LISTED
from gpuyard.hub.folders.tables import Folder
from gpuyard.hub.homes import moves, places
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import Profile, Waiter
from gpuyard.hub.pools.ties import PoolTies, explain_node, explain_tie, is_in_a_cluster
from gpuyard.hub.projects.tables import Member
from gpuyard.hub.store.statements import among
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.mounts import HomePlace, SharedFolder, Storage
from gpuyard.protocol.workloads import ContainerSpec
from gpuyard.scheduler.model import AGENTS, Request, Server, Wait
from gpuyard.scheduler.planning import plan

# The work starts by itself in a moment, so it is accepted even without `wait`.
SOON = ("home-moving", "home-being-made", "hub-restored")
RESTORED = Wait("hub-restored", "The hub was restored from a backup, and first asks every server whether it ran this.")
BEING_MADE = Wait("home-being-made", "The owner's home is being made on another server.")
_OWNER_BARRED = Wait("owner-barred", "Its owner may no longer run work; an admin can change that.", never=True)
_LEFT_PROJECT = Wait("left-project", "Its owner is no longer in its project; an admin can add them again.", never=True)
# The scheduler matches these as it does folders. No path looks like them.
_NEW_HOME, _LOCAL_HOME = "(new home)", "(local home)"
NO_ROOT = "Root inside a container takes an admin's permission; ask for it, or start without root."
ROOT_ON_SHARED = "Root inside a container cannot have a home on a shared disk; start without the home, or without root."
_FOLDERS = LISTED.order_by(Folder.name)
_USERS = select(User).where(among(User.id, "ids"))
_MEMBERS = select(Member.user_id, Member.project_id).where(among(Member.user_id, "ids"))
_HOMES = select(Home).where(among(Home.user_id, "ids"))


class Ties(NamedTuple):
    """Fields of a Request."""

    folders: frozenset[str]
    home_server_id: str | None
    home_root: str | None
    pool_id: str | None
    node_id: str | None  # as its server


class Placing:
    """It reads all that it needs when it is made. Only the methods that take a session write."""

    def __init__(self, db: Session, fleet: Fleet, profiles: Collection[Profile]) -> None:
        self._fleet = fleet
        self.restored_at = held_since(db)
        self._listed = db.scalars(_FOLDERS).all()
        owners = db.scalars(_USERS, {"ids": list({profile.owner_id for profile in profiles})})
        self.owners = {owner.id: owner for owner in owners}
        in_projects = {profile.owner_id for profile in profiles if profile.project_id}
        members = db.execute(_MEMBERS, {"ids": list(in_projects)}) if in_projects else ()
        self._members = {(row.user_id, row.project_id) for row in members}
        self._pools = PoolTies(db, fleet, profiles)
        at_home = {profile.owner_id for profile in profiles if profile.home and not is_in_a_cluster(profile)}
        # Held here, so that looking each one up again takes no query.
        self._rows = db.scalars(_HOMES, {"ids": list(at_home)}).all() if at_home else ()
        self._homes = {each: places.home_of(db, self.owners[each]) for each in at_home}
        unfinished = db.scalars(places.UNFINISHED_MOVES) if at_home else ()
        self._moves = {move.user_id: move for move in unfinished if move.closes_home}
        self._alone: dict[Request, Wait | str] = {}
        self._lacks: dict[tuple[Profile, str | None, Wait], Wait] = {}

    def for_another_pass(self) -> "Placing | None":
        """While no row that it read has changed. None if a home is yet to be made, which other rows bear on."""
        stored = {home.user_id for home in self._rows if home.made}
        if not stored.issuperset(self._homes):
            return None
        again = copy(self)
        again._alone, again._lacks = {}, {}
        return again

    def held(self, profile: Profile) -> Wait | None:
        """Why such work is kept from the scheduler."""
        owner = self.owners[profile.owner_id]
        if owner.disabled or not owner.actor.may(Action.SUBMIT_TASK):
            return _OWNER_BARRED
        if profile.project_id and owner.role != "admin" and (owner.id, profile.project_id) not in self._members:
            return _LEFT_PROJECT
        if refusal := self._pools.refusal(profile, self._pool_of(profile)):
            return refusal
        if is_in_a_cluster(profile):
            return None
        if profile.root and not owner.may_be_root:
            return Wait("root-refused", NO_ROOT, never=True)
        if profile.root and (home := self._home(profile)) and home.server_id is None:
            return Wait("root-refused", ROOT_ON_SHARED, never=True)
        if profile.home and (move := self._moves.get(profile.owner_id)):
            return moves.wait_for(self._fleet, move)
        if profile.home and self.restored_at and self._home(profile) is None:
            return Wait(RESTORED.code, places.UNHEARD)
        return None

    def ties(self, profile: Profile) -> Ties:
        owner, home, pool_id = self.owners[profile.owner_id], self._home(profile), self._pool_of(profile)
        if pool_id not in (None, AGENTS):
            return Ties(frozenset(), None, None, pool_id, self._pools.node_of(profile, pool_id))
        needs = {folder.path for folder in self._folders(profile.project_id, profile.of_class)}
        if profile.home and owner.home_path:
            needs.add(owner.home_path)
        elif profile.home and home is None:
            needs.add(_LOCAL_HOME if profile.root else _NEW_HOME)
        return Ties(frozenset(needs), home.server_id if home else None, home.root if home else None, pool_id, None)

    def server(self, server: Server, needs: frozenset[str]) -> Server:
        """With those of the needs that it meets."""
        live = self._fleet.find(server.id)
        if live is None or live.inventory is None:  # it is closed, which is the reason to give; or it is a node
            return replace(server, folders=needs, images_unknown=live is not None and live.has_agent)
        storage = live.inventory.storage
        has = {need for need in needs if places.offers(live, need)}
        if not storage.problem:
            has |= {_NEW_HOME} if storage.shared_root else {_NEW_HOME, _LOCAL_HOME}
        return replace(server, folders=frozenset(has), home_root=storage.shared_disk)

    def reworded(self, servers: Sequence[Server], waiter: Waiter, request: Request, wait: Wait) -> Wait:
        if wait.code == "no-such-folder":
            if (key := (waiter.profile, request.server_id, wait)) not in self._lacks:
                self._lacks[key] = self._lacking(servers, waiter.profile, request, wait)
            return self._lacks[key]
        if request.server_id and request.server_id == self._pools.node_of(waiter.profile, request.pool_id):
            return explain_node(wait)
        if request.pool_id and not (waiter.profile.pool_id or request.home_server_id):
            return explain_tie(waiter.profile, request.pool_id, self._home(waiter.profile) is not None, wait)
        if request.home_server_id is None or wait.code == "over-quota":
            return wait
        if self._fleet.find(request.home_server_id) is None:
            return replace(wait, reason=places.GONE)
        if wait.never or wait.code == "home-elsewhere":
            unhomed = self._without_home(servers, request)
            if isinstance(unhomed, Wait) and unhomed.never:
                return unhomed
            wait = replace(wait, never=False, elsewhere_server_id=unhomed if isinstance(unhomed, str) else None)
        if wait.code == "home-elsewhere" and waiter.assigned_server_id:
            home, own = (moves.name_of(self._fleet, id_) for id_ in (request.home_server_id, waiter.assigned_server_id))
            if waiter.profile.of_class:
                why = f"This notebook is on {own} and its home is on {home}; a teacher can replace its container."
            else:
                advice = f"move it to {own}, or start this without the home"
                why = f"This container is on {own} and the owner's home is on {home}; {advice}."
            wait = replace(wait, reason=why)
        elif wait.elsewhere_server_id and not waiter.profile.of_class:  # a class's folder is in the home
            wait = replace(wait, reason=f"{wait.reason} Without the home, it can use other servers.")
        return wait

    def claim(self, db: Session, owner_id: str, server_id: str) -> bool:
        """Whether the home can be had there. A new one gets that place."""
        owner, server = self.owners[owner_id], self._fleet.get(server_id)
        if not server.has_agent:
            return True
        home = self._homes[owner_id] or places.new_home(owner, server)
        if server not in places.servers_with(self._fleet, owner, home):
            return False
        self._homes[owner_id] = places.note_place(db, owner, home)
        return True

    def equipped(self, workload: Workload, spec: ContainerSpec) -> ContainerSpec:
        is_pod = workload.pool_id is not None
        root, home = workload.wish.root, self._homes[workload.owner_id] if workload.wish.home and not is_pod else None
        of_class = workload.wish.class_folder is not None
        return msgspec.structs.replace(
            spec,
            owner=msgspec.structs.replace(spec.owner, groups=()) if of_class else spec.owner,
            class_folder=workload.wish.class_folder,
            home=places.place_of(workload.owner, home)
            if home
            else HomePlace()
            if workload.wish.home and is_pod
            else None,
            folders=tuple(
                SharedFolder(name=folder.name, path=folder.path, read_only=folder.read_only or root)
                for folder in self._folders(workload.project_id, of_class)
                if not is_pod
            ),
            root=root,
        )

    def _home(self, profile: Profile) -> Home | None:
        return self._homes[profile.owner_id] if profile.home and not is_in_a_cluster(profile) else None

    def _pool_of(self, profile: Profile) -> str | None:
        has_folders = bool(self._folders(profile.project_id, profile.of_class))
        return self._pools.pool_of(profile, has_folders, self._home(profile) is not None)

    def _folders(self, project_id: str | None, of_class: bool) -> list[Folder]:
        """In those that are for everyone, a teacher would reach the student's own files."""
        open_to = {project_id} - {None} if of_class else {None, project_id}
        return [folder for folder in self._listed if folder.project_id in open_to]

    def _without_home(self, servers: Sequence[Server], request: Request) -> Wait | str:
        """Why it would wait then, or the id of the server that would start it."""
        shape = replace(request, id="", home_server_id=None, previous_gpu_uuids=(), queued_at=None, expected_s=None)
        if shape not in self._alone:
            alone = plan(servers, [shape])
            self._alone[shape] = alone.waits.get("") or alone.starts[""].server_id
        return self._alone[shape]

    def _storage(self, server_id: str) -> Storage | None:
        return places.storage_of(live) if (live := self._fleet.find(server_id)) else None

    def _lacking(self, servers: Sequence[Server], profile: Profile, request: Request, wait: Wait) -> Wait:
        """The scheduler's sentence would name paths and the needs above."""
        tied_to = request.server_id or request.home_server_id
        lacking = [each for each in servers if tied_to in (None, each.id) and request.folders - each.folders]
        server = min(lacking, key=lambda server: len(request.folders - server.folders))
        missing, storage = request.folders - server.folders, self._storage(server.id)
        if storage is None:  # it was deleted meanwhile
            return wait
        if missing & {_NEW_HOME, _LOCAL_HOME}:
            if storage.problem:
                return Wait("home-unreachable", f"No home can be made on {server.name}. {storage.problem}")
            return Wait("root-refused", ROOT_ON_SHARED, never=True)
        path = min(missing)
        why = storage.paths.get(path) or f"Its agent needs --allow-path {path}."
        folders = self._folders(profile.project_id, profile.of_class)
        if folder := next((folder for folder in folders if folder.path == path), None):
            return replace(wait, reason=f"{server.name} does not have the shared folder {folder.name}. {why}")
        return Wait("home-unreachable", f"{server.name} does not have the owner's home. {why}")
