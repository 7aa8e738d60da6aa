"""A million log entries: the time of a filtered page from a real hub.

Run `python bench/log.py [--entries N] [--data DIR]`. With a folder, a later run uses the same entries again.

The entries are made up, a year of them. A page has 100, and a query's time is the median of three, over loopback.
"""

import argparse
import base64
import random
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.hub.harness import ok
from tests.lab import Process
from tests.lab.hub import PASSWORD, Hub

TARGET_MS, RUNS, SERVERS, PEOPLE = 200, 3, 1000, 500
START, YEAR_S = datetime(2026, 1, 1, tzinfo=UTC), 365 * 86_400
# Of twenty entries in a row: the action, whether a user took it, the outcome, and the detail as SQL.
PATTERN = [
    *[
        ("task.submit", True, "ok", "'Image pytorch/pytorch:2.' || (n % 9) || '; GPUs: ' || (1 + n % 4) || '.'"),
        ("task.starting", False, "ok", "NULL"),
        ("task.succeeded", False, "ok", "NULL"),
    ]
    * 4,
    ("task.submit", True, "ok", "'Image nvcr.io/nvidia/tensorflow:25.01; GPUs: 8.'"),
    ("task.starting", False, "ok", "NULL"),
    ("task.failed", False, "failed", "'It ran out of memory at ' || (n % 64000) || ' MiB, and exited with code 137.'"),
    ("container.create", True, "refused", "'No server has 8 free GPUs now; ask for fewer, or wait.'"),
    ("container.create", True, "ok", "'Image jupyter/scipy-notebook; GPUs: 1.'"),
    ("container.running", False, "ok", "NULL"),
    ("server.offline", False, "ok", "'Its agent has been silent for 20 s.'"),
    ("token.create", True, "ok", "CASE WHEN n < 20 THEN 'Zanzibar.' END"),
]


def fill(database, entries, busy_id, quiet_id):
    """Three in a row share their target. One member owns a third of them, and another only the oldest few."""

    def by_place(column):
        return (
            f"CASE n % {len(PATTERN)} {' '.join(f'WHEN {n} THEN {column(*row)}' for n, row in enumerate(PATTERN))} END"
        )

    owner = f"CASE WHEN n < 30 THEN '{quiet_id}' WHEN k % 3 = 0 THEN '{busy_id}' ELSE printf('%016x', k % {PEOPLE}) END"
    by_user = by_place(lambda _action, user, *_: int(user))
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute(f"""
            INSERT INTO log (at, actor, actor_id, address, action, target, target_kind, target_id, owner_id, server_id,
                             outcome, detail)
            WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted LIMIT {entries}),
            keyed AS (SELECT n, n / 3 * 2654435761 % 4294967291 AS k FROM counted),
            known AS (SELECT *, {owner} AS owner, {by_user} AS by_user,
                      {by_place(lambda action, *_: repr(action))} AS action FROM keyed)
            SELECT strftime('%Y-%m-%d %H:%M:%f000', {START.timestamp()} + n * {YEAR_S / entries}, 'unixepoch'),
                iif(by_user, 'student-' || (k % {PEOPLE}), '(gpuyard)'), iif(by_user, owner, NULL),
                iif(by_user, '192.0.2.' || (k % 250), NULL), action, 'train-' || (k % 100000),
                substr(action, 1, instr(action, '.') - 1), printf('%08x%08x', k, n / 3), owner,
                iif(by_user, NULL, 'server-' || (k % {SERVERS})),
                {by_place(lambda _action, _user, outcome, _: repr(outcome))}, {by_place(lambda *row: row[3])}
            FROM known
        """)


