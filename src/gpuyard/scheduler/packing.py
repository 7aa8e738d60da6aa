"""Chooses the server and the GPUs on which a request costs the work to come the least."""

from collections.abc import Collection, Container, Hashable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import chain

from gpuyard.scheduler.fit import Want, admits, is_share
from gpuyard.scheduler.model import WHOLE, Mix, Part, Shape
from gpuyard.scheduler.rooms import Claim, Kind, Room, by_kind
from gpuyard.scheduler.topology import together
from gpuyard.scheduler.worth import Worth

# Counted in looks at a server. Past it, a pass that starts thousands at once takes the first server that fits.
EFFORT = 30_000
LOOKS_IN_A_WEIGHING = 10

_Cost = tuple[int, float, int]  # how far apart its GPUs are, the worth lost, and how loose the fit is


@dataclass(slots=True)
class _Ranking:
    """The servers that fit one want and image, best first. A server that has changed is ranked again."""

    kinds: set[Kind]
    changes_seen: int | None = None
    heap: list[tuple[int, _Cost, int, int]] = field(default_factory=list)  # tier, cost, number, version
    unranked: Iterator[Room] | None = None
    found: list[Room] = field(default_factory=list)


def _tier(room: Room, image: str) -> int:
    """An earlier pool goes first, and then a server that has the image."""
    return 2 * room.server.pool_rank + (image not in room.server.images)


