"""Keeps the interpreter quick and small under a large fleet."""

import asyncio
import gc
import sys

from gpuyard.shared.tuning import allow_many_files, give_memory_back

SWEEP_EVERY_S = 90
TRIMS_IN_A_SWEEP = 9


def prepare_for_a_large_fleet() -> None:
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
