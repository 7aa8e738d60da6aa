"""Holds a member, with its container ready, until every member of its gang is."""

import asyncio
import time
from collections.abc import Callable

from gpuyard.agent.edges import EngineRefused
from gpuyard.agent.gangs.networks import GangNetworks
from gpuyard.agent.workloads.record import Record
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import PORTS, Gang

REACH_LIMIT_S = 10.0
_PAUSE_S = 0.1
_WAITING = Problem(code="waiting-for-members", detail="It is ready, and waits for the task's other members.")


async def wait_for_all(
    networks: GangNetworks, record: Record, ordered: Callable[[], Gang | None], news: asyncio.Event
) -> bool:
    """Answers False where the order to run is withdrawn. `news` is set with each order, and is left set."""
    done = None
    try:
        while (gang := ordered()) and gang.step != "start":
            news.clear()
            if gang.step != done:
                if gang.step == "reach":
                    await _reach_peers(networks, gang, ordered)
                done = gang.step
                record.show(gang_step=done, problem=_WAITING)
            await news.wait()
    finally:
        news.set()
    record.show(gang_step="start" if gang else done, problem=None)
    return gang is not None


async def _reach_peers(networks: GangNetworks, gang: Gang, ordered: Callable[[], Gang | None]) -> None:
    """With packets of full size: a path that drops only those lets a job connect, and then hang."""
    silent, deadline_s = set(gang.peers), time.monotonic() + REACH_LIMIT_S
    while (silent := silent - await networks.answering(gang, silent, gang.mtu)) and ordered():
        if time.monotonic() > deadline_s:
            raise await _why_silent(networks, gang, min(silent))
        await asyncio.sleep(_PAUSE_S)


async def _why_silent(networks: GangNetworks, gang: Gang, rank: int) -> EngineRefused:
    here, there = (
        f"{gang.members[each].server_name} ({gang.members[each].server_address})" for each in (gang.rank, rank)
    )
    if await networks.answering(gang, [rank], 0):
        detail = f"Small packets get from {here} to {there}, but full ones do not; correct the MTU between them."
        return EngineRefused("mtu-mismatch", detail)
    cure = f"open UDP ports {PORTS[0]} to {PORTS[-1]} between them"
    return EngineRefused("peer-unreachable", f"{here} gets no answer from {there} on UDP port {gang.port}; {cure}.")
