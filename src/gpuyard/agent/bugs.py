"""Keeps a bug in one part of the agent from ending the others."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from gpuyard.agent.edges import EdgeError
from gpuyard.protocol.facts import Problem

_RESTART_S = 5.0

log = logging.getLogger("gpuyard.agent")


def unexpected(error: Exception) -> Problem:
    """Log a bug, and word it for the hub. Its own text stays in the log, as it could quote a secret."""
    log.error("An unexpected error; the agent goes on.", exc_info=error)
    detail = f"The agent met an unexpected error ({type(error).__name__}); its log has the details."
    return Problem(code="agent-error", detail=detail)


def problem_of(error: Exception) -> Problem:
    return error.problem if isinstance(error, EdgeError) else unexpected(error)


async def keep_running(loop: Callable[[], Awaitable[None]]) -> None:
    """The parts share one task group, so a bug in one would otherwise end them all."""
    while True:
        try:
            await loop()
        except Exception as error:
            unexpected(error)
        await asyncio.sleep(_RESTART_S)
