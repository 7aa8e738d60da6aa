"""Waiting and running work in the scheduler's terms."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.privacy import on_servers
from gpuyard.hub.homes.placing import Placing, Ties
from gpuyard.hub.images.needs import Known, needs_of
from gpuyard.hub.images.tables import Miss
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.waiting import Profile, Waiter
from gpuyard.hub.store.statements import among
from gpuyard.hub.workloads.tables import Wish, Workload
from gpuyard.protocol.images import canonical
from gpuyard.protocol.workloads import GPU_FIELDS
from gpuyard.scheduler.model import AGENTS, OwnNeed, Place, Request, Running, Wait


class Needs(NamedTuple):
    image: str  # as servers name it
    cuda: Known
    ties: Ties
    held: Wait | None
    missed_at: datetime | None  # see Miss


def waiter_of(workload: Workload) -> Waiter:
    return Waiter.of(workload, workload.attempt.spec.gpu_uuids if workload.attempt else None)


def read_needs(db: Session, placing: Placing, profiles: Collection[Profile]) -> dict[Profile, Needs]:
    images = {
        each: canonical(on_servers(db, placing.owners[each.owner_id], each.image)[0]) if each.image else ""
        for each in profiles
    }
    cuda = needs_of(db, names := set(images.values()))
    misses = {(row.user_id, row.name): row.at for row in db.scalars(select(Miss).where(among(Miss.name, names)))}
    return {
        each: Needs(
            image, cuda.get(image, Known()), placing.ties(each), placing.held(each), misses.get((each.owner_id, image))
        )
        for each, image in images.items()
    }


def shape_of(wish: Wish) -> dict[str, Any]:
    return {name: getattr(wish, name) for name in (*GPU_FIELDS, "gpu_models", "cpus", "memory_mib")}


def request_of(waiter: Waiter, needs: Needs, expected_s: float | None = None) -> Request:
    wish = waiter.wish
    cuda, own = needs.cuda if wish.gpus else Known()
    server_id = waiter.assigned_server_id or wish.server_id or needs.ties.node_id
    has_choice = server_id is None and needs.ties.pool_id in (None, AGENTS)
    return Request(
        id=waiter.id,
        image=needs.image,
        **shape_of(wish),
        server_id=server_id,
        pool_id=needs.ties.pool_id,
        previous_gpu_uuids=waiter.previous_gpu_uuids or (),
        cuda=cuda.version if cuda else None,
        driver_branches=frozenset(cuda.branches if cuda else ()),
        own_needs=tuple([OwnNeed(id_, need.version, frozenset(need.branches)) for id_, need in own]),
        local_image=needs.image if has_choice and needs.missed_at and waiter.queued_at <= needs.missed_at else None,
        folders=needs.ties.folders,
        home_server_id=needs.ties.home_server_id,
        home_root=needs.ties.home_root,
        servers=wish.servers,
        owner=waiter.profile.owner_id,
        project=waiter.profile.project_id,
        priority=wish.priority,
        urgency=int(wish.urgent),
        sweep_id=wish.sweep_id,
        max_running=wish.max_running,
        container=waiter.task_id is None,
        preemptible=wish.preemptible,
        queued_at=waiter.queued_at.timestamp(),
        time_limit_s=wish.time_limit_s,
        expected_s=expected_s,
    )


def running_of(server_id: str, holding: Holding, expected_s: float | None) -> Running:
    """Work that is still being pulled counts from its placement: backfill must not rely on a later end."""
    wish, began = holding.wish, (holding.started_at or holding.placed_at).timestamp()
    limit_ends = wish.time_limit_s and began + wish.time_limit_s
    place = Place(
        server_id,
        holding.gpu_uuids,
        holding.thousandths,
        holding.mig,
        holding.reserved_cpus,
        holding.reserved_memory_mib,
    )
    return Running(
        id=holding.work_id,
        places=(place,),
        owner=holding.owner_id,
        project=holding.project_id,
        sweep_id=wish.sweep_id,
        container=holding.task_id is None,
        preemptible=wish.preemptible,
        on_loan=holding.on_loan,
        started_at=holding.placed_at.timestamp(),
        ends_by=holding.grace_ends_at.timestamp() if holding.grace_ends_at else limit_ends,
        expected_end=expected_s and began + expected_s,
        stopping=holding.stopping,
        stopped_for=holding.stopped_for,
    )


def with_gangs_joined(members: Iterable[Running]) -> list[Running]:
    joined: dict[str, Running] = {}
    for member in members:
        first = joined.get(member.id)
        joined[member.id] = replace(first, places=first.places + member.places) if first else member
    return list(joined.values())
