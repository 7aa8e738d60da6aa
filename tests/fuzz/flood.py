"""What an agent that sends as fast as it can costs a hub in a process of its own."""

import itertools
import re
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import psutil
from websockets.exceptions import ConnectionClosed

from tests.fuzz.faulty import FaultyAgent
from tests.lab import Process, wait_until
from tests.lab.hub import Hub


def _report(number, processes=()):
    gpus = [{"index": n, "uuid": f"GPU-{n}", "sampled_at": None, "processes": processes} for n in range(64)]
    return {"type": "report", "at": datetime.now(UTC).isoformat(), "load": {"cpu_percent": number}, "gpus": gpus}


def _statuses(number):
    status = {"generation": 1, "attempt_id": "a", "phase": "running", "has_log": True}
    return {"type": "statuses", "workloads": [status | {"workload_id": f"{number}-{n}"} for n in range(10_000)]}


def _inventory(number):
    images = [{"id": f"{number}-{n}", "tags": [f"i{number}:{n}"], "cuda": {"version": [12, 0]}} for n in range(10_000)]
    containers = [{"id": each["id"], "name": "c", "image": "i", "image_id": "0", "running": True} for each in images]
    awaited = [each["id"] for each in images]
    docker = {"version": "28", "api_version": "1.48"}
    return {
        "type": "inventory",
        "docker": docker,
        "images": images,
        "containers": containers,
        "awaited_builds": awaited,
    }


FLOODS = {
    "small reports": _report,
    "the largest reports": lambda number: _report(number, [{"pid": n, "command": "x" * 950} for n in range(128)]),
    "ever-new workloads": _statuses,
    "ever-new images": _inventory,
}


class Cost(NamedTuple):
    sent: int
    added_mib: float
    cpu_percent: float
    slowest_s: float
    faults: list


def flood(folder, name, seconds):
    with ExitStack() as stack:
        folder.mkdir()
        hub = Hub(lambda argv, env: stack.enter_context(Process(argv, folder / "log", env)), folder / "hub")
        agent = stack.enter_context(closing(FaultyAgent(hub.url, "faulty")))
        agent.join(hub.invite()["token"]).raise_for_status()
        agent.connect()
        wait_until(lambda: hub.servers()[0]["status"] == "online")

        def mib(field):
            return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{hub.process.pid}/status").read_text())[1]) / 1024

        def send():
            with suppress(ConnectionClosed):
                while time.monotonic() < until_s:
                    agent.say(FLOODS[name](next(numbers)))

        process, before_mib, numbers = psutil.Process(hub.process.pid), mib("VmRSS"), itertools.count()
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        process.cpu_percent()
        until_s, slowest_s = time.monotonic() + seconds, 0
        threading.Thread(target=send, daemon=True).start()
        while time.monotonic() < until_s:
            slowest_s = max(slowest_s, hub.api.get("/servers").raise_for_status().elapsed.total_seconds())
            time.sleep(0.2)
        faults = [f"{name}: {output[-2000:]}"] if "Traceback" in (output := hub.process.output()) else []
        return Cost(next(numbers), mib("VmHWM") - before_mib, process.cpu_percent(), slowest_s, faults)
