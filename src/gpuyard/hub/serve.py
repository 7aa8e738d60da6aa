"""Runs the hub until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session
from starlette.types import ASGIApp

from gpuyard import __version__
from gpuyard.hub.address import Address, listen
from gpuyard.hub.api.connections import Connection, guests_of
from gpuyard.hub.api.sockets import LeanSocket
from gpuyard.hub.api.wire import Porch
from gpuyard.hub.app import app_for
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.backups.aftermath import take_up_restore
from gpuyard.hub.chores import run_chores
from gpuyard.hub.errors import CannotStart, DatabaseAway, DiskFull, StoreTrouble
from gpuyard.hub.hubs.candidate import Candidate
from gpuyard.hub.hubs.duties import note_start
from gpuyard.hub.hubs.standby import standby_app
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.options import Options
from gpuyard.hub.servers.rules import remember_last_heard
from gpuyard.hub.state import Hub, authority_of, held, opened
from gpuyard.hub.store import lock
from gpuyard.hub.store.engines import cause_of
from gpuyard.protocol.link import MAX_MESSAGE_BYTES
from gpuyard.shared.guests import PATIENCE_S, Guests
from gpuyard.shared.race import race
from gpuyard.shared.tuning import allow_many_files, give_memory_back, keep_heaps_small

RENEWAL_INTERVAL_S = 30 * 24 * 3600
ACCEPTS_AT_ONCE = 16
SWEEP_EVERY_S = 90
TRIMS_IN_A_SWEEP = 9
GRACE_S = 3

logger = logging.getLogger("gpuyard.hub")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again at its end, before the store and the children are closed."""
        yield


async def serve(
    options: Options,
    alongside: Callable[[Hub], AbstractAsyncContextManager[object]],
    say: Callable[[str], None] = print,
) -> None:
    """`alongside` is entered whenever this hub becomes the active one, and left after it has stopped serving."""
    _tls(options.tls_cert, options.tls_key)  # a bad one is refused before anything is made
    keep_heaps_small()
    # The port comes first, so that a taken one leaves no data folder behind.
    with listen(options) as listener, held(address := Address(options, listener.getsockname()[1])) as (url, candidate):
        told = asyncio.Event()

        async def serve_a_term() -> None:
            with opened(address, url, candidate) as hub:
                _on_stop_signal(told, hub.stopping)
                _prepare_for_a_large_fleet()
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
                config = _config(standby_app(authority), address.options, Guests(), _tls_of(address, authority), "none")
                server = _Server(config)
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
    tls = _tls_of(hub.address, authority)
    server = _Server(_config(app_for(hub), hub.address.options, hub.service(guests_of), tls, LeanSocket))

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


def _config(app: ASGIApp, options: Options, guests: Guests, tls: ssl.SSLContext | None, ws: Any) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=cast(Any, partial(Porch, partial(Connection, guests), tls)),
        ws=ws,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        proxy_headers=bool(options.trusted_proxy),
        forwarded_allow_ips=list(options.trusted_proxy),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=PATIENCE_S,
        timeout_graceful_shutdown=GRACE_S,
        backlog=4096,
    )
    config.load()
    return config


def _tls_of(address: Address, authority: OwnAuthority | None) -> ssl.SSLContext | None:
    if authority:
        return _tls(authority.certificate_file, authority.key_file)
    return _tls(address.options.tls_cert, address.options.tls_key)


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise CannotStart(
            f"Cannot use {certificate}: --tls-cert and --tls-key must be a PEM certificate and its own key, "
            "with no passphrase."
        ) from error
    return context


def _prepare_for_a_large_fleet() -> None:
    allow_many_files()  # each agent holds a socket
    # Full collections, over everything that was imported, would make the slowest answers.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    # The writer lets go of the interpreter at each step of SQLite, and by default a busy loop then keeps it for 5 ms.
    sys.setswitchinterval(0.001)


async def sweep_memory() -> None:
    """A closed connection leaves cycles behind, and with those thresholds nothing else collects such old ones."""
    while True:
        for _ in range(TRIMS_IN_A_SWEEP):
            await asyncio.sleep(SWEEP_EVERY_S / TRIMS_IN_A_SWEEP)
            await asyncio.to_thread(give_memory_back)
        gc.collect()
