"""The calendar in the scheduler's terms."""

from collections.abc import Iterator, Sequence

from gpuyard.hub.bookings.calendar import Booked, is_for
from gpuyard.hub.bookings.overstay import waiting_for_room
from gpuyard.hub.live.waiting import WaitingList
from gpuyard.scheduler.model import BOOKINGS_AHEAD_S, Booking


def in_sight(ahead: Sequence[Booked], now: float, ahead_s: float = BOOKINGS_AHEAD_S) -> Iterator[Booked]:
    for each in ahead:
        if each.holds_from.timestamp() > now + ahead_s:
            return
        if each.ends_at.timestamp() > now:
            yield each


def bookings_of(ahead: Sequence[Booked], queue: WaitingList, now: float) -> list[Booking]:
    booked = list(in_sight(ahead, now))
    waiting = waiting_for_room(queue) if any(each.limited for each in booked) else ()
    rivals = {waiter.profile: waiter for waiter in waiting}.values()
    return [_booking_of(each, each.limited and not all(is_for(each, rival) for rival in rivals)) for each in booked]


def _booking_of(booked: Booked, contested: bool) -> Booking:
    return Booking(
        id=booked.id,
        name=booked.holder,
        gpus=tuple((gpu.server_id, gpu.uuid) for gpu in booked.gpus),
        start=booked.holds_from.timestamp(),
        end=booked.ends_at.timestamp(),
        owner=booked.user_id,
        project=booked.project_id,
        only_containers=booked.for_class,
        contested=contested,
    )
