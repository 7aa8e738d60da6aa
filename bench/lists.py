"""100,000 finished tasks and a million log entries, against a tenth of them: two real hubs, asked in turn.

Run `python bench/lists.py [--tasks N] [--entries N] [--data DIR]`. With a folder, a later run uses the same rows again.
With `--database postgresql` the rows are moved there first. Times are CPU time, of the hub and of PostgreSQL's
processes for it, which a busy machine changes little.

An admin asks, then a member who owns a third, and then one who owns only the oldest few. A request costs the least of
five tries, and a row compares the sums. The rows are one task in five minutes, so the larger hub has a longer past and
is no busier. On a busy machine one request varies by half, so tests/hub/test_finished.py also counts SQLite's steps,
for all but the log and the start.

These still grow:
- A hub's first search of tasks reads every name, and keeps them, at about 30 bytes each.
- A search for a word in over 500 tasks' names, with a filter that none of those meets, reads all that the filter
  leaves.
- A search of the log that finds less than a page looks in one index for each 65,536 entries.
- An owner's logs and outputs are added up over those that are still kept, which is 90 days by default.
- Where an admin has set how long tasks or log entries are kept, the hub reads through them each hour, off the
  writer's thread.
"""

import argparse
import base64
import shutil
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psutil
from sqlalchemy import text

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import log
from gpuyard.hub.backups.moving import move_to_postgres
from tests.hub import finished
from tests.hub.harness import RunningHub, ok
from tests.hub.puppet import Puppet
from tests.lab import Process
from tests.lab.database import KINDS, new_postgres
from tests.lab.hub import PASSWORD, Hub
from tests.lab.postgres import shared

PAGE, RUNS, PEOPLE, SERVERS = 50, 5, 500, 8
AS_FAST = 1.25  # two runs of one hub differ by about that


def cpu_ms(pid):
    """psutil counts in hundredths of a second."""
    return 1000 * time.clock_gettime(~pid << 3 | 2)


def fill(folder, tasks, entries):
    with closing(RunningHub(folder)) as hub:
        ids = [ok(hub.user(name).get("/me"))["user"]["id"] for name in ("busy", "quiet")]
        server_ids = [hub.puppet(f"gpu-{number}").id for number in range(SERVERS)]
    finished.add_finished(folder / "gpuyard.db", tasks, server_ids, people=PEOPLE)
    log.fill(folder / "gpuyard.db", entries, *ids)


class Side:
    """One of the two hubs."""

    def __init__(self, stack, folder, tasks, entries, database):
        if not folder.exists():
            fill(folder, tasks, entries)
        self.url, self.backends = database == "postgresql" and new_postgres(empty=True), {}
        if self.url:
            folder = shutil.copytree(folder, Path(stack.enter_context(TemporaryDirectory()), "hub"))
            began_s = time.time()
            rows = move_to_postgres(folder, None, self.url).rows
            print(f"Moved {rows:,} rows in {time.time() - began_s:.0f} s.", flush=True)
        self.tasks, self.entries, self.stack = tasks, entries, stack
        self.spawn = lambda argv, **options: stack.enter_context(Process(argv, folder / "hub.log", **options))
        self.folder = folder

    def index_the_log(self):
        with closing(RunningHub(self.folder)) as hub:
            while hub.admin.get("/log", params={"action": "hub"}, timeout=600).status_code == 409:
                time.sleep(1)
        if self.url:
            shared().ask("VACUUM ANALYZE", self.url.rpartition("/")[2])  # as autovacuum has done on any older hub

    def spent_ms(self):
        """PostgreSQL names each of its processes after the database that it serves."""
        for child in psutil.Process(shared().process.pid).children() if self.url else ():
            with suppress(psutil.Error, OSError):
                if self.url.rpartition("/")[2] in " ".join(child.cmdline()).split():
                    self.backends[child.pid] = cpu_ms(child.pid)
        return cpu_ms(self.pid) + sum(self.backends.values())

    def start(self):
        self.hub = Hub(self.spawn, self.folder)
        self.pid, self.clients = self.hub.process.pid, {"admin": self.hub.api}
        self.start_ms = self.spent_ms()
        for name in ("busy", "quiet"):
            token = ok(self.hub.api.post("/tokens", json={"username": name, "password": PASSWORD}))["token"]
            client = httpx.Client(base_url=self.hub.api.base_url, headers={"Authorization": f"Bearer {token}"})
            self.clients[name] = self.stack.enter_context(client)

    def connect_a_server(self):
        puppet = self.stack.enter_context(closing(Puppet(self.hub.url, f"gpu-{time.time_ns()}")))
        puppet.join(self.hub.invite()["token"])
        puppet.connect()

    def memory_mib(self):
        return psutil.Process(self.pid).memory_info().rss / 2**20

    def timed_ms(self, action):
        began_ms = self.spent_ms()
        action()
        return self.spent_ms() - began_ms

    def page_ms(self, who, path, query):
        """With the number of items. `depth` is how far down the list the page begins."""
        asked = {"limit": PAGE} | {name: value for name, value in query.items() if name != "depth"}
        if "depth" in query:
            key = round((1 - query["depth"]) * (self.entries if path == "/log" else self.tasks))
            asked["cursor"] = base64.urlsafe_b64encode(str(key).encode()).decode()
        began_ms = self.spent_ms()
        answer = self.clients[who].get(path, params=asked)
        return self.spent_ms() - began_ms, len(page.get("items", ())) if isinstance(page := ok(answer), dict) else 0


