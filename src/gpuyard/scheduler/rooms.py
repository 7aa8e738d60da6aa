"""What is free on each server, as a pass takes it and as work is imagined to end."""

from collections.abc import Collection, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import le
from typing import NamedTuple

from gpuyard.protocol.workloads import MigPlacement
from gpuyard.scheduler.fit import MAX_WORKLOADS_ON_A_SERVER, has_image, millicpus, thousandths
from gpuyard.scheduler.model import WHOLE, Availability, Part, Place, Server, Shape
from gpuyard.scheduler.slices import Slices
from gpuyard.scheduler.topology import Links, links_of

UNSUITABLE = WHOLE + 1  # as a need, more than any GPU has free
PLENTY = 10**12  # of CPUs or memory, where the server's size is unknown


class Kind:
    """Servers that are alike when empty. A fleet has few kinds, so what holds for one is worked out once."""

    def __init__(self, example: Server, links: Links) -> None:
        self.example = example
        self.links = links
        self.uniform = len({(gpu.model, gpu.memory_mib) for gpu in example.gpus}) <= 1
        self._needs: dict[Part, tuple[int, ...]] = {}

    def needs(self, part: Part) -> tuple[int, ...]:
        """The thousandths that it would take of each GPU."""
        if (needs := self._needs.get(part)) is None:
            amounts = (thousandths(gpu, part) or UNSUITABLE for gpu in self.example.gpus)
            needs = self._needs[part] = tuple(n if n <= part.most_thousandths else UNSUITABLE for n in amounts)
        return needs

    def suits(self, part: Part) -> bool:
        return len(self.example.gpus) - self.needs(part).count(UNSUITABLE) >= part.gpus

    def could_hold(self, shape: Shape) -> bool:
        """When empty, and with no quota or booking in the way."""
        server = self.example
        return (
            (server.cpus is None or shape.millicpus <= millicpus(server.cpus))
            and (server.memory_mib is None or shape.memory_mib <= server.memory_mib)
            and self.suits(shape.part._replace(most_thousandths=WHOLE, barred=None))
        )


class Claim(NamedTuple):
    gpus: tuple[int, ...]  # indexes into the server's GPUs
    thousandths: int
    mig: MigPlacement | None
    millicpus: int
    memory_mib: int


