"""Every wait of the client. Work can take days, so a wait outlasts a restart of the hub."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from gpuyard.client.errors import HubError, Unreachable, UntrustedCertificate, WaitTimedOut

T = TypeVar("T")
PATIENCE_S = 600
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.5
log = logging.getLogger("gpuyard.client")


class Limit(NamedTuple, Generic[T]):
    timeout_s: float | None
    late: Callable[[T], str]  # how things stand, such as "train is still queued"


def looks(
    seen: T, look: Callable[[T], T], limit: Limit[T] | None = None, has_more: Callable[[T], bool] | None = None
) -> Iterator[T]:
    """`seen`, and then each answer of `look`, which is given the one before. There is no pause while it `has_more`."""
    end_s = math.inf if limit is None or limit.timeout_s is None else time.monotonic() + limit.timeout_s
    pause_s, away_since_s = _FIRST_PAUSE_S, math.inf
    yield seen
    while True:
        if (left_s := end_s - time.monotonic()) <= 0 and limit:
            raise WaitTimedOut(f"{limit.late(seen)} after {limit.timeout_s:g} s; the hub goes on with it.")
        if away_since_s < math.inf or not (has_more and has_more(seen)):
            time.sleep(min(pause_s, left_s))
            pause_s = min(_LONGEST_PAUSE_S, pause_s * 1.5)
        try:
            seen = look(seen)
        except (Unreachable, HubError) as error:
            is_new, away_since_s = away_since_s == math.inf, min(away_since_s, time.monotonic())
            if not may_pass(error) or time.monotonic() >= away_since_s + PATIENCE_S:
                raise
            if is_new:
                log.warning("The hub is not answering; waiting up to %d minutes for it.", PATIENCE_S // 60)
        else:
            if away_since_s < math.inf:
                log.warning("The hub is back.")
            away_since_s = math.inf
            yield seen


def changes(seen: T, look: Callable[[T], T], limit: Limit[T] | None = None) -> Iterator[T]:
    """`seen`, and then each answer that differs from the one before."""
    return (answer for answer, _ in groupby(looks(seen, look, limit)))


def until(answers: Iterator[T], is_over: Callable[[T], object], on_each: Callable[[T], None] | None = None) -> T:
    while True:
        seen = next(answers)
        if on_each:
            on_each(seen)
        if is_over(seen):
            return seen


def may_pass(error: Unreachable | HubError) -> bool:
    return error.status == 503 if isinstance(error, HubError) else not isinstance(error, UntrustedCertificate)