class Packer:
    """Room only shrinks while a packer lives, so a server that does not fit a want is never asked again."""

    def __init__(self, rooms: dict[str, Room], mix: Mix, effort: float = EFFORT, booked: Container[str] = ()) -> None:
        self._rooms = [room for room in rooms.values() if room.server.closed is None]
        self._numbers = {room.server.id: number for number, room in enumerate(self._rooms)}
        self._mix, self._effort = mix, effort
        self._pooled = any(room.server.pool_rank for room in self._rooms)
        self.images = frozenset[str]().union(*(room.server.images for room in self._rooms))
        self._versions = [0] * len(self._rooms)
        self._changes: list[int] = []
        self._set_aside: set[Room] = set()
        self._state_ids: dict[Hashable, int] = {}
        self._states = [self._state(room) for room in self._rooms]
        self._worths: dict[Kind, Worth] = {}
        self._costs: dict[Shape, dict[int, _Cost | None]] = {}
        self._with_gpus = [number for number, room in enumerate(self._rooms) if any(room.free) or room.slices]
        # A first fit tries booked servers last: each length of stay has to be weighed anew on those.
        self._with_gpus.sort(key=lambda number: self._rooms[number].server.id in booked)
        self._by_kind = by_kind(rooms)
        self._rankings: dict[tuple[Want, str], _Ranking] = {}
        self._nowhere: set[Want] = set()

    def changed(self, room: Room) -> None:
        number = self._numbers[room.server.id]
        self._versions[number] += 1
        if self._effort > 0:
            self._states[number] = self._state(room)
            self._changes.append(number)

    def set_aside(self, room: Room) -> None:
        self._set_aside.add(room)
        self.changed(room)

    def best(self, want: Want, image: str) -> list[Room]:
        """Up to `want.servers` servers that fit. The image comes first, as it may exist on those servers alone."""
        if want in self._nowhere:
            return []
        if tied := want.tied_to:
            rooms = [self._rooms[self._numbers[tied]]] if tied in self._numbers else []
            return [
                room
                for room in rooms
                if room.fits(want.shape) and admits(room.server, want) and room not in self._set_aside
            ]
        key = want, image if image in self.images else ""
        rooms = self._cheapest(*key) if self._effort > 0 else self._first(*key)
        if not rooms:
            self._nowhere.add(want)
        return rooms

    def claim(self, room: Room, shape: Shape, previous_gpu_uuids: tuple[str, ...] = ()) -> Claim:
        gpus, count = room.server.gpus, shape.part.gpus
        usable = room.usable(shape.part)
        if len(usable) == count:
            return room.claim(shape, usable)
        usable.sort(key=lambda gpu: gpus[gpu].visible_to_others)
        # On its earlier GPUs a stopped container starts again as it is. On others it must be saved and made anew.
        earlier = [gpu for gpu in usable if gpus[gpu].uuid in previous_gpu_uuids] if previous_gpu_uuids else []
        if len(earlier) >= count:
            return room.claim(shape, earlier[:count])
        if is_share(shape.part) or shape.part.mig_profile:
            return room.claim(shape, self._choose(room, shape, usable)[1])
        return room.claim(shape, together(room.kind.links, usable, count)[1])

    def _state(self, room: Room) -> int:
        state = room.kind, *room.free, *room.slices.values(), room.millicpus, room.memory_mib, room.workloads
        return self._state_ids.setdefault(state, len(self._state_ids))

    def _kinds(self, want: Want) -> set[Kind]:
        """Those that it may use, for a want that is tied to no one server."""
        return {kind for kind in self._by_kind if kind.suits(want.shape.part) and admits(kind.example, want)}

    def _ranking(self, want: Want, image: str) -> _Ranking:
        if (ranking := self._rankings.get((want, image))) is None:
            ranking = self._rankings[want, image] = _Ranking(self._kinds(want))
        return ranking

    def _cheapest(self, want: Want, image: str) -> list[Room]:
        ranking, rooms = self._ranking(want, image), self._rooms
        seen, ranking.changes_seen = ranking.changes_seen, len(self._changes)
        numbers = self._candidates(want.shape.part) if seen is None else set(self._changes[seen:])
        self._effort -= len(numbers)
        heap, costs = ranking.heap, self._costs.setdefault(want.shape, {})
        barred = want.shape.part.barred
        for number in numbers:
            room, state = rooms[number], self._states[number]
            if room.kind in ranking.kinds and room not in self._set_aside:
                if barred and barred(room.server.id):
                    state = self._state_ids.setdefault((state, number), len(self._state_ids))
                if state not in costs:
                    costs[state] = self._cost(room, want.shape)
                if cost := costs[state]:
                    heappush(heap, (_tier(room, image), cost, number, self._versions[number]))
        best: list[tuple[int, _Cost, int, int]] = []
        while heap and len(best) < want.servers:
            entry = heappop(heap)
            if entry[3] == self._versions[entry[2]]:
                best.append(entry)
        for entry in best:
            heappush(heap, entry)
        return [self._rooms[entry[2]] for entry in best]

    def _first(self, want: Want, image: str) -> list[Room]:
        ranking, shape = self._ranking(want, image), want.shape
        if ranking.unranked is None:
            if shape.part.barred:  # there can be a thousand such rankings
                self._with_gpus = [n for n in self._with_gpus if any(self._rooms[n].free) or self._rooms[n].slices]
            rooms = [self._rooms[number] for number in self._candidates(shape.part)]
            rooms = [room for room in rooms if room.kind in ranking.kinds]
            ranking.unranked = iter(
                sorted(rooms, key=lambda room: _tier(room, image)) if image or self._pooled else rooms
            )
        found, ranking.found = ranking.found, []
        for room in chain(found, ranking.unranked):
            if (
                (not shape.part.gpus or any(room.free) or room.slices)
                and room.fits(shape)
                and room not in self._set_aside
            ):
                ranking.found.append(room)
                if len(ranking.found) == want.servers:
                    break
        return ranking.found

    def _candidates(self, part: Part) -> Collection[int]:
        return self._with_gpus if part.gpus else range(len(self._rooms))

    def _cost(self, room: Room, shape: Shape) -> _Cost | None:
        return self._choose(room, shape, room.usable(shape.part))[0] if room.fits(shape) else None

    def _choose(self, room: Room, shape: Shape, usable: list[int]) -> tuple[_Cost, list[int]]:
        part, free = shape.part, room.free
        if profile := part.mig_profile:
            lost = {gpu: room.best_cut(gpu, profile)[0] for gpu in usable}
            gpu = min(lost, key=lost.__getitem__)
            return (0, lost[gpu], 0), [gpu]
        if not part.gpus:
            return (0, self._loss(room, shape, []), -room.workloads), []
        if not is_share(part):
            distance, gpus = together(room.kind.links, usable, part.gpus)
            return (distance if part.gpus > 1 else 0, self._loss(room, shape, gpus), sum(free)), gpus
        needs = room.kind.needs(part)
        distinct = {(free[gpu], needs[gpu]): gpu for gpu in reversed(usable)}.values()
        loss, _, gpu = min((self._loss(room, shape, [gpu]), free[gpu], gpu) for gpu in distinct)
        if free[gpu] == WHOLE:
            alike = [each for each in usable if free[each] == WHOLE and needs[each] == needs[gpu]]
            [gpu] = together(room.kind.links, alike, 1)[1]
        return (0, loss, sum(free)), [gpu]

    def _loss(self, room: Room, shape: Shape, gpus: list[int]) -> float:
        if self._effort <= 0:
            return 0
        self._effort -= LOOKS_IN_A_WEIGHING
        worth = self._worths.get(room.kind) or self._worths.setdefault(room.kind, Worth(self._mix, room.kind))
        needs, after = room.kind.needs(shape.part), room.free.copy()
        for gpu in gpus:
            after[gpu] -= needs[gpu]
        left = worth.of(after, room.millicpus - shape.millicpus, room.memory_mib - shape.memory_mib)
        # Rounded, so that equal losses are equal and the tightest fit decides.
        return round(worth.of(room.free, room.millicpus, room.memory_mib) - left, 3)
