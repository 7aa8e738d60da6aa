"""Servers say much the same of themselves, so the hub keeps one copy of what they have in common."""

from collections.abc import Hashable
from functools import lru_cache
from typing import TypeVar, cast
from weakref import WeakValueDictionary

from msgspec.structs import replace

from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.link import Checkup, Inventory

T = TypeVar("T", bound=Hashable)
_MOST_SHARED_NAMES = 4  # of one image; so that no agent can fill the cache with large ones
_name_sets: WeakValueDictionary[int, frozenset[str]] = WeakValueDictionary()


def with_shared_parts(inventory: Inventory) -> Inventory:
    topology = {uuid: shared(neighbours) for uuid, neighbours in inventory.topology.items()}
    return replace(inventory, images=tuple(map(_image, inventory.images)), topology=topology)


def with_shared_findings(checkup: Checkup) -> Checkup:
    return replace(checkup, findings=tuple(each if each.cure else shared(each) for each in checkup.findings))


def shared_names(names: frozenset[str]) -> frozenset[str]:
    known = _name_sets.setdefault(hash(names), names)
    return known if known == names else names


def _image(image: ImageFacts) -> ImageFacts:
    if len(image.tags) + len(image.digests) > _MOST_SHARED_NAMES:
        return image
    return replace(shared(replace(image, last_used_at=None)), last_used_at=image.last_used_at)


def shared(value: T) -> T:
    return cast(T, _first_of(value))


@lru_cache(2048, typed=True)
def _first_of(value: Hashable) -> Hashable:
    return value
