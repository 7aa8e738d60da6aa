"""Holds servers for the head of the queue, and says what may use them meanwhile."""

from dataclasses import dataclass
from typing import NamedTuple

from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.model import Context, Hold, Request, Shape
from gpuyard.scheduler.rooms import Room
from gpuyard.scheduler.tenants import UNKNOWN, Tenant, Tenants, make_room

EFFORT = 5000  # looks at a server; past it, no further request gets a hold in this pass


@dataclass(slots=True)
class Held:
    """From `until` on, all of a server but `spare` is spoken for."""

    room: Room
    spare: Room
    emptied: Room  # with all its tenants gone
    until: float
    safe_until: float  # time limits keep the holder from starting sooner, even if `until` is unknown
    on_containers: bool


class Use(NamedTuple):
    """A way onto a held server."""

    room: Room  # what it may choose from
    spare: Room | None = None  # to take from as well
    on_loan: bool = False


class _Option(NamedTuple):
    on_containers: bool
    at: float
    missing: int
    name: str
    server_id: str


class Backfill:
    def __init__(self, rooms: dict[str, Room], tenants: Tenants, context: Context) -> None:
        self._rooms, self._tenants, self._context = rooms, tenants, context
        self.held: dict[str, Held] = {}
        self._tried: set[Want] = set()
        self._effort = EFFORT
        self._drains: dict[Want, bool] = {}
        # Containers live for weeks. Waiting on them may idle half of the servers, and never the only one.
        self._container_holds = sum(room.server.closed is None and bool(room.free) for room in rooms.values()) // 2

    def hold(self, want: Want) -> Hold | None:
        """A request gets a hold if it is the first in line for the servers that could run it."""
        if want in self._tried or self._effort <= 0:
            return None
        self._tried.add(want)
        if any(
            not held.on_containers and held.emptied.fits(want.shape) and admits(held.room.server, want)
            for held in self.held.values()
        ):
            return None
        self._effort -= len(self._allowed(want))
        options = sorted(filter(None, (self._option(room, want) for room in self._allowed(want))))
        chosen = [option for option in options if option.server_id not in self.held][: want.servers]
        on_containers = sum(option.on_containers for option in chosen)
        shares_a_line = any(option.server_id in self.held for option in options)
        if len(chosen) < want.servers or on_containers > (0 if shares_a_line else self._container_holds):
            return None
        if on_containers:
            if len(chosen) > self._container_holds:
                return None
            self._container_holds -= len(chosen)
        until = max(option.at for option in chosen)
        safe_until = max(self._least_wait(option.server_id, want.shape) for option in chosen)
        for option in chosen:
            room, spare = self._rooms[option.server_id], self._spare(option.server_id, want.shape, until != UNKNOWN)
            self.held[option.server_id] = Held(
                room, spare, self._emptied(option.server_id), until, safe_until, bool(on_containers)
            )
        return Hold(tuple(option.server_id for option in chosen), None if until == UNKNOWN else until)

    def fitting(self, want: Want) -> list[Held]:
        return [held for held in self.held.values() if held.room.fits(want.shape) and admits(held.room.server, want)]

    def use(self, held: Held, request: Request, shape: Shape) -> Use | None:
        now, policy = self._context.now, self._context.policy
        extra_s = policy.start_and_stop_s + (0 if request.image in held.room.server.images else policy.pull_s)
        if request.time_limit_s and now + request.time_limit_s + extra_s <= held.safe_until:
            return Use(held.room)
        if held.spare.fits(shape):
            both = held.room.copy()
            both.clip(held.spare)
            if both.fits(shape):
                return Use(both, held.spare)
        if request.preemptible and held.until > now + policy.grace_s:
            return Use(held.room, on_loan=True)
        return None

    def drains(self, want: Want) -> bool:
        """Whether room would come by itself, with nobody stopping a container."""
        if want not in self._drains:
            options = (self._option(room, want) for room in self._allowed(want))
            enough = (option for option in options if option and not option.on_containers)
            self._drains[want] = all(next(enough, None) for _ in range(want.servers))
        return self._drains[want]

    def _allowed(self, want: Want) -> list[Room]:
        if tied := want.server_id or want.home_server_id:
            return [self._rooms[tied]] if tied in self._rooms else []
        return list(self._rooms.values())

    def _end(self, tenant: Tenant) -> float:
        return self._context.now if tenant.revocable else tenant.ends_by

    def _in_order(self, server_id: str) -> list[Tenant]:
        def order(tenant: Tenant) -> tuple[float, bool, str]:
            return self._end(tenant), tenant.work.container, tenant.work.id

        return sorted(self._tenants.on[server_id], key=order)

    def _option(self, room: Room, want: Want) -> _Option | None:
        server, part = room.server, want.shape.part
        if not room.kind.suits(part) or not admits(server, want):
            return None
        soon = self._tenants.soon(server.id)
        gone = make_room(soon.copy(), want.shape, self._in_order(server.id))
        if gone is None:
            return None
        at = max([self._tenants.leaving.get(server.id, self._context.now), *map(self._end, gone)])
        on_containers = at == UNKNOWN and gone[-1].work.container
        return _Option(on_containers, at, part.gpus - len(soon.usable(part)), server.name, server.id)

    def _emptied(self, server_id: str) -> Room:
        room = self._tenants.soon(server_id).copy()
        for tenant in self._tenants.on[server_id]:
            room.give_back(tenant.claims[server_id])
        return room

    def _least_wait(self, server_id: str, shape: Shape) -> float:
        """When it could start if all work without a time limit ended now."""
        tenants = sorted(self._in_order(server_id), key=lambda tenant: self._end(tenant) != UNKNOWN)
        gone = make_room(self._tenants.soon(server_id).copy(), shape, tenants) or []
        return max((end for end in map(self._end, gone) if end != UNKNOWN), default=self._context.now)

    def _spare(self, server_id: str, shape: Shape, time_is_known: bool) -> Room:
        now, then = self._rooms[server_id], self._tenants.soon(server_id).copy()
        make_room(then, shape, self._in_order(server_id))
        # With a known start it can count on GPUs that are busy now, and leave the free ones. Otherwise it keeps those.
        usable = sorted(then.usable(shape.part), key=now.free.__getitem__, reverse=not time_is_known)
        then.take(then.claim(shape, usable[: shape.part.gpus]))
        return then
