"""The GPUs that a booking could have, and which of them suit it best."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import is_for
from gpuyard.hub.bookings.tables import BookedGpu, Booking
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.ledger.tables import Gpu
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.projects.tables import Member
from gpuyard.scheduler.fit import is_model


class Obstacle(IntEnum):
    """From the least to the worst. A booking clears the first two by stopping them."""

    NONE = 0
    PREEMPTIBLE = 1
    CONTAINER = 2
    TASK = 3
    OUTSIDE = 4
    UNREACHABLE = 5


def obstacle_of(holding: Holding, at: datetime) -> Obstacle:
    """What others' work will be to a booking that begins then."""
    limit_s = holding.wish.time_limit_s
    if holding.stopping or (limit_s and (holding.started_at or holding.placed_at) + timedelta(seconds=limit_s) <= at):
        return Obstacle.NONE
    if holding.wish.preemptible:
        return Obstacle.PREEMPTIBLE
    return Obstacle.TASK if holding.task_id else Obstacle.CONTAINER


@dataclass(frozen=True, slots=True)
class Candidate:
    server: LiveServer
    others_work: tuple[Holding, ...]
    hindrance: Obstacle  # whatever work runs on it

    def obstacle(self, at: datetime) -> Obstacle:
        return max([self.hindrance, *(obstacle_of(each, at) for each in self.others_work)])


class Stock:
    def __init__(self, db: Session, fleet: Fleet, booking: Booking) -> None:
        self._for_a_person = booking.project_id is None
        self._homes = _home_shares(db, booking)
        self.candidates: dict[BookedGpu, Candidate] = {}  # in the order of the servers' names
        in_mig_mode = set(db.execute(select(Gpu.server_id, Gpu.uuid).where(Gpu.mode == "mig")).all())
        for server in sorted(fleet.servers(), key=lambda server: server.name):
            if booking.server_ids and server.id not in booking.server_ids:
                continue
            others = [each for each in server.record.holdings if not is_for(booking, each)]
            reachable = server.closed is None or server.power.asleep
            for gpu in server.gpus:
                named = BookedGpu(server.id, gpu.uuid or "")
                if (
                    named.uuid in server.record.gpus
                    and gpu.health == "ok"
                    and gpu.allocatable
                    and not server.record.is_cordoned(gpu.uuid)
                    and (named in in_mig_mode) == booking.mig
                    and (not booking.gpu_models or any(is_model(gpu.name, each) for each in booking.gpu_models))
                ):
                    outside = Obstacle.OUTSIDE if server.has_outside_work(gpu) else Obstacle.NONE
                    work = tuple(each for each in others if gpu.uuid in each.gpu_uuids)
                    self.candidates[named] = Candidate(server, work, outside if reachable else Obstacle.UNREACHABLE)

    def choose(
        self,
        free: Iterable[BookedGpu],
        count: int,
        at: datetime,
        keep: Collection[BookedGpu],
        booked_at_times: Collection[BookedGpu],
    ) -> tuple[BookedGpu, ...]:
        """Bookings gather on few GPUs, since a task with no time limit can run only on the others."""
        by_server: defaultdict[str, list[BookedGpu]] = defaultdict(list)
        costs: dict[BookedGpu, tuple[int, ...]] = {}
        for gpu in free:
            by_server[gpu.server_id].append(gpu)
            costs[gpu] = (self.candidates[gpu].obstacle(at), gpu not in booked_at_times)
        for server_id, gpus in by_server.items():
            gpus.sort(key=lambda gpu: (gpu not in keep, costs[gpu]))
            for_homes = math.ceil(count * self._homes.get(server_id, 0))
            costs |= {gpu: (gpu not in keep, rank >= for_homes, *costs[gpu]) for rank, gpu in enumerate(gpus)}

        def total(gpus: list[BookedGpu]) -> list[int]:
            return [sum(column) for column in zip(*map(costs.__getitem__, gpus), strict=True)]

        fullest_first = sorted(by_server.values(), key=len, reverse=True)
        spread = sorted((gpu for gpus in fullest_first for gpu in gpus), key=costs.__getitem__)[:count]
        together = min((gpus[:count] for gpus in by_server.values() if len(gpus) >= count), key=total, default=spread)
        # One person's container needs them on one server.
        return tuple(together if self._for_a_person else min(together, spread, key=total))


def _home_shares(db: Session, booking: Booking) -> dict[str, float]:
    """By server, the part of its users whose homes tie them to it."""
    members = db.scalars(select(Member.user_id).where(Member.project_id == booking.project_id, ~Member.manages)).all()
    users = [booking.user_id] if booking.user_id else members
    homes = Counter(db.scalars(select(Home.server_id).where(Home.user_id.in_(users), Home.made)))
    return {server_id: count / len(users) for server_id, count in homes.items() if server_id}
