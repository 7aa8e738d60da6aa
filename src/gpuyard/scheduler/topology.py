"""Which of a server's free GPUs talk to each other fastest."""

from collections.abc import Sequence
from functools import lru_cache

from gpuyard.scheduler.model import Gpu

# The NVLink groups, and then the PCIe roots, as indexes into the server's GPUs.
Links = tuple[tuple[frozenset[int], ...], ...]


def links_of(gpus: Sequence[Gpu]) -> Links:
    return _groups(*[gpu.nvlink_group for gpu in gpus]), _groups(*[gpu.pcie_root for gpu in gpus])


@lru_cache(maxsize=1024)
def _groups(*labels: str | None) -> tuple[frozenset[int], ...]:
    known = (label for label in dict.fromkeys(labels) if label is not None)
    return tuple(frozenset(gpu for gpu, each in enumerate(labels) if each == label) for label in known)


def together(links: Links, usable: list[int], count: int) -> tuple[int, list[int]]:
    """How far apart the best choice is (0 on NVLink, 1 on a PCIe root, else 2), and that choice.

    The smallest group that is large enough is used, so that larger ones stay whole. `usable` is in order of preference.
    """
    distance, gpus = _together(links, tuple(usable), count)
    return distance, gpus.copy()


@lru_cache(maxsize=4096)
def _together(links: Links, order: tuple[int, ...], count: int) -> tuple[int, list[int]]:
    usable = list(order)
    for distance, groups in enumerate(links):
        if enough := [found for found in _within(groups, usable) if len(found) >= count]:
            return distance, _across(links[:distance], min(enough, key=len), count)
    return len(links), _across(links, usable, count)


def _across(links: Links, usable: list[int], count: int) -> list[int]:
    """As few groups as it can."""
    if not any(links):
        return usable[:count]
    ranked = [gpu for groups in links for found in sorted(_within(groups, usable), key=len)[::-1] for gpu in found]
    return list(dict.fromkeys(ranked + usable))[:count]


def _within(groups: tuple[frozenset[int], ...], usable: list[int]) -> list[list[int]]:
    return [[gpu for gpu in usable if gpu in group] for group in groups]
