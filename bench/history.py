"""A year of history for 100 servers of 8 GPUs: the file's size, and the time of each chart from a real hub.

Run `python bench/history.py`. It also gives what recording costs at 1,000 servers.

Random figures go through the product's own sampling and roll-ups until each tier is full. No agent is connected, so
the 5-minute charts are empty. The cost of recording is the recorder's alone, and its memory is tracemalloc's peak.
"""

import random
import sys
import time
import tracemalloc
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.history.archive import DAY_S, TIERS, Archive
from gpuyard.hub.history.charts import LENGTHS_S
from gpuyard.hub.history.recorder import RECENT_S, STEP_S, Recorder
from gpuyard.hub.history.rollups import roll_up
from gpuyard.hub.history.samples import moment_of
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import Process, wait_until
from tests.lab.hub import Hub

SERVERS, LARGE_FLEET, GPUS, RUNS = 100, 1000, 8, 15
YEAR_S = 366 * DAY_S
TARGET_BYTES, TARGET_MS = 10**9, 200


def reading(index, uuid):
    return GpuReading(
        index=index,
        uuid=uuid,
        sampled_at=datetime.now(UTC),
        gpu_percent=random.randrange(101),
        memory_total_mib=40960,
        memory_used_mib=random.randrange(40960),
        temperature_c=random.randrange(30, 85),
        power_w=random.uniform(50, 400),
    )


def fill(archive, uuids):
    """Each tier gets a year, or a tenth more than it keeps, so that it is full and has been trimmed."""
    fleets = [{id: [reading(*gpu) for gpu in enumerate(own)] for id, own in uuids.items()} for _ in range(16)]
    rollups, now_s = [roll_up([moment_of(fleet)]) for fleet in fleets], int(time.time())
    for tier in TIERS:
        start_s = now_s - min(YEAR_S, tier.kept_s * 11 // 10)
        for at_s in range(start_s - start_s % tier.step_s, now_s, tier.step_s):
            archive.add(at_s, random.choice(rollups), (tier,))


def chart_times_ms(hub, path, span):
    times_ms = []
    for _ in range(RUNS):
        began = time.perf_counter()
        chart = ok(hub.api.get(path, params={"range": span}))
        times_ms.append(1000 * (time.perf_counter() - began))
    assert span == "5m" or chart["power_w"].count(None) <= 0.1 * len(chart["power_w"]), "the chart is not full"
    return times_ms


def joined(hub, name):
    """The id of a new server, and its GPUs' UUIDs."""
    with closing(Puppet(hub.url, name, gpus=GPUS)) as server:
        server.join(hub.invite()["token"]).raise_for_status()
        server.connect()
        wait_until(lambda: ok(hub.api.get(f"/servers/{server.id}"))["status"] == "online")
    return server.id, [gpu.uuid for gpu in server.gpus]


def year_of_charts(folder):
    folder.mkdir()
    with ExitStack() as stack:
        hub = Hub(lambda argv, **options: stack.enter_context(Process(argv, folder / "hub.log", **options)), folder)
        uuids = dict(joined(hub, f"gpu-{number:03}") for number in range(SERVERS))
        fill(Archive(folder), uuids)
        size_bytes = sum(file.stat().st_size for file in folder.glob("history.db*"))
        id, own = list(uuids.items())[SERVERS // 2]
        paths = ("/history", f"/servers/{id}/history", f"/servers/{id}/gpus/{own[-1]}/history")
        slowest_ms = 0
        for span in LENGTHS_S:
            times_ms = [ms for path in paths for ms in chart_times_ms(hub, path, span)]
            slowest_ms = max(slowest_ms, *times_ms)
            print(f"{span:>4}: median {median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms")
    print(f"file {size_bytes / 1e6:.0f} MB (target under {TARGET_BYTES / 1e6:.0f})")
    print(f"slowest chart {slowest_ms:.0f} ms (target at most {TARGET_MS})")
    return size_bytes < TARGET_BYTES and slowest_ms <= TARGET_MS


def cost_of_recording(folder):
    fleet = {f"{n:016x}": [reading(index, f"GPU-{n:030}-{index}") for index in range(GPUS)] for n in range(LARGE_FLEET)}

    def record(start_s):
        recorder = Recorder(Archive(folder))
        for at_s in range(start_s, start_s + RECENT_S + STEP_S, STEP_S):
            if recorder.sample(at_s, fleet):
                recorder.save()

    began_s = time.process_time()
    record(0)
    percent = 100 * (time.process_time() - began_s) / RECENT_S
    tracemalloc.start()
    record(3600)
    peak_mib = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(f"recording {LARGE_FLEET * GPUS} GPUs: {percent:.1f}% of a core, {peak_mib:.0f} MiB at the peak")


if __name__ == "__main__":
    random.seed(1)
    with TemporaryDirectory() as work:
        met = year_of_charts(Path(work, "hub"))
        cost_of_recording(Path(work))
    sys.exit(0 if met else 1)
