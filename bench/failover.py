"""How long a site is without a hub when the active one dies, or when its PostgreSQL restarts.

Run `python bench/failover.py`. Two hubs, a PostgreSQL server and the simulator are processes on this machine. It exits
with 1 if a takeover took longer than the target.

Most of a takeover's time is the lock's timeouts. The database's rows include its own stop and start, with fsync off;
the hub keeps its term there, and no server goes offline.
"""

import argparse
import itertools
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.failover.pair import PairedHub
from tests.failover.wire import Wire
from tests.hub.harness import ok
from tests.lab import GPUYARD, Process, wait_until
from tests.lab.postgres import Postgres

TARGET_S = 15


class Site:
    def __init__(self, stack, servers):
        folder, numbers = Path(stack.enter_context(TemporaryDirectory())), itertools.count()

        def spawn(argv, **options):
            return stack.enter_context(Process(argv, folder / f"{next(numbers)}.log", **options))

        self.postgres, self.servers, self._writes = Postgres(stack), servers, itertools.count()
        database = self.postgres.database()
        one, two = Wire(stack, database), Wire(stack, database)
        self.active = PairedHub(spawn, folder / "one", one.url).sign_in()
        self.standby = PairedHub(spawn, folder / "two", two.url).beside(self.active)
        self.wires = {self.active: one, self.standby: two}
        token = ok(self.active.admin.post("/join-tokens", json={"uses": servers}))["token"]
        hubs = f"{self.active.url},{self.standby.url}"
        spawn([*GPUYARD, "sim", "--hub", hubs, "--token", token, "--servers", servers, "--idle"])
        self.active.await_online(servers)

    def fail_over(self, harm, mend):
        old, new = self.active, self.standby
        wait_until(lambda: old.roles()[new.url] == "standby")
        time.sleep(5)  # so that the agents' pauses between tries begin as short as after a long calm
        began_s = time.monotonic()
        harm(old)
        times_s = self._times_s(new, began_s)
        mend(old)
        self.active, self.standby = new, old.once("standby")
        return times_s

    def restart_database(self, stop):
        term, began_s = ok(self.active.admin.get("/hubs"))["term"], time.monotonic()
        stop()
        self.postgres.start()
        times_s = self._times_s(self.active, began_s)
        assert ok(self.active.admin.get("/hubs"))["term"] == term, "the hub did not keep its term"
        return times_s

    def _times_s(self, hub, began_s):
        wait_until(lambda: hub.admin.post("/projects", json={"name": f"p{next(self._writes)}"}).is_success, None, 60)
        writes_s = time.monotonic() - began_s
        hub.await_online(self.servers)
        return writes_s, time.monotonic() - began_s

    def silence(self, hub, is_silent):
        self.wires[hub].is_silent = is_silent
        if not is_silent:
            self.wires[hub].cut()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=20)
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def signalled(number):
        return lambda hub: hub.process.signal(number)

    def start_again(hub):
        hub.process.wait()
        hub.process.kill()  # its gateway
        hub.start()

    slowest_s = 0
    with ExitStack() as stack:
        site = Site(stack, options.servers)
        faults = {
            "The hub is stopped": lambda: site.fail_over(signalled(signal.SIGTERM), start_again),
            "`kill -9`": lambda: site.fail_over(signalled(signal.SIGKILL), start_again),
            "It is frozen with SIGSTOP": lambda: site.fail_over(signalled(signal.SIGSTOP), signalled(signal.SIGCONT)),
            "Its way to the database goes silent": lambda: site.fail_over(
                lambda hub: site.silence(hub, True), lambda hub: site.silence(hub, False)
            ),
            "PostgreSQL restarts": lambda: site.restart_database(site.postgres.stop),
            "PostgreSQL is killed, and started": lambda: site.restart_database(site.postgres.kill),
        }
        print("| Fault | To the first write | To every server online |\n|---|---|---|")
        for name, fault in faults.items():
            writes_s, online_s = map(max, zip(*(fault() for _ in range(options.runs)), strict=True))
            print(f"| {name} | {writes_s:.1f} s | {online_s:.1f} s |", flush=True)
            slowest_s = max(slowest_s, writes_s)
    sys.exit(slowest_s > TARGET_S)


if __name__ == "__main__":
    main()
