"""The parts of a running hub, and how they are opened and closed."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec.structs import replace
from sqlalchemy import URL

from gpuyard.hub.address import Address
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.backups.upgrading import remember_database, require_openable, upgrade
from gpuyard.hub.hubs.candidate import Candidate, about
from gpuyard.hub.live.bus import Bus
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import WaitingList
from gpuyard.hub.log.refusals import Refusals
from gpuyard.hub.store.engines import is_postgres, shown
from gpuyard.hub.store.folder import HubRunning, database_url, held_database, held_folder
from gpuyard.hub.store.leading import LeadingStore
from gpuyard.hub.store.places import own_files
from gpuyard.hub.store.roll import About
from gpuyard.hub.store.store import Store
from gpuyard.hub.store.vault import Vault

Service = TypeVar("Service")

logger = logging.getLogger("gpuyard.hub")


@dataclass(frozen=True, kw_only=True)
class Hub:
    address: Address
    about: About
    candidate: Candidate | None  # on PostgreSQL
    files: Path  # the folder of the users' files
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


class AnotherLeads(HubRunning):
    """And this hub has all that a standby needs."""


@contextmanager
def open_hub(address: Address) -> Iterator[Hub]:
    """Call it on the event loop that will serve."""
    with held(address) as (url, candidate):
        if candidate and not candidate.take_turn():
            raise AnotherLeads(f"Another hub is running on {shown(url)}.")
        with opened(address, url, candidate) as hub:
            yield hub


@contextmanager
def held(address: Address) -> Iterator[tuple[URL, Candidate | None]]:
    """The data folder, with SQLite's file. The lock of PostgreSQL is the candidate's to wait for."""
    options = address.options
    url = database_url(options.data, options.database)
    require_openable(options.data, url)  # before even a lock is written
    if is_postgres(url):
        with held_folder(options.data), (candidate := Candidate(address, url)).standing():
            remember_database(options.data, url)  # also a standby's folder, whose service is given no URL
            yield url, candidate
    else:
        with held_database(options.data, options.database):
            yield url, None


@contextmanager
def opened(address: Address, url: URL, candidate: Candidate | None) -> Iterator[Hub]:
    options = address.options
    with closing(LeadingStore(candidate.lock) if candidate else Store(url)) as store:
        upgrade(options.data, store.engine)
        vault, authority = Vault(options.data), authority_of(address)
        files = candidate.take_office(store.engine) if candidate else own_files(options.data, options.files)
        if files.problem:
            logger.warning("This hub serves, but lacks files. %s", files.problem)
        fleet, queue, bus = Fleet(store), WaitingList(store), Bus()
        store.observe(bus.publish)  # after their own observers, so that whoever wakes finds them up to date
        yield Hub(
            address=address,
            about=replace(candidate.about if candidate else about(address), problem=files.problem, public_key=None),
            candidate=candidate,
            files=files.folder.absolute(),
            store=store,
            vault=vault,
            fleet=fleet,
            queue=queue,
            bus=bus,
            refusals=Refusals(store),
            authority=authority,
        )


def authority_of(address: Address) -> OwnAuthority | None:
    options = address.options
    return OwnAuthority(options.data / "tls", address.host_names) if options.uses_own_ca else None
