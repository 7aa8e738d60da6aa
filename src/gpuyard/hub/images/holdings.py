"""Which server holds which image, by name. Only the servers that have reported a change are gone through again."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from gpuyard.hub.images.needs import forget_unheld, remember_held
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.cuda import CudaNeed
from gpuyard.protocol.facts import ContainerFacts, ImageFacts
from gpuyard.protocol.images import canonical
from gpuyard.protocol.link import Inventory

_GATHER_S = 0.2


@dataclass(frozen=True, slots=True)
class Copy:
    facts: ImageFacts
    containers: tuple[ContainerFacts, ...]


@dataclass
class Summary:
    copies: list[Copy]

    @cached_property
    def version_count(self) -> int:
        return len({copy.facts.id for copy in self.copies})

    @cached_property
    def size_bytes(self) -> int | None:
        return max((c.facts.size_bytes for c in self.copies if c.facts.size_bytes is not None), default=None)

    @cached_property
    def last_used_at(self) -> datetime | None:
        return max((copy.facts.last_used_at for copy in self.copies if copy.facts.last_used_at), default=None)

    @cached_property
    def containers(self) -> list[ContainerFacts]:
        return [container for copy in self.copies for container in copy.containers]

    @cached_property
    def cuda(self) -> CudaNeed | None:
        """Where a tag differs between servers, the most that any of them needs."""
        return max((c.facts.cuda for c in self.copies if c.facts.cuda), key=lambda need: need.version, default=None)


def names_of(image: ImageFacts) -> tuple[str, ...]:
    return image.tags or image.digests[:1] or (image.id,)


def _copies(inventory: Inventory) -> dict[str, Copy]:
    # A container that has changed its GPUs runs on a saved copy of its files, which lies on top of its image.
    workspaces = {image.id for image in inventory.images if image.saved and not image.tags}
    users = defaultdict(list)
    for container in inventory.containers:
        users[canonical(container.image) if container.image_id in workspaces else container.image_id].append(container)
    return {
        name: Copy(image, (*users.get(image.id, ()), *(users.get(name, ()) if name != image.id else ())))
        for image in inventory.images
        if image.id not in workspaces
        for name in names_of(image)
        if not image.own or is_own_name(name)
    }


class Holdings:
    """Use it on the event loop, after `refresh`."""

    def __init__(self, hub: Hub) -> None:
        self._fleet = hub.fleet
        self._seen: dict[str, tuple[Inventory | None, dict[str, Copy]]] = {}
        self._summaries: dict[str, Summary] = {}
        self.by_name: dict[str, dict[str, Copy]] = {}  # and then by server id
        self.changed: set[str] = set()  # since the needs were last stored

    def refresh(self) -> "Holdings":
        inventories = {server.id: server.inventory for server in self._fleet.servers()}
        for server_id in inventories.keys() | self._seen.keys():
            inventory = inventories.get(server_id)
            seen, old = self._seen.get(server_id, (None, {}))
            if inventory is not seen:
                new = _copies(inventory) if inventory else {}
                self._seen[server_id] = inventory, new
                for name in old.keys() | new.keys():
                    if old.get(name) != new.get(name):
                        self._set(name, server_id, new.get(name))
                    else:  # or the last inventory would stay in memory beside this one
                        self.by_name[name][server_id] = new[name]
        return self

    def summary(self, name: str) -> Summary:
        if name not in self.by_name:
            return Summary([])
        if name not in self._summaries:
            self._summaries[name] = Summary(list(self.by_name[name].values()))
        return self._summaries[name]

    def _set(self, name: str, server_id: str, copy: Copy | None) -> None:
        copies = self.by_name.setdefault(name, {})
        old = copies.pop(server_id, None)
        if copy:
            copies[server_id] = copy
        elif not copies:
            del self.by_name[name]
        if not (old and copy and old.facts.id == copy.facts.id):
            self.changed.add(name)
        self._summaries.pop(name, None)


async def remember_needs(hub: Hub) -> None:
    holdings = hub.service(Holdings)

    async def store(names: set[str]) -> None:
        copies = {name: holdings.by_name[name] for name in names if name in holdings.by_name}
        held = {name: {id_: copy.facts.cuda for id_, copy in each.items()} for name, each in copies.items()}
        await hub.store.write(lambda db: remember_held(db, held))
        if any(any(claims.values()) for claims in held.values()):
            held_names = list(holdings.by_name)
            await hub.store.write(lambda db: forget_unheld(db, held_names))

    holdings.changed |= holdings.by_name.keys()  # this chore begins again after a failed write
    with hub.bus.watching(Topic("images")) as images:
        while True:
            if changed := holdings.refresh().changed:
                holdings.changed = set()
                await store(changed)
            await asyncio.sleep(_GATHER_S)
            await images.wait()
