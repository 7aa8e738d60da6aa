"""Who holds the room of each server, and until when."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpuyard.scheduler.bookings import Bookings
from gpuyard.scheduler.fairness import size_of
from gpuyard.scheduler.model import Context, Request, Running, Shape
from gpuyard.scheduler.rooms import Claim, Room

UNKNOWN = math.inf  # a moment; it sorts after all that are known


@dataclass(slots=True, eq=False)
class Tenant:
    work: Running | Request
    claims: dict[str, Claim]  # by server id
    size: int
    started_at: float
    ends_by: float
    likely_end: float
    revocable: bool = False  # preemptible, and on borrowed quota or in lent room
    leaves_at: float = UNKNOWN  # when someone else's booking stops it


class Tenants:
    """Work that is stopping is no tenant. Its room is free in `soon`, and so can be promised to others."""

    def __init__(self, rooms: dict[str, Room], bookings: Bookings, context: Context, borrowed: set[str]) -> None:
        self._rooms, self._bookings, self._context = rooms, bookings, context
        self.all: list[Tenant] = []
        self.on: defaultdict[str, list[Tenant]] = defaultdict(list)
        self.with_revocable: set[str] = set()
        self.leaving: dict[str, float] = {}  # by server id, when all that is stopping there will have ended
        self.cleared_for: set[tuple[str, str | None]] = set()  # server id, request id
        self._soon: dict[str, Room] = {}
        ended = (
            Running(id_, (room.server.leaving,), stopping=True) for id_, room in rooms.items() if room.server.leaving
        )
        for work in (*context.running, *ended):
            places = (place for place in work.places if place.server_id in rooms)
            claims = {place.server_id: rooms[place.server_id].claim_of(place) for place in places}
            ends_by = UNKNOWN if work.ends_by is None else max(work.ends_by, context.now)
            # Work that has outrun what was expected of it may take any time up to its limit.
            expected = work.expected_end if work.expected_end and work.expected_end >= context.now else UNKNOWN
            revocable = work.preemptible and (work.on_loan or work.id in borrowed)
            tenant = Tenant(work, claims, size_of(work), work.started_at, ends_by, min(expected, ends_by), revocable)
            self._add(tenant)
            if work.stopping:
                self.evict(tenant, work.stopped_for)

    def soon(self, server_id: str) -> Room:
        return self._soon.get(server_id) or self._rooms[server_id]

    def evict(self, tenant: Tenant, for_request_id: str | None) -> None:
        gone_at = tenant.ends_by = min(tenant.ends_by, self._context.now + self._context.policy.grace_s)
        tenant.likely_end = gone_at
        for server_id, claim in tenant.claims.items():
            if server_id not in self._soon:
                self._soon[server_id] = self._rooms[server_id].copy()
            self._soon[server_id].give_back(claim)
            self.on[server_id].remove(tenant)
            self.leaving[server_id] = max(gone_at, self.leaving.get(server_id, gone_at))
            self.cleared_for.add((server_id, for_request_id))

    def admit(self, request: Request, claims: dict[str, Claim], promised_at: float | None) -> Tenant:
        """It starts now, or is promised room that is coming free."""
        size, at = 0, self._context.now if promised_at is None else promised_at
        for server_id, claim in claims.items():
            self.soon(server_id).take(claim)
            size += len(claim.gpus) * claim.thousandths
            if server_id in self._soon and promised_at is not None:
                self._rooms[server_id].clip(self._soon[server_id])
            elif server_id in self._soon:
                self._rooms[server_id].take(claim)
        ends_by = at + (request.time_limit_s or UNKNOWN)
        tenant = Tenant(request, claims, size, at, ends_by, at + duration_s(request))
        self._add(tenant)
        return tenant

    def _add(self, tenant: Tenant) -> None:
        self.all.append(tenant)
        if self._bookings.on:
            since = max(self._context.now, tenant.started_at)
            tenant.leaves_at = self._bookings.leaves_at(tenant.work, tenant.claims, since)
            tenant.likely_end = min(tenant.likely_end, tenant.leaves_at)
        for server_id in tenant.claims:
            self.on[server_id].append(tenant)
            if tenant.revocable:
                self.with_revocable.add(server_id)


def duration_s(request: Request) -> float:
    return min(request.expected_s or UNKNOWN, request.time_limit_s or UNKNOWN)


def make_room(room: Room, shape: Shape, tenants: Iterable[Tenant]) -> list[Tenant] | None:
    """Gives back these tenants' room, in order, until the shape fits. Returns who went, or None if it never does."""
    gone: list[Tenant] = []
    if room.fits(shape):
        return gone
    for tenant in tenants:
        room.give_back(tenant.claims[room.server.id])
        gone.append(tenant)
        if room.fits(shape):
            return gone
    return None
