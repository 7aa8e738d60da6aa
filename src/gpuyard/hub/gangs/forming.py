"""Gives the members that have just been placed their network."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.gangs.support import gang_support
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.transitions import apply, end_attempt
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import MAX_VNI, POOLS, PORTS, VXLAN_BYTES, Gang, Member

_NO_PORT = Problem(code="no-port", detail=f"Its servers already run {len(PORTS)} tasks that span several servers.")
_NO_SUBNET = Problem(
    code="no-subnet", detail=f"Its servers' routes leave no subnet free in {', '.join(map(str, POOLS))}."
)
_NO_UPLINK = Problem(code="no-uplink", detail="One of its servers can no longer join a task's network.")


def form_gang(db: Session, fleet: Fleet, runs: Sequence[Workload]) -> None:
    """`runs` are in order of rank, each with its new attempt. One alone needs nothing."""
    if len(runs) == 1:
        return
    attempts = [run.attempt for run in runs if run.attempt]
    gang = _plan(db, fleet, [attempt.server_id for attempt in attempts])
    for rank, (run, attempt) in enumerate(zip(runs, attempts, strict=True)):
        if isinstance(gang, Gang):
            attempt.spec = replace(attempt.spec, gang=replace(gang, rank=rank))
        else:  # no agent has heard of it
            end_attempt(db, attempt)
            apply(db, run, Event.BROKE, gang)


def gang_in_a_pool(server_names: Sequence[str], rank: int = 0) -> Gang | None:
    """The cluster's own network joins them, so it has only members."""
    members = tuple(Member(server_name=name, server_address="") for name in server_names)
    return Gang(rank=rank, members=members, vni=1, port=0, subnet="", mtu=0, step="start") if len(members) > 1 else None


def _plan(db: Session, fleet: Fleet, server_ids: list[str]) -> Gang | Problem:
    servers = list(map(fleet.get, server_ids))
    if not servers[0].has_agent and (gang := gang_in_a_pool([server.name for server in servers])):
        return gang
    uplinks = [uplink for server in servers if (uplink := gang_support(server.inventory).uplink)]
    if len(uplinks) < len(servers):
        return _NO_UPLINK
    specs = db.scalars(select(Attempt.spec).where(Attempt.server_id.in_(server_ids), Attempt.ended_at.is_(None)))
    others = [spec.gang for spec in specs if spec.gang]
    taken = set()
    for text in (*(gang.subnet for gang in others), *(route for uplink in uplinks for route in uplink.taken)):
        with suppress(ValueError):
            taken.add(IPv4Network(text))
    subnets = (subnet for pool in POOLS for subnet in pool.subnets(new_prefix=24))
    subnet = next((subnet for subnet in subnets if not any(map(subnet.overlaps, taken))), None)
    ports = list(set(PORTS) - {gang.port for gang in others})
    if subnet is None or not ports:
        return _NO_SUBNET if ports else _NO_PORT
    while (vni := 1 + secrets.randbelow(MAX_VNI)) in {gang.vni for gang in others}:
        pass
    return Gang(
        rank=0,
        members=tuple(
            Member(server_name=server.name, server_address=uplink.address)
            for server, uplink in zip(servers, uplinks, strict=True)
        ),
        vni=vni,
        port=secrets.choice(ports),  # by chance, so that another attempt gets round a port that a host uses itself
        subnet=str(subnet),
        mtu=min(uplink.mtu for uplink in uplinks) - VXLAN_BYTES,
    )
