"""Which GPUs bookings bar to a request, by whose it is and how long it would stay."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from gpuyard.scheduler.fit import Want, admits, barring, is_share
from gpuyard.scheduler.model import BOOKINGS_AHEAD_S, Barred, Booking, Context, Request, Running, Shape
from gpuyard.scheduler.rooms import Claim, Room

# Work that a booking can stop is let in ahead of it, if it gets this long.
LEAST_CONTAINER_S, LEAST_PREEMPTIBLE_S = 3600, 300
# After the last occurrence that it is given, a weekly booking would seem to leave its GPUs free for good.
_GAPS_AHEAD_S = BOOKINGS_AHEAD_S - 8 * 86400


class Stay(NamedTuple):
    """Whose work it is, as far as they have bookings, and for how long it needs its GPUs."""

    owner: str | None
    project: str | None
    length_s: float
    container: bool = False
    task_s: float = 0  # the time limit of a task that cannot be stopped, where a booking of theirs is contested


ANY_STAY = Stay(None, None, 0)


def is_for(booking: Booking, work: Stay | Request | Running) -> bool:
    if booking.only_containers and not work.container:
        return False
    return work.project == booking.project if booking.project else work.owner == booking.owner


def _serves(booking: Booking, stay: Stay) -> bool:
    return is_for(booking, stay) and not (booking.contested and stay.task_s > booking.end - booking.start)


def can_be_stopped(work: Request | Running) -> bool:
    return work.container or work.preemptible


def roomiest(rooms: list[Room], want: Want, image: str) -> list[Room]:
    """Up to `want.servers` that fit. Shares are spread, which leaves room for those who are tied to each server."""
    part = want.shape.part

    def order(room: Room) -> tuple[bool, int]:
        free = sum(room.free[gpu] for gpu in room.usable(part))
        return image not in room.server.images, -free if is_share(part) else free

    fitting = (room for room in rooms if admits(room.server, want) and room.fits(want.shape))
    return sorted(fitting, key=order)[: want.servers]


class Bookings:
    def __init__(self, rooms: dict[str, Room], context: Context) -> None:
        self._rooms, self._now, self._policy = rooms, context.now, context.policy
        self.all = sorted((each for each in context.bookings if each.end > context.now), key=lambda b: (b.start, b.id))
        self.on: dict[str, list[tuple[Booking, int]]] = {}  # by server id, the earliest first; with a GPU's index
        self._own: defaultdict[tuple[str | None, str | None], list[Booking]] = defaultdict(list)
        for booking in self.all:
            self._own[(None, booking.project) if booking.project else (booking.owner, None)].append(booking)
            for server_id, uuid in booking.gpus:
                for index, gpu in enumerate(rooms[server_id].server.gpus if server_id in rooms else ()):
                    if gpu.uuid == uuid:
                        self.on.setdefault(server_id, []).append((booking, index))
        self._contested = {holder for holder, own in self._own.items() if any(each.contested for each in own)}
        self._starts, self._ends = [each.start for each in self.all], sorted(each.end for each in self.all)
        self._bars: dict[tuple[str | None, str | None, bool, float, int, int], Barred] = {}
        self._fences: dict[tuple[tuple[str, ...], Barred | None], Barred] = {}
        self._images = frozenset.intersection(*(rooms[each].server.images for each in self.on)) if self.on else ()

    def stays(self, request: Request) -> tuple[Stay, Stay]:
        """Its whole length, and the least that it is started for where nothing else fits."""
        policy = self._policy
        whole_s = (request.time_limit_s or math.inf) + policy.start_and_stop_s
        whole_s += 0 if request.image in self._images else policy.pull_s
        least_s = policy.notice_s + LEAST_PREEMPTIBLE_S if request.preemptible else LEAST_CONTAINER_S
        owner = request.owner if (request.owner, None) in self._own else None
        project = request.project if (None, request.project) in self._own else None
        whole = Stay(owner, project, whole_s, bool(project) and request.container)
        if self._contested and self._contested & {(owner, None), (None, project)} and not can_be_stopped(request):
            whole = whole._replace(task_s=request.time_limit_s or math.inf)
        return whole, whole._replace(length_s=least_s) if can_be_stopped(request) and least_s < whole_s else whole

    def own(self, stay: Stay) -> list[Booking]:
        """The earliest first."""
        own = (*self._own.get((stay.owner, None), ()), *self._own.get((None, stay.project), ()))
        return sorted((booking for booking in own if _serves(booking, stay)), key=lambda booking: booking.start)

    def lasting(self, stay: Stay) -> list[Booking]:
        return [booking for booking in self.own(stay) if booking.start <= self._now] if any(stay[:2]) else []

    def too_short(self, stay: Stay) -> Booking | None:
        """One of its own that lasts now, and would serve it but for its length."""
        own = self.lasting(stay._replace(task_s=0)) if stay.task_s else []
        return next((booking for booking in own if not _serves(booking, stay)), None)

    def promised(self, stay: Stay, server_id: str, before: float) -> set[int]:
        """The GPUs there that it would get by then anyway, through a booking of its own."""
        booked = self.on.get(server_id, ())
        return {gpu for each, gpu in booked if each.start < before and is_for(each, stay) and not each.contested}

    def barred(self, stay: Stay, at: float) -> Barred | None:
        """Others' bookings that it would meet. Stays that meet the same get the same answer, which is then a key."""
        ended, begun = bisect_right(self._ends, at), bisect_left(self._starts, at + stay.length_s)
        if begun <= ended:
            return None
        if (key := (stay.owner, stay.project, stay.container, stay.task_s, ended, begun)) not in self._bars:

            @cache
            def on(server_id: str) -> Mapping[int, Booking | None]:
                return dict(reversed([(gpu, booking) for booking, gpu in self._met(server_id, stay, at)]))

            self._bars[key] = on
        return self._bars[key]

    def shape_at(self, shape: Shape, stay: Stay, at: float) -> Shape:
        return barring(shape, self.barred(stay, at))

    def within(self, own: list[Booking], request: Request, at: float) -> Barred:
        """Bars all but the GPUs of these bookings of its own. There, work that can be stopped needs only a moment."""
        stay = self.stays(request)[0]
        if can_be_stopped(request):
            stay = stay._replace(length_s=min(stay.length_s, self._policy.notice_s + LEAST_PREEMPTIBLE_S))
        later = self.barred(stay, at)
        if (key := (tuple(booking.id for booking in own), later)) not in self._fences:

            @cache
            def on(server_id: str) -> Mapping[int, Booking | None]:
                booked = {gpu for booking, gpu in self.on.get(server_id, ()) if booking.id in key[0]}
                others = set(range(len(self._rooms[server_id].free))) - booked
                return {**dict.fromkeys(others), **(later(server_id) if later else {})}

            self._fences[key] = on
        return self._fences[key]

    def servers_of(self, own: list[Booking]) -> list[str]:
        return sorted({server_id for booking in own for server_id, _ in booking.gpus if server_id in self.on})

    def next_end(self, server_id: str, after: float) -> float:
        """When a gap may next open there; infinite where none is in sight."""
        ends = (booking.end for booking, _ in self.on.get(server_id, ()))
        return min((end for end in ends if after < end <= self._now + _GAPS_AHEAD_S), default=math.inf)

    def leaves_at(self, work: Request | Running, claims: Mapping[str, Claim], since: float) -> float:
        """When someone else's booking stops it; infinite where none does."""
        if not (self.on and can_be_stopped(work)):
            return math.inf
        stay = Stay(work.owner, work.project, math.inf, work.container)
        starts = (
            max(since, booking.start)
            for server_id, claim in claims.items()
            for booking, gpu in self._met(server_id, stay, since)
            if gpu in claim.gpus
        )
        return min(starts, default=math.inf)

    def _met(self, server_id: str, stay: Stay, at: float) -> Iterator[tuple[Booking, int]]:
        for booking, gpu in self.on.get(server_id, ()):
            if booking.start >= at + stay.length_s:
                return
            if booking.end > at and not _serves(booking, stay):
                yield booking, gpu
