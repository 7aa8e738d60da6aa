"""The parts of a running hub, and how they are opened and closed."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from sqlalchemy.exc import DatabaseError

from gpuyard.hub.address import Address
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.live.bus import Bus
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import WaitingList
from gpuyard.hub.log.refusals import Refusals
from gpuyard.hub.store.folder import held_database
from gpuyard.hub.store.migrate import migrate
from gpuyard.hub.store.store import Store, is_disk_full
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
    with held_database(options.data, options.database) as url, closing(Store(url)) as store:
        try:
            migrate(store.engine)
        except DatabaseError as error:
            cause = "its disk is full; make room" if is_disk_full(error) else error.orig
            raise CannotStart(f"Cannot open the database {store.engine.url.database}: {cause}.") from error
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
