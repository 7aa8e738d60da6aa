"""What a server is told to run."""

from functools import cache, partial
from typing import Any, Literal

from msgspec.structs import replace
from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.backups.signatures import Signatures
from gpuyard.hub.folders.paths import paths_to_look_for
from gpuyard.hub.folders.tables import PATHS
from gpuyard.hub.load.settings import ShareSettings
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import among
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import HOLDS, Attempt, Workload
from gpuyard.hub.workloads.variables import env_of
from gpuyard.protocol.images import Login
from gpuyard.protocol.link import Orders
from gpuyard.protocol.workloads import STOP_GRACE_S, ContainerSpec, Order

# What tells one order from the next. The rest of a row is read only when this is new.
_ORDERED = (
    select(Workload.id, Workload.generation, Workload.attempt_id, Workload.state, Workload.deleting, Workload.docker_id)
    .where(Workload.assigned_server_id == bindparam("server_id"), Workload.deleted_at.is_(None))
    .where(or_(HOLDS, Workload.deleting), Workload.attempt_id.is_not(None))
    .order_by(Workload.number)
)
_WHOLE = (
    _ORDERED.add_columns(
        Workload.owner_id, Workload.project_id, Workload.wish, Workload.sealed_env, Attempt.spec, Attempt.grace_s
    )
    .add_columns(Attempt.placed_at, Server.credential_digest)
    .join(Attempt, Attempt.id == Workload.attempt_id)
    .join(Server, Server.id == Attempt.server_id)
    .where(among(Workload.id, "ids"))
)
_ANY_REGISTRY = select(Registry.id).limit(1)
SHARED_TOPICS = frozenset({PATHS, ShareSettings.topic(), Topic("registries")})


class Blank:
    """What every server's orders have in common. It is read once, as a whole fleet asks after each start of the hub."""

    def __init__(self, hub: Hub) -> None:
        self._read: list[tuple[Orders, bool]] = []
        hub.store.observe(self._follow, first=True)

    def _follow(self, topics: set[Topic]) -> None:
        if not SHARED_TOPICS.isdisjoint(topics):
            self._read = []  # a new one, as a reader may be about to fill the old

    def read(self, db: Session) -> tuple[Orders, bool]:
        """And whether any registry is known. Call it first in a transaction."""
        if not (read := self._read):
            orders = Orders(share_grace_s=ShareSettings.read(db).ends_after_s, paths=paths_to_look_for(db), orders=())
            read.append((orders, db.connection().scalar(_ANY_REGISTRY) is not None))
        return read[0]


class OrderBook:
    """One server's orders. Each message holds them all, and most are as they were in the last."""

    def __init__(self, hub: Hub, server_id: str) -> None:
        self._vault, self._blank, self._server_id = hub.vault, hub.service(Blank), server_id
        self._made: dict[Any, tuple[Order, Login | None]] = {}
        self._has_registries = False

    def forget(self) -> None:
        """After a change to one of SHARED_TOPICS."""
        self._made = {}

    def read(self, db: Session) -> Orders:
        blank, self._has_registries = self._blank.read(db)
        rows = db.connection().execute(_ORDERED, {"server_id": self._server_id}).all()
        keys = {row.id: (row.id, row.generation, row.attempt_id, _want(row), row.docker_id) for row in rows}
        made = {key: self._made[key] for key in keys.values() if key in self._made}
        if new := [id_ for id_, key in keys.items() if key not in made]:
            login = cache(partial(self._login, db))
            for row in db.connection().execute(_WHOLE, {"server_id": self._server_id, "ids": new}).all():
                unmade = row.state == "starting" and row.docker_id is None
                made[keys[row.id]] = self._order(row), login(row.owner_id, row.wish.image) if unmade else None
        # A gang's steps change its orders within one generation.
        self._made = {key: each for key, each in made.items() if each[0].spec.gang is None}
        return replace(
            blank,
            orders=tuple(made[key][0] for key in keys.values()),
            logins={order.workload_id: its_login for order, its_login in made.values() if its_login},
        )

    def _login(self, db: Session, owner_id: str, image: str) -> Login | None:
        return login_for(db, self._vault, db.get_one(User, owner_id), image) if self._has_registries else None

    def _order(self, row: Any) -> Order:
        order = Order(
            workload_id=row.id,
            generation=row.generation,
            attempt_id=row.attempt_id,
            want=_want(row),
            spec=_spec(self._vault, row, row.spec),
            docker_id=row.docker_id,
            grace_s=row.grace_s or STOP_GRACE_S,
            project_id=row.project_id,
        )
        return replace(order, signature=Signatures(self._vault, row.credential_digest).of_order(order, row.placed_at))


def _spec(vault: Vault, workload: Workload, spec: ContainerSpec) -> ContainerSpec:
    # Removals are not limited in number, so they must be small.
    return replace(spec, command=None) if workload.deleting else replace(spec, env=env_of(vault, workload))


def _want(workload: Any) -> Literal["running", "stopped", "removed"]:
    if workload.deleting:
        return "removed"
    return "stopped" if workload.state == "stopping" else "running"
