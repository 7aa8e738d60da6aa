"""The calendar in the scheduler's terms."""

from collections.abc import Iterator, Sequence

from gpuyard.hub.bookings.calendar import Booked
from gpuyard.scheduler.model import BOOKINGS_AHEAD_S, Booking


def in_sight(ahead: Sequence[Booked], now: float, ahead_s: float = BOOKINGS_AHEAD_S) -> Iterator[Booked]:
    for each in ahead:
        if each.holds_from.timestamp() > now + ahead_s:
            return
        if each.ends_at.timestamp() > now:
            yield each


def booking_of(booked: Booked) -> Booking:
    return Booking(
        id=booked.id,
        name=booked.holder,
        gpus=tuple((gpu.server_id, gpu.uuid) for gpu in booked.gpus),
        start=booked.holds_from.timestamp(),
        end=booked.ends_at.timestamp(),
        owner=booked.user_id,
        project=booked.project_id,
        only_containers=booked.for_class,
    )
