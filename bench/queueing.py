"""How quickly a real hub serves its queue, on simulated servers, and how it answers while it plans a long one.

Run `python bench/queueing.py`. CPU time stands beside each time, since a busy machine stretches only the latter.
"""

import argparse
import itertools
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.hub.puppet import Puppet
from tests.lab.database import KINDS, using
from tests.sim.yard import Yard

IMAGE = "busybox"
WAITING = 10_000
REPORT_EVERY_S = 3  # of a quiet server: often enough to stay online
TARGETS_S = {"start": 0.1, "through": 10}


def ok(response):
    return response.raise_for_status().json()


def client_of(yard):
    headers = {"Authorization": f"Bearer {yard.token}"}
    return yard.enter_context(httpx.Client(base_url=f"{yard.url}/api/v1", headers=headers, timeout=120))


def until(condition, pause_s):
    while not (value := condition()):
        time.sleep(pause_s)
    return value


def is_idle(api):
    return not ok(api.get("/tasks", params={"state": ["queued", "starting", "running"], "limit": 1}))["items"]


@contextmanager
def cpu_time(processes):
    """Gives a dict that holds each one's seconds afterwards."""
    spent = {}
    before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
    yield spent
    spent |= {name: sum(process.cpu_times()[:2]) - before[name] for name, process in processes.items()}


def each(spent, count):
    return ", ".join(f"{name} {1000 * seconds / count:.0f} ms" for name, seconds in spent.items())


def submit_to_running(api, count):
    """From before the request until a client sees it run, and until the server started it."""
    for _ in range(count):
        began = time.time()
        path = f"/tasks/{ok(api.post('/tasks', json={'image': IMAGE, 'command': ['sleep', '60']}))['id']}"
        task = until(lambda path=path: (task := ok(api.get(path)))["state"] == "running" and task, 0.005)
        yield time.time() - began, datetime.fromisoformat(task["started_at"]).timestamp() - began
        api.post(f"{path}/cancel")
        until(lambda path=path: ok(api.get(path))["ended_at"], 0.05)
        time.sleep(0.1)


def through(api, count):
    began = time.monotonic()
    for _ in range(count):
        ok(api.post("/tasks", json={"image": IMAGE, "command": ["sleep", "0"]}))
    until(lambda: is_idle(api), 0.25)
    took_s = time.monotonic() - began
    assert len(ok(api.get("/tasks", params={"state": "succeeded", "limit": 1000}))["items"]) == count
    return took_s


def answers_s(api, paths, seconds):
    times_s, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        for path in paths:
            began = time.monotonic()
            ok(api.get(path))
            times_s.append(time.monotonic() - began)
        time.sleep(0.02)
    middle, high = median(times_s), quantiles(times_s, n=20)[-1]
    return f"median {1000 * middle:.0f} ms, 95th percentile {1000 * high:.0f} ms, slowest {1000 * max(times_s):.0f} ms"


class QuietServer(Puppet):
    """It starts nothing and answers nothing. A thousand simulated agents would take more CPU than their hub."""

    def _listen(self, socket):
        pass


def add_quiet_servers(yard, api, count):
    token, servers, done = ok(api.post("/join-tokens", json={"uses": count}))["token"], [], threading.Event()

    def keep_reporting():
        for second in itertools.count():
            for server in servers[second % REPORT_EVERY_S :: REPORT_EVERY_S]:
                server.report()
            if done.wait(1):
                return

    threading.Thread(target=keep_reporting, daemon=True).start()
    yard.callback(done.set)
    for number in range(count):
        server = QuietServer(yard.url, f"quiet-{number}", gpus=8)
        server.join(token).raise_for_status()
        server.connect()
        servers.append(server)


def waiting_count(api):
    return ok(api.get("/queue?limit=0&server_limit=0"))["waiting_count"]


def while_planning(yard, api, hub, servers):
    """Each change of the grace period makes a whole pass."""
    for number, count in enumerate([servers, *[WAITING // 10] * 10]):
        with yard.member(f"member{number}") as member:
            gpus = 1 if number else 8  # the first sweep fills every server
            member.sweeps.submit(IMAGE, ["sleep", "3600"], grid={"n": range(count)}, gpus=gpus, time_limit_s=7200)
        if number == 0:
            until(lambda: waiting_count(api) == 0, 1)
    assert waiting_count(api) == WAITING
    paths, done, other = ["/me", "/servers?limit=10", "/log?limit=10"], threading.Event(), client_of(yard)
    time.sleep(3)
    print(f"the API, with {WAITING:,} waiting and no pass: {answers_s(api, paths, 3)}")

    def stir():
        while not done.wait(0.05):
            ok(other.patch("/settings/queue", json={"grace_s": 1 + time.time_ns() % 3000}))

    stirring = threading.Thread(target=stir)
    stirring.start()
    print(f"the API, with one pass after another: {answers_s(api, paths, 8)}")
    done.set()
    stirring.join()
    time.sleep(3)
    with cpu_time(hub) as spent:
        began = time.monotonic()
        assert api.post("/containers", json={"image": IMAGE}).status_code == 409
    print(f"a container's 409, which takes a whole pass: {time.monotonic() - began:.2f} s; CPU: {each(spent, 1)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--servers", type=int, default=1, help="while the long queue is planned; 0 leaves that out")
    parser.add_argument("--database", choices=KINDS, default="sqlite", help="CPU figures leave PostgreSQL's own out")
    options = parser.parse_args()
    with using(options.database), TemporaryDirectory() as folder, Yard(Path(folder)) as yard:
        sim, api = yard.simulate(1, "--idle"), client_of(yard)
        hub = {"hub": psutil.Process(yard.hub.pid)}
        processes = hub | {"simulator": psutil.Process(sim.pid)}
        list(submit_to_running(api, 2))  # the first pulls the image
        seen_s, started_s = map(median, zip(*submit_to_running(api, 20), strict=True))
        print(f"submit to running: median {1000 * started_s:.0f} ms, and {1000 * seen_s:.0f} ms until a client sees it")
        with cpu_time(processes) as spent:
            took_s = through(api, options.tasks)
        print(f"{options.tasks} tasks through 8 GPUs: {took_s:.1f} s; CPU for each: {each(spent, options.tasks)}")
        if options.servers > 1:
            add_quiet_servers(yard, api, options.servers - 1)
        if options.servers:
            while_planning(yard, api, hub, options.servers)
    missed = seen_s > TARGETS_S["start"] or took_s > TARGETS_S["through"] * options.tasks / 200
    print(f"targets of 100 ms and 10 s: {'missed' if missed else 'met'}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
