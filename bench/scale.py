"""What a large fleet costs a real hub, and how soon it is back after a restart.

Run `python bench/scale.py`, or one load alone: `python bench/scale.py --servers 1000 --browsers 20 --restart`.

The load generator, bench/crowd.py, shares the machine's cores. Its servers all hold the same 20 images, whose names
the hub then keeps once. Its browsers make the requests of five of the pages.

A server's memory in the hub is a quarter TLS and a quarter what it reported. The rest is its tasks, its charts and
the heap's gaps. Placing slows with the fleet since each pass goes through all of it; a sweep's tasks share passes.
"""

import argparse
import ssl
import sys
import time
from collections import Counter
from multiprocessing import get_context
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.crowd import Crowd, ok
from tests.lab.database import KINDS, using

SETTLE_S = 10
TARGETS = {1000: (30, 300), 3000: (70, 600)}  # by the number of servers: percent of one core, and MiB
LIST_TARGET_MS, RESTART_TARGET_S = 50, 15


def cpu_s(crowd):
    return sum(sum(process.cpu_times()[:2]) for process in crowd.processes())


def memory_mib(processes):
    """Resident, with a library that several map counted once."""
    own_bytes, file_bytes = 0, Counter()
    for process in processes:
        for mapped in process.memory_maps():
            own_bytes += mapped.anonymous
            file_bytes[mapped.path] = max(file_bytes[mapped.path], mapped.rss - mapped.anonymous)
    return (own_bytes + file_bytes.total()) / 2**20


def last_offline(crowd):
    return ok(crowd.api.get("/log", params={"action": "server.offline", "limit": 1}))["items"]


def row(what, figure, unit="", target=None):
    """True where a target is missed."""
    missed = target is not None and figure > target
    verdict = "" if target is None else f"  (target {target}{unit}: {'MISSED' if missed else 'met'})"
    print(f"  {what:<52}{figure:>8.{0 if isinstance(figure, int) else 1}f}{unit}{verdict}", flush=True)
    return missed


def steady(crowd, seconds):
    most_percent, most_mib = TARGETS.get(len(crowd.servers), (None, None))
    began_s, before_s, sent, sizes = time.monotonic(), cpu_s(crowd), sum(each.sent for each in crowd.servers), []
    while (took_s := time.monotonic() - began_s) < seconds:
        sizes.append((memory_mib(crowd.processes()[:1]), memory_mib(crowd.processes())))
        time.sleep(5)
    percent = 100 * (cpu_s(crowd) - before_s) / took_s
    reports_per_s = (sum(each.sent for each in crowd.servers) - sent) / took_s
    row("reports a second", round(reports_per_s))
    assert reports_per_s > 0.97 * len(crowd.servers), "The crowd fell behind, so this was a lighter load."
    yield row("CPU, of one core", percent, "%", most_percent)
    alone_mib, together_mib = (round(max(each)) for each in zip(*sizes, strict=True))
    yield row("the hub's memory, at its highest", alone_mib, " MiB", most_mib)
    row("the same, with its gateway", together_mib, " MiB")


def time_gets(url, token, ca_file, count):
    """Each comes after the reports have changed some of its rows."""
    times_ms, tls = [], ssl.create_default_context(cafile=ca_file)
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, verify=tls, timeout=60) as api:
        for _ in range(count):
            began_s = time.perf_counter()
            api.get(url).raise_for_status()
            times_ms.append(1000 * (time.perf_counter() - began_s))
            time.sleep(0.1)
    return times_ms


def times_of(crowd, path, count):
    with get_context("spawn").Pool(1) as apart:  # here it would wait for the crowd's thread too
        return apart.apply(time_gets, [crowd.url + path, crowd.token, crowd.authority.ca_file, count])


def listing(crowd, count):
    times_ms = times_of(crowd, "/api/v1/servers?limit=100", count)
    target_ms = LIST_TARGET_MS if len(crowd.servers) == 1000 else None
    row("a list of 100 servers, median", median(times_ms), " ms")
    yield row("the same, 99th percentile", quantiles(times_ms, n=100, method="inclusive")[-1], " ms", target_ms)


def scrape(crowd):
    row("a scrape of /metrics, median of 5", median(times_of(crowd, "/metrics", 5)) / 1000, " s")
    row("the hub's memory after it", round(memory_mib(crowd.processes()[:1])), " MiB")


def restart(crowd):
    """From the signal, so the old hub's end and the new one's start are both counted."""
    began_s = time.monotonic()
    crowd.hub.stop()
    stopped_s = time.monotonic()
    crowd.start_hub()
    crowd.hub.wait_for("gpuyard is running", timeout_s=120)
    listening_s = time.monotonic()
    crowd.until(lambda: crowd.online_count() == len(crowd.servers), pause_s=0.25)
    target_s = RESTART_TARGET_S if len(crowd.servers) == 1000 else None
    yield row("a restart, until all are back", time.monotonic() - began_s, " s", target_s)
    row("of which the old hub's end", stopped_s - began_s, " s")
    row("and the new one's start", listening_s - stopped_s, " s")
    row("the new hub's CPU time by then", cpu_s(crowd), " s")


def measure(folder, servers, browsers, restarts, options):
    print(f"{servers:,} servers, {browsers} browsers", flush=True)
    with Crowd(folder) as crowd:
        began_s, before_s, offline = time.monotonic(), cpu_s(crowd), last_offline(crowd)
        crowd.add_servers(servers)
        row("joining, all at once", time.monotonic() - began_s, " s")
        row("the hub's CPU time for that", cpu_s(crowd) - before_s, " s")
        crowd.add_work()
        crowd.start_gateway()
        crowd.add_browsers(browsers)
        time.sleep(SETTLE_S)
        yield from steady(crowd, options.seconds)
        if options.lists:
            yield from listing(crowd, options.lists)
            scrape(crowd)
        lost = sum(server.lost_links for server in crowd.servers) or int(last_offline(crowd) != offline)
        yield row("servers wrongly Offline, since the first joined", lost, "", 0)
        crowd.require_served_browsers()
        if restarts:
            yield from restart(crowd)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, help="this load alone")
    parser.add_argument("--browsers", type=int, default=0)
    parser.add_argument("--restart", action="store_true")
    parser.add_argument("--seconds", type=int, default=300, help="of measuring; the live charts fill in 300")
    parser.add_argument("--lists", type=int, default=500, help="how many lists are timed")
    parser.add_argument("--folder", type=Path, help="keeps the hub's data, which spares the next run its setting up")
    parser.add_argument("--database", choices=KINDS, default="sqlite", help="CPU figures leave PostgreSQL's own out")
    options = parser.parse_args()
    if options.folder and options.database != "sqlite":
        parser.error("--folder cannot keep a PostgreSQL database")
    asked = [(options.servers, options.browsers, options.restart)]
    missed = []
    for load in asked if options.servers else [(1000, 20, True), (3000, 0, False)]:
        with using(options.database), TemporaryDirectory() as folder:
            missed += measure((options.folder or Path(folder)) / str(load[0]), *load, options)
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
