"""A hub that is deposed, and stays in its process as a standby."""

import asyncio
import gc
import threading
import weakref
from contextlib import asynccontextmanager

import httpx

from gpuyard.hub import serve
from gpuyard.hub.options import Options
from gpuyard.hub.store import lock
from gpuyard.shared.race import race
from tests.lab import free_port, wait_until
from tests.lab.database import new_postgres
from tests.lab.process import GATEWAY_PORTS
from tests.postgres.test_opening import ask


def test_it_keeps_neither_the_memory_nor_the_threads_of_its_term(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_S", 0.1)
    monkeypatch.setattr(lock, "PROOF_S", 600)  # so it leaves the lock to the other
    for tuning in ("keep_heaps_small", "prepare_for_a_large_fleet"):  # they would outlast the test
        monkeypatch.setattr(serve, tuning, lambda: None)
    monkeypatch.setattr(gc, "unfreeze", lambda: None)
    url, port, stores, said = new_postgres(), free_port(), [], []
    before = set(threading.enumerate())

    @asynccontextmanager
    async def alongside(hub):
        stores.append(weakref.ref(hub.store))
        yield

    def is_forgotten():
        gc.collect()
        return stores[0]() is None

    def depose():
        wait_until(lambda: stores)
        assert httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=30).is_success
        ask(url, "UPDATE hubs_term SET holder = 'other'")
        wait_until(lambda: said, "it to stand by")
        wait_until(is_forgotten, "its store to be freed")
        wait_until(lambda: all(each.name.startswith("asyncio") for each in set(threading.enumerate()) - before))

    options = Options(data=tmp_path / "hub", port=port, database=url, gateway_ports=GATEWAY_PORTS)
    asyncio.run(race(serve.serve(options, alongside, said.append), asyncio.to_thread(depose)))
    assert "as the standby" in said[0]
