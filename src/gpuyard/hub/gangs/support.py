"""Whether a server can take a member."""

from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import GangSupport
from gpuyard.protocol.link import Inventory

_TOO_OLD = Problem(code="agent-too-old", detail="Its agent is too old for tasks on several servers; upgrade it.")


def gang_support(inventory: Inventory | None) -> GangSupport:
    if inventory is None:
        return GangSupport()
    support = inventory.gangs or GangSupport(problem=_TOO_OLD)
    return GangSupport(problem=inventory.isolation_problem) if inventory.isolation_problem else support
