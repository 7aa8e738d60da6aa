"""Waiting on a condition, so that no test sleeps."""

import asyncio
import inspect
import socket
import time
from pathlib import Path


def wait_until(condition, what=None, timeout_s=30):
    """Return the first truthy result of `condition()`."""
    began_s = time.monotonic()
    while not (result := condition()):
        if time.monotonic() > began_s + timeout_s:
            raise _timed_out(condition, what, timeout_s, result)
        time.sleep(_pause_s(began_s))
    return result


async def eventually(condition, what=None, timeout_s=30):
    """`wait_until` for an async test. The condition may return an awaitable."""
    began_s = time.monotonic()
    while True:
        result = condition()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        if time.monotonic() > began_s + timeout_s:
            raise _timed_out(condition, what, timeout_s, result)
        await asyncio.sleep(_pause_s(began_s))


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _pause_s(began_s):
    """Asking a hub 20 times a second, all through a long wait, costs more than the rest of the test."""
    return min(0.03 + (time.monotonic() - began_s) / 10, 0.3)


def _timed_out(condition, what, timeout_s, result):
    if (code := getattr(what or condition, "__code__", None)) is not None:
        what = f"{Path(code.co_filename).name}:{code.co_firstlineno}"
    return AssertionError(f"waited {timeout_s} s for {what or condition!r}; it last gave {result!r}")
