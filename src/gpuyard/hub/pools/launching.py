"""Gathers all that a Job or Pod is made from."""

import time
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Calendar
from gpuyard.hub.network.rules import SiteRules
from gpuyard.hub.pools.book import Run
from gpuyard.hub.pools.pools import LivePool
from gpuyard.hub.queue.booked import in_sight
from gpuyard.hub.registries.rules import login_for
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.hub.workloads.variables import require_env
from gpuyard.kube.launch import Launch, resource_for
from gpuyard.protocol.images import Login
from gpuyard.protocol.workloads import ContainerSpec
from gpuyard.scheduler.fit import is_model

MAX_AVOIDED_NODES = 200


class Record(Struct, frozen=True, kw_only=True):
    """Kept on the object, sealed, so that nobody in the cluster can make a restored hub adopt work of theirs."""

    members: tuple[tuple[str, str, int], ...]  # by rank: workload, attempt and generation
    spec: ContainerSpec
    project_id: str | None
    placed_at: datetime


async def launch_of(hub: Hub, pool: LivePool, runs: Sequence[Run]) -> Launch:
    """`runs` are in order of rank. Raises Conflict where the hub has lost its key."""
    first = runs[0]

    def read(db: Session) -> tuple[Workload, Login | None, list[Workload]]:
        workload = db.scalars(select(Workload).where(Workload.id == first.id)).one()
        own = select(Workload).where(Workload.owner_id == workload.owner_id, Workload.pool_id == pool.id, HOLDS)
        is_exclusive = workload.wish.home and pool.settings.home_access == "ReadWriteOnce"
        at_home = [each for each in db.scalars(own.order_by(Workload.number)) if each.wish.home] if is_exclusive else []
        return workload, login_for(db, hub.vault, workload.owner, workload.wish.image), at_home

    workload, login, at_home = await hub.store.read(read)
    site = hub.service(SiteRules)
    await site.known.wait()
    wish, spec = workload.wish, replace(first.spec, env=require_env(hub.vault, workload))
    members = tuple((run.id, run.attempt_id, run.generation) for run in runs)
    record = Record(members=members, spec=spec, project_id=workload.project_id, placed_at=first.placed_at)
    planned = {run.server_id for run in runs}
    names = {server_id: name for name, server_id in pool.server_ids.items()}
    avoided = sorted(names[each] for each in _spoken_for(hub, pool, spec) - planned if each in names)
    only_id = wish.server_id or (first.server_id if len(avoided) > MAX_AVOIDED_NODES and len(runs) == 1 else None)
    if len(at_home) > 1:  # on another node, it would wait for the volume until the others have ended
        only_id = only_id or min(at_home, key=lambda each: each.state == "starting").assigned_server_id
    return Launch(
        pool_id=pool.id,
        namespace=pool.namespace,
        settings=pool.settings,
        rules=site.rules,
        name=first.launch,
        attempt_id=first.attempt_id,
        workload_ids=tuple(run.id for run in runs),
        spec=spec,
        login=login,
        reserved_cpus=wish.cpus or 0,
        reserved_memory_mib=wish.memory_mib or 0,
        record=hub.vault.seal(msgspec.json.encode(record).decode()),
        planned_nodes=tuple(sorted(names[each] for each in planned if each in names)),
        only_node=names.get(only_id or ""),
        avoided_nodes=tuple(avoided[:MAX_AVOIDED_NODES]),
        products=_products(pool, resource_for(wish.mig_profile), wish.gpu_models) if wish.gpus else (),
    )


def _spoken_for(hub: Hub, pool: LivePool, spec: ContainerSpec) -> set[str]:
    """Kubernetes knows nothing of gpuyard's maintenance and bookings, nor of room that the queue keeps."""
    server_ids = {
        node.id for node in pool.nodes() if any(each.state != "open" for each in node.record.maintenance.values())
    }
    if spec.gpu_uuids:
        booked = in_sight(hub.service(Calendar).ahead, time.time())
        server_ids.update(gpu.server_id for each in booked for gpu in each.gpus)
        server_ids.update(server_id for server_id, _ in hub.queue.outlook.kept)
    return server_ids


def _products(pool: LivePool, resource: str, models: Sequence[str]) -> tuple[str, ...]:
    machines = pool.cluster.machines.values() if pool.cluster and models else ()
    offers = {offer for machine in machines for offer in machine.offers if offer.resource == resource}
    products = {each.product for each in offers if any(is_model(each.model, model) for model in models)}
    return tuple(sorted(filter(None, products)))
