"""Runs the hub until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)

import uvicorn
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.hub.address import Address, listen
from gpuyard.hub.api.connections import guests_of
from gpuyard.hub.api.server import GRACE_S, server_for, tls_of
from gpuyard.hub.api.sockets import LeanSocket
from gpuyard.hub.app import app_for
from gpuyard.hub.backups.aftermath import take_up_restore
from gpuyard.hub.chores import run_chores
from gpuyard.hub.errors import DatabaseAway, DiskFull, StoreTrouble
from gpuyard.hub.hubs.candidate import Candidate
from gpuyard.hub.hubs.duties import note_start
from gpuyard.hub.hubs.standby import standby_app
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.memory import prepare_for_a_large_fleet
from gpuyard.hub.options import Options
from gpuyard.hub.servers.rules import remember_last_heard
from gpuyard.hub.state import Hub, authority_of, held, opened
from gpuyard.hub.store import lock
from gpuyard.hub.store.engines import cause_of
from gpuyard.shared.guests import Guests
from gpuyard.shared.race import race
from gpuyard.shared.tuning import keep_heaps_small

RENEWAL_INTERVAL_S = 30 * 24 * 3600
ACCEPTS_AT_ONCE = 16

logger = logging.getLogger("gpuyard.hub")


async def serve(
    options: Options,
    alongside: Callable[[Hub], AbstractAsyncContextManager[object]],
    say: Callable[[str], None] = print,
) -> None:
    """`alongside` is entered whenever this hub becomes the active one, and left after it has stopped serving."""
    tls_of(options)  # a bad one is refused before anything is made
    keep_heaps_small()
    # The port comes first, so that a taken one leaves no data folder behind.
    with listen(options) as listener, held(address := Address(options, listener.getsockname()[1])) as (url, candidate):
        told = asyncio.Event()

        async def serve_a_term() -> None:
            with opened(address, url, candidate) as hub:
                _on_stop_signal(told, hub.stopping)
                prepare_for_a_large_fleet()
                async with _leaving_no_task() if candidate else nullcontext(), alongside(hub):
                    await run_server(hub, listener)

        while True:
            if candidate:
                _on_stop_signal(told)
                await race(told.wait(), _stand_by(address, listener, candidate, say))
                if told.is_set():
                    return
            try:
                await serve_a_term()
            except DatabaseAway as error:
                logger.warning("The hub lost its database as it began: %s.", cause_of(error))
            if told.is_set() or not candidate:
                return
            logger.warning("This hub is no longer the active one. %s", candidate.lock.why_over or "")
            await asyncio.to_thread(candidate.stand_again)
            gc.unfreeze()  # or each term would leave a fleet behind
            gc.collect()


def _on_stop_signal(*events: asyncio.Event) -> None:
    def stop() -> None:
        for event in events:
            event.set()

    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stop)


@asynccontextmanager
async def _leaving_no_task() -> AsyncIterator[None]:
    before = asyncio.all_tasks()
    try:
        yield
    finally:
        if left := asyncio.all_tasks() - before:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=GRACE_S)


async def _stand_by(
    address: Address, listener: socket.socket, candidate: Candidate, say: Callable[[str], None]
) -> None:
    """Until it holds the lock."""
    said = None
    async with AsyncExitStack() as stack:
        is_serving = False
        while True:
            try:
                if await asyncio.to_thread(candidate.try_turn):
                    return
                of = f" of {candidate.active.about.whereabouts}" if candidate.active else ""
                news = f"gpuyard waits at {address.for_others()} as the standby{of}. {candidate.about.problem or ''}"
            except (DatabaseAway, DBAPIError) as error:
                news = f"gpuyard waits for its database: {cause_of(error)}."
            if candidate.has_keys and not is_serving:  # without them, it would have no certificate
                authority, is_serving = authority_of(address), True
                tls = tls_of(address.options, authority)
                server = server_for(standby_app(authority), address.options, Guests(), tls, "none")
                stack.push_async_callback(_stop, server, asyncio.create_task(server.serve([listener.dup()])))
            if said != (said := news):
                say(news.strip())
            await asyncio.sleep(lock.BEAT_S)


async def _stop(server: uvicorn.Server, serving: asyncio.Task[None]) -> None:
    server.should_exit = True
    await serving


async def run_server(hub: Hub, listener: socket.socket) -> None:
    """Until `hub.stopping` is set, or its term is over."""
    authority, candidate = hub.authority, hub.candidate
    await take_up_restore(hub)
    tls = tls_of(hub.address.options, authority)
    server = server_for(app_for(hub), hub.address.options, hub.service(guests_of), tls, LeanSocket)

    async def stop_when_told() -> None:
        await hub.stopping.wait()
        if candidate:
            candidate.lock.stop_waiting()
        if not (candidate and candidate.lock.why_over):
            listener.close()  # or those who call now would wait for the end of the process
        server.should_exit = True

    async def stop_when_deposed() -> None:
        while candidate:
            if candidate.lock.why_over:
                hub.stopping.set()
            await asyncio.sleep(lock.BEAT_S / 2)

    async def renew_certificate() -> None:
        while authority and tls:
            await asyncio.sleep(RENEWAL_INTERVAL_S)
            authority.renew()
            tls.load_cert_chain(authority.certificate_file, authority.key_file)

    def note_the_start(db: Session) -> None:
        record_event(db, "hub.started", Target(), f"Version {__version__}.")
        note_start(db, hub)

    def note_the_stop(db: Session) -> None:
        remember_last_heard(db, hub.fleet)
        record_event(db, "hub.stopped", Target())

    with suppress(DiskFull):
        await hub.store.write(note_the_start)
    jobs = (stop_when_told(), stop_when_deposed(), renew_certificate(), run_chores(hub))
    background = [asyncio.create_task(job) for job in jobs]
    try:
        # libuv takes one connection from a socket in each round of the loop, and a busy hub's rounds are long.
        await server.serve([listener.dup() for _ in range(ACCEPTS_AT_ONCE)])
    finally:
        for task in background:
            task.cancel()
        await asyncio.gather(*background, return_exceptions=True)
        with suppress(StoreTrouble):
            await hub.store.write(note_the_stop)
