"""Runs the hub until it is told to stop."""

import asyncio
import gc
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.hub.address import Address, listen
from gpuyard.hub.api.connections import Connection, guests_of
from gpuyard.hub.api.sockets import LeanSocket
from gpuyard.hub.api.wire import Porch
from gpuyard.hub.app import app_for
from gpuyard.hub.backups.aftermath import take_up_restore
from gpuyard.hub.chores import run_chores
from gpuyard.hub.errors import CannotStart, DiskFull
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.options import Options
from gpuyard.hub.servers.rules import remember_last_heard
from gpuyard.hub.state import Hub, open_hub
from gpuyard.protocol.link import MAX_MESSAGE_BYTES
from gpuyard.shared.guests import PATIENCE_S
from gpuyard.shared.tuning import allow_many_files, give_memory_back, keep_heaps_small

RENEWAL_INTERVAL_S = 30 * 24 * 3600
ACCEPTS_AT_ONCE = 16
SWEEP_EVERY_S = 90
TRIMS_IN_A_SWEEP = 9


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again at its end, before the store and the children are closed."""
        yield


async def serve(options: Options, alongside: Callable[[Hub], AbstractAsyncContextManager[object]]) -> None:
    """`alongside` is entered once the port takes connections, and left after the hub has stopped serving."""
    _tls(options.tls_cert, options.tls_key)  # a bad one is refused before anything is made
    keep_heaps_small()
    # The port comes first, so that a taken one leaves no data folder behind.
    with listen(options) as listener, open_hub(Address(options, listener.getsockname()[1])) as hub:
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop_signal, hub.stopping.set)
        _prepare_for_a_large_fleet()
        async with alongside(hub):
            await run_server(hub, listener)


async def run_server(hub: Hub, listener: socket.socket) -> None:
    """Until `hub.stopping` is set."""
    options, authority = hub.address.options, hub.authority
    await take_up_restore(hub)
    tls = _tls(authority.certificate_file, authority.key_file) if authority else _tls(options.tls_cert, options.tls_key)
    config = uvicorn.Config(
        app_for(hub),
        http=cast(Any, partial(Porch, partial(Connection, hub.service(guests_of)), tls)),
        ws=LeanSocket,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        proxy_headers=bool(options.trusted_proxy),
        forwarded_allow_ips=list(options.trusted_proxy),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=PATIENCE_S,
        timeout_graceful_shutdown=3,
        backlog=4096,
    )
    config.load()
    server = _Server(config)

    async def stop_when_told() -> None:
        await hub.stopping.wait()
        server.should_exit = True

    async def renew_certificate() -> None:
        while authority and tls:
            await asyncio.sleep(RENEWAL_INTERVAL_S)
            authority.renew()
            tls.load_cert_chain(authority.certificate_file, authority.key_file)

    def note_the_stop(db: Session) -> None:
        remember_last_heard(db, hub.fleet)
        record_event(db, "hub.stopped", Target())

    with suppress(DiskFull):
        await hub.store.write(lambda db: record_event(db, "hub.started", Target(), f"Version {__version__}."))
    background = [asyncio.create_task(job) for job in (stop_when_told(), renew_certificate(), run_chores(hub))]
    try:
        # libuv takes one connection from a socket in each round of the loop, and a busy hub's rounds are long.
        await server.serve([listener, *(listener.dup() for _ in range(ACCEPTS_AT_ONCE - 1))])
    finally:
        for task in background:
            task.cancel()
        await asyncio.gather(*background, return_exceptions=True)
        with suppress(DiskFull):
            await hub.store.write(note_the_stop)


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
