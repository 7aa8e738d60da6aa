"""Whether a server can take a member."""

from gpuyard.protocol.gangs import GangSupport
from gpuyard.protocol.link import Inventory


def gang_support(inventory: Inventory | None) -> GangSupport:
    if inventory is None:
        return GangSupport()
    return GangSupport(problem=inventory.isolation_problem) if inventory.isolation_problem else inventory.gangs