@dataclass(slots=True, eq=False)
class Room:
    server: Server
    kind: Kind
    free: list[int]  # thousandths of each GPU; 0 for one that is out of service or in MIG mode
    slices: dict[int, Slices]  # of the GPUs in MIG mode
    millicpus: int
    memory_mib: int
    workloads: int  # how many more it may run

    def copy(self) -> "Room":
        free, slices = self.free.copy(), self.slices.copy()
        return Room(self.server, self.kind, free, slices, self.millicpus, self.memory_mib, self.workloads)

    def only(self, gpus: Container[int]) -> "Room":
        room = self.copy()
        room.free = [free if gpu in gpus else 0 for gpu, free in enumerate(self.free)]
        room.slices = {gpu: slices for gpu, slices in self.slices.items() if gpu in gpus}
        return room

    def usable(self, part: Part) -> list[int]:
        """The GPUs that have room for it."""
        needs = self.kind.needs(part)
        if part.barred and (barred := part.barred(self.server.id)):
            needs = tuple([UNSUITABLE if gpu in barred else need for gpu, need in enumerate(needs)])
        if profile := part.mig_profile:
            return [gpu for gpu, left in self.slices.items() if needs[gpu] <= WHOLE and any(left.placements(profile))]
        return [gpu for gpu, free in enumerate(self.free) if needs[gpu] <= free]

    def has_gpus(self, part: Part) -> bool:
        if part.mig_profile or part.barred:
            return len(self.usable(part)) >= part.gpus
        return sum(map(le, self.kind.needs(part), self.free)) >= part.gpus

    def has_host(self, shape: Shape) -> bool:
        return shape.millicpus <= self.millicpus and shape.memory_mib <= self.memory_mib and self.workloads > 0

    def fits(self, shape: Shape) -> bool:
        return self.has_host(shape) and self.has_gpus(shape.part)

    def claim(self, shape: Shape, gpus: Sequence[int]) -> Claim:
        part = shape.part
        mig = self.best_cut(gpus[0], part.mig_profile)[1] if part.mig_profile else None
        each = self.kind.needs(part)[gpus[0]] if gpus else WHOLE
        return Claim(tuple(sorted(gpus)), each, mig, shape.millicpus, shape.memory_mib)

    def claim_of(self, place: Place) -> Claim:
        """What comes back when running work ends."""
        gpus = [
            index
            for index, gpu in enumerate(self.server.gpus)
            if gpu.uuid in place.gpu_uuids
            and not gpu.withdrawn
            and (index in self.slices if place.mig else gpu.availability in ("allocated", "shared"))
        ]
        cpus = millicpus(place.reserved_cpus)
        return Claim(tuple(gpus), place.thousandths, place.mig, cpus, place.reserved_memory_mib)

    def best_cut(self, gpu: int, profile: str) -> tuple[int, MigPlacement]:
        """The MIG placement that rules out the least, and how much that is."""
        slices = self.slices[gpu]
        cuts = ((slices.room() - slices.plus(place).room(), place) for place in slices.placements(profile))
        return min(cuts, key=lambda cut: cut[0])

    def take(self, claim: Claim) -> None:
        for gpu in claim.gpus:
            if claim.mig:
                self.slices[gpu] = self.slices[gpu].plus(claim.mig)
            else:
                self.free[gpu] -= claim.thousandths
        self.millicpus -= claim.millicpus
        self.memory_mib -= claim.memory_mib
        self.workloads -= 1

    def give_back(self, claim: Claim) -> None:
        for gpu in claim.gpus:
            if claim.mig:
                self.slices[gpu] = self.slices[gpu].minus(claim.mig)
            else:
                self.free[gpu] += claim.thousandths
        self.millicpus += claim.millicpus
        self.memory_mib += claim.memory_mib
        self.workloads += 1

    def clip(self, other: "Room") -> None:
        """Keep only what is also free in the other, which is this server at another time."""
        self.free = list(map(min, self.free, other.free))
        self.slices = {
            gpu: Slices(mine.profiles, mine.taken | other.slices[gpu].taken) for gpu, mine in self.slices.items()
        }
        self.millicpus = min(self.millicpus, other.millicpus)
        self.memory_mib = min(self.memory_mib, other.memory_mib)
        self.workloads = min(self.workloads, other.workloads)

    def availability(self, gpu: int) -> Availability:
        before = self.server.gpus[gpu].availability
        if before != "free" or self.free[gpu] == WHOLE:
            return before
        return "shared" if self.free[gpu] else "allocated"

    def uuids(self, claim: Claim) -> tuple[str, ...]:
        return tuple([self.server.gpus[gpu].uuid for gpu in claim.gpus])


def by_kind(rooms: dict[str, Room]) -> dict[Kind, list[Room]]:
    groups: dict[Kind, list[Room]] = {}
    for room in rooms.values():
        groups.setdefault(room.kind, []).append(room)
    return groups


def rooms_of(
    fleet: Iterable[Server], apart: Container[str] = (), local_images: Collection[str] = ()
) -> dict[str, Room]:
    """By server id, in the order of the names, so that the order of the fleet changes no plan.

    Each of those that are `apart` is a kind of its own, and those of one kind have the same of `local_images`.
    """
    kinds: dict[Hashable, Kind] = {}
    rooms = {}
    for server in sorted(fleet, key=lambda server: (server.name, server.id)):
        links = links_of(server.gpus)
        cards = tuple(
            (gpu.model, gpu.memory_mib, gpu.slices and gpu.slices.profiles, gpu.availability == "mig")
            for gpu in server.gpus
        )
        driver = server.cuda, server.driver, server.driver_branch
        setup = (server.closed, driver, server.home_root, server.folders, server.takes_gangs, server.pool_id)
        images = tuple([has_image(server, image) for image in local_images])
        key = (cards, links, server.cpus, server.memory_mib, setup, images, server.id in apart and server.id)
        if key not in kinds:
            kinds[key] = Kind(server, links)
        rooms[server.id] = Room(
            server,
            kinds[key],
            [max(0, WHOLE - gpu.allocated) if gpu.availability in ("free", "shared") else 0 for gpu in server.gpus],
            {index: gpu.slices for index, gpu in enumerate(server.gpus) if gpu.availability == "mig" and gpu.slices},
            PLENTY if server.cpus is None else max(0, millicpus(server.cpus - server.reserved_cpus)),
            PLENTY if server.memory_mib is None else max(0, server.memory_mib - server.reserved_memory_mib),
            MAX_WORKLOADS_ON_A_SERVER - server.workload_count,
        )
    return rooms
