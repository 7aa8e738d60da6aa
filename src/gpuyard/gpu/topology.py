"""Which GPUs of a machine are close to each other."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from gpuyard.gpu.binding import Asker, Handle


class Neighbours(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """GPUs with the same label belong together. None: it has no such neighbour, or the driver does not say."""

    nvlink_group: str | None = None
    pcie_root: str | None = None


def read_topology(ask: "Asker", handles: "Mapping[str, Handle]") -> dict[str, Neighbours]:
    """By UUID. NVML is asked about pairs, since a link's own far end is a switch wherever there is an NVSwitch."""
    nvml = ask.nvml
    linked, levels = set(), {}
    for one, other in combinations(handles, 2):
        pair = handles[one], handles[other]
        if ask(nvml.nvmlDeviceGetP2PStatus, *pair, nvml.NVML_P2P_CAPS_INDEX_NVLINK) == nvml.NVML_P2P_STATUS_OK:
            linked.add((one, other))
        if (level := ask(nvml.nvmlDeviceGetTopologyCommonAncestor, *pair)) is not None:
            levels[one, other] = level

    def within(level: int) -> dict[str, str]:
        return _labels(list(handles), lambda pair: pair in levels and levels[pair] <= level)

    groups = _labels(list(handles), linked.__contains__)
    # Where every GPU has a root to itself, the NUMA node is the nearest thing that GPUs share.
    roots = within(nvml.NVML_TOPOLOGY_HOSTBRIDGE) or within(nvml.NVML_TOPOLOGY_NODE)
    return {uuid: Neighbours(nvlink_group=groups.get(uuid), pcie_root=roots.get(uuid)) for uuid in handles}


def _labels(uuids: list[str], are_joined: Callable[[tuple[str, str]], bool]) -> dict[str, str]:
    """Groups in which each is joined to each: in a mesh such as a DGX-1's, a peer's peer can be no peer."""
    groups: list[list[str]] = []
    for uuid in uuids:
        if group := next((group for group in groups if all(are_joined((each, uuid)) for each in group)), None):
            group.append(uuid)
        else:
            groups.append([uuid])
    return {uuid: str(label) for label, group in enumerate(groups) if len(group) > 1 for uuid in group}
