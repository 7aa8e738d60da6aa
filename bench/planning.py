"""CPU time of one pass of the scheduler, from a lab's usual one to 1,000 servers with 10,000 waiting tasks.

Run `python bench/planning.py`.

It times the scheduler alone, which takes the first server that fits once a pass is past its bound on effort.
bench/queueing.py times a pass through a hub.
"""

import argparse
import random
import sys
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpuyard.scheduler.planning import plan
from gpuyard.scheduler.worth import learn
from tests.scheduler.yard import HOUR, Yard

TARGET_S = 1
WEEK = 7 * 24 * HOUR
MODELS = ("A100", "H100", "L40S")


def submit(yard, chance, count, owners):
    for _ in range(count):
        gpus = chance.choices([1, 2, 4, 8], [80, 10, 6, 4])[0]
        yard.queued(
            f"task-{len(yard.requests)}",
            gpus,
            gpu_share=chance.choice([None, None, None, None, 0.25, 0.5]) if gpus == 1 else None,
            gpu_models=chance.choice([(), (), (), ("A100",), ("H100",)]),
            cpus=chance.choice([None, 4 * gpus, 8 * gpus]),
            memory_mib=chance.choice([None, 32_000 * gpus]),
            owner=f"member{chance.randrange(owners)}",
            time_limit_s=chance.randint(HOUR, 24 * HOUR),
        )


def book(yard, chance, weeks):
    """Two hours of a whole server, for each of the four weeks that the scheduler sees."""
    for number, name in enumerate(chance.sample(sorted(yard.servers), weeks // 4)):
        start = chance.randrange(7 * 24) * HOUR
        for at in range(start, start + 4 * WEEK, WEEK):
            yard.book([f"{name}/{gpu}" for gpu in range(8)], at, at + 2 * HOUR, project=f"class{number}")


def situation(servers, waiting, owners, full, weeks=0):
    chance = random.Random(0)
    quotas = {f"member{number}": 400_000 for number in range(owners)}
    yard = Yard({f"gpu-{number:04}": 8 for number in range(servers)}, user_quotas=quotas)
    for number, name in enumerate(yard.servers):
        yard.change_gpus(name, model=[MODELS[number % len(MODELS)]] * 8, pcie_root="aaaabbbb")
    book(yard, random.Random(1), weeks)
    if full:
        submit(yard, chance, 20 * servers, owners)
        yard.step()
        yard.queue.clear()
    submit(yard, chance, waiting, owners)
    yard.mix = learn(yard.requests.values())
    return yard.fleet(), list(yard.queue.values()), yard.context()


def measure(title, inputs, runs):
    times_s = []
    for _ in range(runs):
        began = time.process_time()
        result = plan(*inputs)
        times_s.append(time.process_time() - began)
    dated = sum(estimate.at is not None for estimate in result.estimates.values())
    print(
        f"{title}: {median(times_s) * 1000:.1f} ms; {len(result.starts)} start, {len(result.waits)} wait, {dated} dated"
    )
    return median(times_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    measure("8 GPUs, 200 waiting", situation(1, 200, 10, full=True), 10 * runs)
    slowest_s = max(
        measure(
            f"1,000 {state} servers, 10,000 waiting, {weeks} booked weeks",
            situation(1000, 10_000, 100, state == "full", weeks),
            runs,
        )
        for weeks in (0, 400)
        for state in ("full", "empty")
    )
    print(f"target {TARGET_S} s: {'met' if slowest_s < TARGET_S else 'missed'}")


if __name__ == "__main__":
    main()
