"""What the fleet lacks for a request that fits nowhere, in one sentence."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from gpuyard.scheduler import reasons
from gpuyard.scheduler.fit import Want, has_driver, has_home, has_image, is_in_pool
from gpuyard.scheduler.model import WHOLE, Availability, Part, Request, Shape, Wait
from gpuyard.scheduler.packing import Packer
from gpuyard.scheduler.rooms import Room, by_kind


class _Tally(NamedTuple):
    uncrowded: int  # servers
    with_gpus: int  # servers with enough free GPUs
    most_free: int
    busy: Counter[Availability]


class Shortages:
    def __init__(self, rooms: dict[str, Room], packer: Packer, now: float) -> None:
        self._rooms, self._packer, self._now = rooms, packer, now
        self._names = {server_id: room.server.name for server_id, room in rooms.items()}
        self._groups = list(by_kind(rooms).values())
        self._tallies: dict[tuple[Room, int, tuple[int, ...], int, str | None], _Tally] = {}
        self._busy: dict[tuple[Room, int, tuple[int, ...]], Counter[Availability]] = {}
        self._known: dict[Want, Wait] = {}

    def explain(self, request: Request, want: Want) -> Wait:
        if want not in self._known:
            self._known[want] = self._explain(request, want)
        return self._known[want]

    def _explain(self, request: Request, want: Want) -> Wait:
        if request.server_id and request.server_id not in self._rooms:
            return reasons.SERVER_GONE
        if not self._rooms:
            return reasons.NO_SERVERS
        tied = want.tied_to
        if tied and request.servers > 1:
            return reasons.GANG_TIED
        groups = self._groups if tied is None else [[self._rooms[tied]]] if tied in self._rooms else []
        if groups and not (groups := [group for group in groups if is_in_pool(group[0].server, request)]):
            return reasons.OTHER_POOL if tied else reasons.EMPTY_POOL
        holders = [group for group in groups if has_image(group[0].server, request.local_image)]
        groups = [group for group in holders or groups if has_home(group[0].server, request)]
        if not groups:
            return _with_image(reasons.no_home(self._names, request), holders, request)
        if holders:
            wait = self._on(groups, replace(request, server_id=tied) if tied else request, want.shape)
            wait = _with_image(wait, holders, request)
        else:
            wait = reasons.no_image(self._rooms[tied].server if tied else None)
        if not tied or len(self._rooms) == 1:
            return wait
        if request.server_id:
            return reasons.tied_to_server(wait, self._rooms[tied].server)
        elsewhere = self._packer.best(want._replace(home_server_id=None), request.image)
        return reasons.tied_by_home(wait, self._rooms[tied].server, elsewhere[0].server if elsewhere else None)

    def _on(self, allowed: list[list[Room]], request: Request, shape: Shape) -> Wait:
        """Each group's servers are of one kind, so its first speaks for all."""
        part = shape.part._replace(barred=None)
        examples = [group[0].server for group in allowed]
        equipped = [each for each in examples if has_driver(each, request) and request.folders <= each.folders]
        large = [group[0].server for group in allowed if group[0].kind.could_hold(shape)]
        able = {each.id for each in equipped} & {each.id for each in large}
        if not equipped or (large and not able):
            return reasons.unequipped(large or examples, request)
        if request.mig_profile and (wait := reasons.no_mig(equipped, request)):
            return wait
        if not able:
            return reasons.too_large(equipped, request)
        groups = [group for group in allowed if group[0].server.id in able]
        if request.servers > 1:
            apart = [group[0].server for group in groups if not (group[0].server.takes_gangs or group[0].server.closed)]
            groups = [group for group in groups if group[0].server.takes_gangs or group[0].server.closed]
            if (count := sum(map(len, groups))) < request.servers:
                return reasons.too_few_servers(count, request, apart)
        open_groups = [group for group in groups if group[0].server.closed is None]
        if sum(map(len, open_groups)) < request.servers:
            first = next(group[0].server for group in groups if group[0].server.closed)
            return reasons.closed(first, sum(map(len, groups)), request)
        tallies = [self._tally(group, part) for group in open_groups]
        if not any(tally.uncrowded for tally in tallies):
            return reasons.CROWDED
        with_gpus = sum(tally.with_gpus for tally in tallies)
        if with_gpus >= request.servers:
            return self._barred(open_groups, shape, part) or reasons.no_free_host(request, self._names)
        busy = sum((tally.busy for tally in tallies[1:]), tallies[0].busy)
        return reasons.no_free_gpus(request, self._names, busy, max(each.most_free for each in tallies), with_gpus)

    def _barred(self, groups: list[list[Room]], shape: Shape, unbarred: Part) -> Wait | None:
        if barred_on := shape.part.barred:
            for room in (room for group in groups for room in group if barred_on(room.server.id)):
                if room.has_host(shape) and room.has_gpus(unbarred) and not room.has_gpus(shape.part):
                    bars, usable = barred_on(room.server.id), room.usable(unbarred)
                    causes = [bars[gpu] for gpu in usable if gpu in bars]
                    causes.sort(key=lambda booking: booking.start if booking else self._now)
                    # It needs some of them, and would get those that are booked last.
                    return reasons.barred(room.server, causes[len(usable) - unbarred.gpus], self._now)
        return None

    def _tally(self, group: list[Room], part: Part) -> _Tally:
        needs = group[0].kind.needs(part)
        key = group[0], len(group), needs, part.gpus, part.mig_profile
        if key not in self._tallies:
            rooms = [room for room in group if room.workloads > 0]
            free = [len(room.usable(part)) if room.slices or any(room.free) else 0 for room in rooms]
            suitable = tuple(gpu for gpu, need in enumerate(needs) if need <= WHOLE)
            if (busy := self._busy.get((group[0], len(group), suitable))) is None:
                busy = Counter(room.availability(gpu) for room in rooms for gpu in suitable)
                self._busy[group[0], len(group), suitable] = busy
            self._tallies[key] = _Tally(len(rooms), sum(n >= part.gpus for n in free), max(free, default=0), busy)
        return self._tallies[key]


def _with_image(wait: Wait, holders: list[list[Room]], request: Request) -> Wait:
    if not (request.local_image and holders):
        return wait
    servers = [room.server for group in holders for room in group]
    return reasons.tied_by_image(wait, [each for each in servers if request.local_image in each.images] or servers)
