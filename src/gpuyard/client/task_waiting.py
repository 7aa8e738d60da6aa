"""Waiting for work that can take days, and so outlasts a restart of the hub."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from gpuyard.client.errors import HubError, Unreachable, UntrustedCertificate, WaitTimedOut

T = TypeVar("T")
PATIENCE_S = 600
_FIRST_POLL_S = 0.05
_LONGEST_POLL_S = 1.0


def changes(first: T, fetch: Callable[[], T], timeout_s: float | None, late: Callable[[T], str]) -> Iterator[T]:
    """`first`, and then each answer that differs from the one before."""
    began_s = answered_s = time.monotonic()
    seen, pause_s = first, _FIRST_POLL_S
    yield seen
    while timeout_s is None or time.monotonic() < began_s + timeout_s:
        time.sleep(pause_s)
        pause_s = min(_LONGEST_POLL_S, pause_s * 1.5)
        try:
            latest = fetch()
        except (Unreachable, HubError) as error:
            if not may_pass(error) or time.monotonic() > answered_s + PATIENCE_S:
                raise
            continue
        if latest != seen:
            yield (seen := latest)
        answered_s = time.monotonic()
    raise WaitTimedOut(f"{late(seen)} after {timeout_s:g} s.")


def may_pass(error: Unreachable | HubError) -> bool:
    return error.status == 503 if isinstance(error, HubError) else not isinstance(error, UntrustedCertificate)
