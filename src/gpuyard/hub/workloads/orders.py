"""What a server is told to run."""

from functools import cache, partial
from itertools import chain
from typing import Any, Literal, cast

from msgspec.structs import replace
from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.folders.paths import paths_to_look_for
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.usage.settings import ShareSettings
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.variables import env_of
from gpuyard.protocol.images import Login
from gpuyard.protocol.link import Orders
from gpuyard.protocol.workloads import STOP_GRACE_S, ContainerSpec, Order

# What tells one order from the next. The rest of a row is read only when this is new.
_ORDERED = (
    select(Workload.id, Workload.generation, Workload.attempt_id, Workload.state, Workload.deleting, Workload.docker_id)
    .where(Workload.assigned_server_id == bindparam("server_id"), Workload.deleted_at.is_(None))
    .where(or_(Workload.state.in_(HOLDING), Workload.deleting), Workload.attempt_id.is_not(None))
    .order_by(Workload.number)
)
_WHOLE = select(Workload).where(Workload.id.in_(bindparam("ids", expanding=True)))
_IN_ONE_QUERY = 10_000


class OrderBook:
    """One server's orders. Each message holds them all, and most are as they were in the last."""

    def __init__(self, vault: Vault, server_id: str) -> None:
        self._vault, self._server_id = vault, server_id
        self._made: dict[Any, tuple[Order, Login | None]] = {}
        self._blank: Orders | None = None

    def forget(self) -> None:
        """After a change to the settings, the paths or the registries."""
        self._made, self._blank = {}, None

    def read(self, db: Session) -> Orders:
        if self._blank is None:
            self._blank = Orders(
                share_grace_s=ShareSettings.read(db).ends_after_s, paths=paths_to_look_for(db), orders=()
            )
        rows = db.connection().execute(_ORDERED, {"server_id": self._server_id}).all()
        keys = {row.id: (row.id, row.generation, row.attempt_id, _want(row), row.docker_id) for row in rows}
        made = {key: self._made[key] for key in keys.values() if key in self._made}
        if new := [id_ for id_, key in keys.items() if key not in made]:
            login = cache(partial(login_for, db, self._vault))
            batches = (new[at : at + _IN_ONE_QUERY] for at in range(0, len(new), _IN_ONE_QUERY))
            for workload in chain.from_iterable(db.scalars(_WHOLE, {"ids": ids}).all() for ids in batches):
                unmade = workload.state == "starting" and workload.docker_id is None
                made[keys[workload.id]] = (
                    self._order(workload),
                    login(workload.owner, workload.wish.image) if unmade else None,
                )
        # A gang's steps change its orders within one generation.
        self._made = {key: each for key, each in made.items() if each[0].spec.gang is None}
        return replace(
            self._blank,
            orders=tuple(made[key][0] for key in keys.values()),
            logins={order.workload_id: its_login for order, its_login in made.values() if its_login},
        )

    def _order(self, workload: Workload) -> Order:
        attempt = cast(Attempt, workload.attempt)
        return Order(
            workload_id=workload.id,
            generation=workload.generation,
            attempt_id=attempt.id,
            want=_want(workload),
            spec=_spec(self._vault, workload, attempt.spec),
            docker_id=workload.docker_id,
            grace_s=attempt.grace_s or STOP_GRACE_S,
        )


def _spec(vault: Vault, workload: Workload, spec: ContainerSpec) -> ContainerSpec:
    # Removals are not limited in number, so they must be small.
    return replace(spec, command=None) if workload.deleting else replace(spec, env=env_of(vault, workload))


def _want(workload: Any) -> Literal["running", "stopped", "removed"]:
    """Of a Workload, or its columns."""
    if workload.deleting:
        return "removed"
    return "stopped" if workload.state == "stopping" else "running"
