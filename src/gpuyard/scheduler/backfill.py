"""Holds servers for the head of the queue, and says what may use them meanwhile."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gpuyard.scheduler.bookings import Bookings, Stay, can_be_stopped
from gpuyard.scheduler.fit import Want, admits
from gpuyard.scheduler.model import Barred, Booking, Context, Hold, Request, Shape
from gpuyard.scheduler.preemption import in_the_way
from gpuyard.scheduler.rooms import Claim, Room
from gpuyard.scheduler.tenants import UNKNOWN, Tenant, Tenants, make_room

EFFORT = 5000  # looks at a server; past it, no further request gets a hold in this pass


@dataclass(slots=True)
class Held:
    """From `until` on, all of a server but `spare` is spoken for."""

    room: Room
    spare: Room
    emptied: Room  # with all its tenants gone
    shape: Shape
    until: float
    safe_until: float  # time limits and bookings keep the holder from starting sooner, even if `until` is unknown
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
    gap: float  # when the bookings that are in its way have ended
    shape: Shape  # with the GPUs that are barred to it then


class Backfill:
    def __init__(self, rooms: dict[str, Room], tenants: Tenants, bookings: Bookings, context: Context) -> None:
        self._rooms, self._tenants, self._bookings, self._context = rooms, tenants, bookings, context
        self.held: dict[str, Held] = {}
        self.guarded: dict[str, tuple[int, ...]] = {}  # by server id, the GPUs that get no more endless containers
        self._guards: dict[Barred | None, Barred] = {}
        self._tried: set[tuple[Want, Barred | None, bool]] = set()
        self._effort = EFFORT
        self._drains: dict[tuple[Want, Barred | None], bool] = {}
        # Containers live for weeks. Waiting on them may idle half of the servers, and never the only one.
        self._container_holds = sum(room.server.closed is None and bool(room.free) for room in rooms.values()) // 2

    def hold(self, want: Want, stay: Stay, overdue: bool) -> Hold | None:
        """A request gets a hold if it is the first in line for the servers that could run it."""
        if self._effort <= 0 or (key := (want, self._barred(stay), overdue)) in self._tried:
            return None
        self._tried.add(key)
        if any(
            not held.on_containers and held.emptied.fits(want.shape) and admits(held.room.server, want)
            for held in self.held.values()
        ):
            return None
        self._effort -= len(self._allowed(want))
        options = sorted(filter(None, (self._option(room, want, stay) for room in self._allowed(want))))
        chosen = [option for option in options if option.server_id not in self.held][: want.servers]
        if len(chosen) < want.servers:
            return None
        if on_containers := any(option.on_containers for option in chosen):
            if any(option.server_id in self.held for option in options):
                return None
            if len(chosen) > self._container_holds:
                if overdue and self.guarded.keys().isdisjoint(option.server_id for option in options):
                    self.guarded |= {option.server_id: self._then(option, False)[1].gpus for option in chosen}
                    self._guards = {}
                return None
            self._container_holds -= len(chosen)
        until, safe_until = max(option.at for option in chosen), max(map(self._least_wait, chosen))
        for option in chosen:
            spare, emptied = self._then(option, until != UNKNOWN)[0], self._emptied(option.server_id)
            self.held[option.server_id] = Held(
                self._rooms[option.server_id], spare, emptied, option.shape, until, safe_until, on_containers
            )
        return Hold(tuple(option.server_id for option in chosen), None if until == UNKNOWN else until)

    def guarding(self, request: Request, barred: Barred | None) -> Barred | None:
        """Tasks may pass a request that waits for containers, as they end. More containers would keep it for ever."""
        if not request.container or request.time_limit_s or request.preemptible:
            return barred

        def on(server_id: str) -> Mapping[int, Booking | None]:
            return {**dict.fromkeys(self.guarded.get(server_id, ())), **(barred(server_id) if barred else {})}

        return self._guards.setdefault(barred, on)

    def to_recall(self, server_id: str) -> list[Tenant]:
        """Work that must get its signal now, so that its grace period is over when the holder is to start."""
        held = self.held[server_id]
        if held.until - self._context.policy.notice_s > self._context.now:
            return []
        room, staying = self._tenants.soon(server_id).copy(), []
        for tenant in self._tenants.on[server_id]:
            if min(tenant.ends_by, tenant.leaves_at) <= held.until:
                room.give_back(tenant.claims[server_id])
            else:
                staying.append(tenant)
        return in_the_way(room, held.shape, staying) or []

    def fitting(self, want: Want) -> list[Held]:
        return [held for held in self.held.values() if held.room.fits(want.shape) and admits(held.room.server, want)]

    def ends_in_time(self, held: Held, request: Request) -> bool:
        length_s = (request.time_limit_s or UNKNOWN) + self._context.policy.start_and_stop_s
        return self._context.now + length_s <= held.safe_until

    def use(self, held: Held, request: Request, shape: Shape, stay: Stay) -> Use | None:
        now, policy, server = self._context.now, self._context.policy, held.room.server
        # No margin is safe for a pull, and a time limit counts only from the end of it.
        pulls = policy.pull_s and request.image and request.image not in server.images
        if not pulls and self.ends_in_time(held, request):
            return Use(held.room)
        if held.spare.fits(shape):
            both = held.room.copy()
            both.clip(held.spare)
            if both.fits(shape):
                return Use(both, held.spare)
        if shape.part.gpus and can_be_stopped(request) and server.id in self._bookings.on:
            cleared = self._barred(stay._replace(length_s=held.safe_until - now))
            if cleared and (room := held.room.only(cleared(server.id))).fits(shape):
                return Use(room)
        # Without a known start there is no moment to recall it at. Only containers are worth a grace period's delay.
        if request.preemptible and (held.on_containers or now + 2 * policy.notice_s < held.until < UNKNOWN):
            return Use(held.room, on_loan=True)
        if request.container and (own := self._bookings.promised(stay, server.id, held.safe_until)):
            return Use(room) if (room := held.room.only(own)).fits(shape) else None
        return None

    def drains(self, want: Want, stay: Stay) -> bool:
        """Whether room would come by itself, with nobody stopping a container."""
        if (key := (want, self._barred(stay))) not in self._drains:
            options = (self._option(room, want, stay) for room in self._allowed(want))
            enough = (each for each in options if each and not each.on_containers and each.gap == self._context.now)
            self._drains[key] = all(next(enough, None) for _ in range(want.servers))
        return self._drains[key]

    def _barred(self, stay: Stay) -> Barred | None:
        return self._bookings.barred(stay, self._context.now) if self._bookings.on else None

    def _allowed(self, want: Want) -> list[Room]:
        if tied := want.tied_to:
            return [self._rooms[tied]] if tied in self._rooms else []
        return list(self._rooms.values())

    def _end(self, gap: float, tenant: Tenant) -> float:
        return self._context.now if tenant.revocable or tenant.leaves_at < gap else tenant.ends_by

    def _in_order(self, server_id: str, gap: float) -> list[Tenant]:
        def order(tenant: Tenant) -> tuple[float, bool, str]:
            return self._end(gap, tenant), tenant.work.container, tenant.work.id

        return sorted(self._tenants.on[server_id], key=order)

    def _option(self, room: Room, want: Want, stay: Stay) -> _Option | None:
        server, part = room.server, want.shape.part
        if not room.kind.suits(part) or not admits(server, want):
            return None
        soon, booked = self._tenants.soon(server.id), server.id in self._bookings.on
        gap = moment = self._context.now
        while moment != UNKNOWN:
            shape = self._bookings.shape_at(want.shape, stay, moment) if booked else want.shape
            gone, at = make_room(soon.copy(), shape, self._in_order(server.id, gap)), UNKNOWN
            if gone is not None:
                at = max([moment, self._tenants.leaving.get(server.id, moment), *map(partial(self._end, gap), gone)])
                if not booked or at in (moment, UNKNOWN):
                    on_containers = at == UNKNOWN and gone[-1].work.container
                    missing = part.gpus - len(soon.usable(shape.part))
                    return _Option(on_containers, at, missing, server.name, server.id, gap, shape)
            self._effort -= booked
            next_gap = self._bookings.next_end(server.id, moment)
            gap, moment = (next_gap, next_gap) if next_gap <= at else (gap, at)
        return None

    def _emptied(self, server_id: str) -> Room:
        room = self._tenants.soon(server_id).copy()
        for tenant in self._tenants.on[server_id]:
            room.give_back(tenant.claims[server_id])
        return room

    def _least_wait(self, option: _Option) -> float:
        """When it could start if all work without a time limit ended now."""
        end_of = partial(self._end, option.gap)
        tenants = sorted(self._in_order(option.server_id, option.gap), key=lambda tenant: end_of(tenant) != UNKNOWN)
        gone = make_room(self._tenants.soon(option.server_id).copy(), option.shape, tenants) or []
        return max([option.gap, *(end for end in map(end_of, gone) if end != UNKNOWN)])

    def _then(self, option: _Option, time_is_known: bool) -> tuple[Room, Claim]:
        """What is spare once the holder has started, and what the holder takes."""
        now, then, shape = self._rooms[option.server_id], self._tenants.soon(option.server_id).copy(), option.shape
        make_room(then, shape, self._in_order(option.server_id, option.gap))
        # With a known start it can count on GPUs that are busy now, and leave the free ones. Otherwise it keeps those.
        usable = sorted(then.usable(shape.part), key=now.free.__getitem__, reverse=not time_is_known)
        claim = then.claim(shape, usable[: shape.part.gpus])
        then.take(claim)
        return then, claim
