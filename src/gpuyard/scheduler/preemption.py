"""Finds room that is coming free, and the least borrowed work to stop if that is not enough."""

from typing import NamedTuple

from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.model import Request, Shape
from gpuyard.scheduler.rooms import Room
from gpuyard.scheduler.tenants import Tenant, Tenants, make_room


class Clearing(NamedTuple):
    server_ids: list[str]
    victims: list[Tenant]


def clearing(tenants: Tenants, request: Request, want: Want, server_ids: set[str]) -> Clearing | None:
    options = []
    for server_id in server_ids:
        room = tenants.soon(server_id)
        victims = in_the_way(room.copy(), want.shape, tenants.on[server_id]) if admits(room.server, want) else None
        if victims is not None:
            harm = sum(each.size for each in victims), len(victims), -sum(each.started_at for each in victims)
            # Back to the room that was cleared for it: in another's, it would make that one preempt again.
            rank = harm, (server_id, request.id) not in tenants.cleared_for, sum(room.free), room.server.name, server_id
            options.append((rank, server_id, victims))
    if len(options) < want.servers:
        return None
    chosen = sorted(options)[: want.servers]
    victims = list(dict.fromkeys(victim for _, _, victims in chosen for victim in victims))
    return Clearing([server_id for _, server_id, _ in chosen], victims)


def in_the_way(room: Room, shape: Shape, tenants: list[Tenant]) -> list[Tenant] | None:
    """The least of them to preempt for the shape to fit, or None if it never does. It changes the room."""
    revocable = [tenant for tenant in tenants if tenant.revocable]
    revocable.sort(key=lambda tenant: (tenant.size, -tenant.started_at, tenant.work.id))
    gone = make_room(room, shape, revocable)
    if gone is None:
        return None
    victims = []
    for tenant in reversed(gone):  # a later, larger one may have made an earlier one needless
        room.take(tenant.claims[room.server.id])
        if not room.fits(shape):
            room.give_back(tenant.claims[room.server.id])
            victims.append(tenant)
    return victims
