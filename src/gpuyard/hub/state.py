"""The parts of a running hub, and how they are opened and closed."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from gpuyard.hub.address import Address
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.backups.upgrading import require_openable, upgrade
from gpuyard.hub.live.bus import Bus
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import WaitingList
from gpuyard.hub.log.refusals import Refusals
from gpuyard.hub.store.folder import database_url, held_database
from gpuyard.hub.store.store import Store
from gpuyard.hub.store.vault import Vault

Service = TypeVar("Service")


@dataclass(frozen=True, kw_only=True)
class Hub:
    address: Address
    store: Store
    vault: Vault
    fleet: Fleet
    queue: WaitingList
    bus: Bus
    refusals: Refusals
    authority: OwnAuthority | None
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    _services: dict[object, Any] = field(default_factory=dict)

    def service(self, kind: Callable[["Hub"], Service]) -> Service:
        """This hub's one instance of a feature's own state, made at its first use. Call it on the event loop."""
        if kind not in self._services:
            self._services[kind] = kind(self)
        return cast(Service, self._services[kind])


@contextmanager
def open_hub(address: Address) -> Iterator[Hub]:
    """Call it on the event loop that will serve."""
    options = address.options
    require_openable(options.data, database_url(options.data, options.database))  # before even a lock is written
    with held_database(options.data, options.database) as url, closing(Store(url)) as store:
        upgrade(options.data, store.engine)
        fleet, queue, bus = Fleet(store), WaitingList(store), Bus()
        store.observe(bus.publish)  # after their own observers, so that whoever wakes finds them up to date
        yield Hub(
            address=address,
            store=store,
            vault=Vault(options.data),
            fleet=fleet,
            queue=queue,
            bus=bus,
            refusals=Refusals(store),
            authority=OwnAuthority(options.data / "tls", address.host_names) if options.uses_own_ca else None,
        )
