"""A waiting request, with what a pass has found out about it."""

from dataclasses import dataclass

from gpuyard.scheduler.bookings import ANY_STAY, Stay
from gpuyard.scheduler.fit import Want
from gpuyard.scheduler.model import Request, Wait
from gpuyard.scheduler.quotas import Limit


@dataclass(slots=True)
class Entry:
    number: int
    request: Request
    want: Want  # with no GPU barred
    size: int  # the least thousandths that it could hold
    limits: list[Limit]
    stay: Stay = ANY_STAY  # the least that it is started for
    barred_want: Want | None = None  # the last that it was tried with, where that differs
    wait: Wait | None = None  # None: it waits for room, if it waits
    at_limit: bool = False