def cases(entries):
    """Groups of queries. In the fourth, each value is common, and no entry has them all."""

    def day(number):
        return (START + timedelta(number)).isoformat()

    single = [
        {"since": day(100), "until": day(101)},
        {"user": "busy"},
        {"server_id": "server-7"},
        {"action": "task"},
        {"source": "system"},
        {"outcome": "failed"},
        {"search": "memory"},
    ]
    others = [{"until": day(1)}, {"since": day(400)}, {"user": "quiet"}, {"server_id": "none"}, {"action": "none"}]
    together = [
        {name: value for one in chosen for name, value in one.items()}
        for size in range(2, len(single) + 1)
        for chosen in combinations(single, size)
    ]
    words = [
        "zanzibar",
        "absent",
        "train-4711",
        "train",
        "t",
        "192.0.2.1",
        "out of memory",
        "task absent",
        "pytorch:2.3",
    ]
    apart = [
        {"action": "task.submit", "source": "system"},
        {"action": "task.starting", "outcome": "failed", "user": "busy"},
        {"search": "pytorch starting"},
        {"search": "task.submit task.starting"},
        {"search": "train task student image gpus gpuyard"},
        {"search": "train task 192", "source": "system", "outcome": "ok", "action": "task", "user": "busy"},
    ]
    cursors = [{"cursor": base64.urlsafe_b64encode(str(id).encode()).decode()} for id in (entries // 2, 500)]
    return {
        "one filter": [{}, *single, *others, {"about": "0000000000000000"}],
        "every combination of the seven": together,
        "common, rare and absent words": [{"search": word} for word in words],
        "common values that never meet": apart,
        "deep cursors": [one | cursor for one in [{}, *single, *apart] for cursor in cursors],
    }


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def page_ms(client, query, process):
    """By the clock, and in the hub's CPU time, which says more on a busy machine."""
    times_ms, began_s = [], cpu_s(process)
    for _ in range(RUNS):
        began = time.perf_counter()
        ok(client.get("/log", params=query))
        times_ms.append(1000 * (time.perf_counter() - began))
    return median(times_ms), 1000 * (cpu_s(process) - began_s) / RUNS


def measure(folder, entries):
    with ExitStack() as stack:
        hub = Hub(lambda argv, **options: stack.enter_context(Process(argv, folder / "hub.log", **options)), folder)
        process = psutil.Process(hub.process.pid)
        if len(ok(hub.api.get("/users"))["items"]) == 1:
            users = [
                hub.api.post("/users", json={"username": name, "password": PASSWORD}) for name in ("busy", "quiet")
            ]
            fill(folder / "gpuyard.db", entries, *(ok(user)["id"] for user in users))
        began_s = cpu_s(process)
        while hub.api.get("/log", params={"action": "hub"}, timeout=600).status_code == 409:
            time.sleep(1)
        print(f"indexing: {cpu_s(process) - began_s:.0f} s of CPU", flush=True)
        print(*(f"{file.name}: {file.stat().st_size / 1e6:.0f} MB" for file in sorted(folder.glob("*.db"))), sep="; ")
        assert len(ok(hub.api.get("/log?search=zanzibar"))["items"]) == 1, "the oldest entries are not found"

        groups, slowest_ms = [(hub.api, name, queries) for name, queries in cases(entries).items()], 0
        for name in ("busy", "quiet"):
            token = ok(hub.api.post("/tokens", json={"username": name, "password": PASSWORD}))["token"]
            member = httpx.Client(base_url=hub.api.base_url, headers={"Authorization": f"Bearer {token}"}, timeout=60)
            every = [query for _, _, queries in groups[:5] for query in queries]
            groups.append((stack.enter_context(member), f"a {name} member", random.Random(1).sample(every, 30)))
        for client, name, queries in groups:
            times_ms, cpus_ms = zip(*(page_ms(client, query, process) for query in queries), strict=True)
            slowest_ms, worst = max(slowest_ms, *times_ms), queries[times_ms.index(max(times_ms))]
            print(f"{name} ({len(queries)}): median {median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms, {worst}")
            print(f"  in CPU time: median {median(cpus_ms):.0f} ms, slowest {max(cpus_ms):.0f} ms")

        began, before_mib = time.perf_counter(), process.memory_info().rss / 2**20
        with hub.api.stream("GET", "/log/export", params={"outcome": "failed"}) as export:
            lines = sum(1 for _ in export.iter_lines())
        grown_mib = process.memory_info().rss / 2**20 - before_mib
        print(f"export of {lines - 1:,}: {time.perf_counter() - began:.1f} s; the hub grew by {grown_mib:.0f} MiB")
    print(f"slowest page {slowest_ms:.0f} ms (target under {TARGET_MS})")
    return slowest_ms < TARGET_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        data = arguments.data or Path(work)
        data.mkdir(exist_ok=True)
        sys.exit(0 if measure(data, arguments.entries) else 1)
