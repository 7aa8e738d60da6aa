"""Work that passed the queue by a member's booking, and goes on after its end while others wait."""

from collections.abc import Iterator
from datetime import datetime

from gpuyard.hub.bookings.calendar import Booked, Calendar, is_for
from gpuyard.hub.bookings.stock import Obstacle, obstacle_of
from gpuyard.hub.bookings.tables import BookedGpu, Booking
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.waiting import Waiter, WaitingList
from gpuyard.hub.state import Hub

_NOT_FOR_ROOM = ("user-quota", "project-quota", "sweep-cap", "owner-barred", "left-project", "longer-than-booking")


def waiting_for_room(queue: WaitingList) -> Iterator[Waiter]:
    waits = queue.outlook.waits
    for waiter in queue.waiters.values():
        if waiter.wish.gpus and not ((wait := waits.get(waiter.id)) and (wait.never or wait.code in _NOT_FOR_ROOM)):
            yield waiter


def others_wait(queue: WaitingList, booking: Booking | Booked) -> bool:
    return any(not is_for(booking, waiter) for waiter in waiting_for_room(queue))


def work_in(fleet: Fleet, booked: Booked) -> Iterator[Holding]:
    """Whoever's it is."""
    for server in filter(None, map(fleet.find, {gpu.server_id for gpu in booked.gpus})):
        for holding in server.record.holdings:
            if any(BookedGpu(server.id, uuid) in booked.gpus for uuid in holding.gpu_uuids):
                yield holding


def outlasting(hub: Hub, booked: Booked) -> list[Holding]:
    """Once nobody waits, such work would have had its GPUs anyway, and is like any other."""
    found = [
        each
        for each in (work_in(hub.fleet, booked) if booked.limited else ())
        if is_for(booked, each)
        and booked.holds_from <= each.placed_at < booked.ends_at
        and obstacle_of(each, booked.ends_at) != Obstacle.NONE
    ]
    return found if found and others_wait(hub.queue, booked) else []


def overstayers(hub: Hub, booked: Booked, now: datetime) -> list[Holding]:
    """Those of them that no later booking covers."""
    found, at = outlasting(hub, booked), max(now, booked.ends_at)
    covered = {
        holding.workload_id
        for later in (hub.service(Calendar).ahead if found else ())
        if later.holds_from <= at < later.ends_at
        for holding in work_in(hub.fleet, later)
        if is_for(later, holding)
    }
    return [each for each in found if each.workload_id not in covered]


def bars(hub: Hub, now: datetime) -> dict[str, str]:
    """By user id, why they get no more bookings. A task is never stopped, so this is what bounds a member's."""
    return {
        booked.maker_id: f"the task {each.name} runs on after the booking {booked.name}, while others wait"
        for booked in hub.service(Calendar).ahead
        if booked.ends_at <= now
        for each in overstayers(hub, booked, now)
        if obstacle_of(each, now) == Obstacle.TASK
    }