def groups():
    lists, logs = finished.lists(), log.cases(0)
    deep = [
        query | {"depth": depth} for query in ({}, {"in_sweep": False}, {"search": "train"}) for depth in (0.5, 0.8)
    ]
    return lists | {
        "Tasks, deep pages": [("/tasks", query) for query in deep],
        "Log, by each filter and word": [
            ("/log", query) for name in ("one filter", "common, rare and absent words") for query in logs[name]
        ],
        "Log, deep pages": [("/log", query | {"depth": 0.8}) for query in logs["one filter"][:8]],
    }


def compare_pages(sides, asks):
    """Each ask's two times. One whose pages differ in length is left out: the longer would pay for its items."""
    for who in ("admin", "busy", "quiet"):
        for path, query in asks:
            small, large = zip(*([side.page_ms(who, path, query) for side in sides] for _ in range(RUNS)), strict=True)
            if small[0][1] == large[0][1]:
                yield min(small)[0], min(large)[0], f"{who} {path} {query}"


def show(what, small, large, unit="ms", more=""):
    print(f"{what:<46}{small:>9.1f}{large:>9.1f} {unit:<4}{large / small:>6.2f}  {more}", flush=True)
    return large / small


def chores_ms(side):
    ids = text("SELECT servers.id, users.id FROM servers, users WHERE username = 'busy' AND name = 'gpu-0'")
    clock = time.perf_counter if side.url else time.thread_time  # the least of several runs, so it holds no wait

    def timed_ms(chore):
        began_s = clock()
        hub.inside.store.read_here(chore)
        return 1000 * (clock() - began_s)

    with closing(RunningHub(side.folder)) as hub:
        server_id, owner_id = hub.inside.store.read_here(lambda db: db.execute(ids).one())
        chores = finished.chores(hub.inside, server_id, owner_id)
        return {name: min(timed_ms(chore) for _ in range(RUNS)) for name, chore in chores.items()}


def measure(data, tasks, entries, database):
    ratios = []
    with ExitStack() as stack:
        sizes = [(tasks // n, entries // n) for n in (10, 1)]
        sides = [Side(stack, data / "{}-{}".format(*size), *size, database) for size in sizes]
        for side in sides:
            side.index_the_log()
        for side in sides:
            side.start()
        print(f"{'':<46}{'a tenth':>9}{'all':>9}{'ratio':>11}")
        show("The hub's start", *(side.start_ms for side in sides))
        show("Its memory then", *(side.memory_mib() for side in sides), "MiB")
        show("The first search of tasks", *(side.page_ms("admin", "/tasks", {"search": "absent"})[0] for side in sides))
        for name, asks in groups().items():
            smalls, larges, asked = zip(*compare_pages(sides, asks), strict=True)
            worst, of = max((large / small, ask) for small, large, ask in zip(smalls, larges, asked, strict=True))
            more = f"{len(asked)} of {3 * len(asks)}; at worst {worst:.2f}, {of}"
            ratios.append(show(name, sum(smalls) / len(asked), sum(larges) / len(asked), more=more))
        for side in sides:
            side.connect_a_server()
        submits = [partial(finished.submit_and_cancel, side.clients["busy"]) for side in sides]
        show("The first submit and pass", *map(Side.timed_ms, sides, submits))
        turns = [[*map(Side.timed_ms, sides, submits)] for _ in range(4 * RUNS)]
        ratios.append(show("A submit, its pass over the queue, a cancel", *map(median, zip(*turns, strict=True))))
        show("Memory at the end", *(side.memory_mib() for side in sides), "MiB")
        for side in sides:
            side.hub.process.stop()
        small, large = map(chores_ms, sides)
    for name in small:
        show(f"Chore: {name}", small[name], large[name])
    return max(ratios) <= AS_FAST


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--database", choices=KINDS, default="sqlite")
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        met = measure(arguments.data or Path(work), arguments.tasks, arguments.entries, arguments.database)
    sys.exit(0 if met else 1)
