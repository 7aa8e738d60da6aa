"""How much of a fleet's GPUs the scheduler's placement fills, beside best fit.

Run `python bench/packing.py --nodes FILE --tasks FILE [--seeds N]` on the CSV files of Alibaba's
cluster-trace-gpu-v2023. The tasks are shuffled, and copied or dropped at random until they ask for 130% of the GPUs.
They are offered one at a time, nothing ever leaves, and a task that fits nowhere is dropped.
"""

import argparse
import csv
import math
import random
import time
from bisect import insort
from pathlib import Path
from statistics import mean

from gpuyard.scheduler.fit import want_of
from gpuyard.scheduler.model import WHOLE, Gpu, Request, Server
from gpuyard.scheduler.packing import Packer
from gpuyard.scheduler.rooms import rooms_of
from gpuyard.scheduler.worth import learn

DEMAND = 1.3
RELEARN_AFTER_GROWTH = 1.5


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def server_of(row):
    gpus = tuple(Gpu(f"{row['sn']}/{index}", row["model"], "free") for index in range(int(row["gpu"])))
    return Server(row["sn"], row["sn"], gpus, int(row["cpu_milli"]) // 1000, int(row["memory_mib"]))


def request_of(row):
    gpus, thousandths = int(row["num_gpu"]), int(row["gpu_milli"])
    return Request(
        id=row["name"],
        image="",
        gpus=gpus,
        gpu_share=thousandths / WHOLE if gpus == 1 and thousandths < WHOLE else None,
        gpu_models=tuple(sorted(set(filter(None, (row.get("gpu_spec") or "").split("|"))))),
        cpus=int(row["cpu_milli"]) / 1000,
        memory_mib=int(row["memory_mib"]),
    )


def size(request):
    return round(request.gpus * (request.gpu_share or 1) * WHOLE)


def arrivals(requests, capacity, seed):
    chance = random.Random(seed)
    order = chance.sample(requests, len(requests))
    demand = sum(map(size, order))
    while demand > DEMAND * capacity:
        demand -= size(order.pop())
    while demand and demand + size(extra := chance.choice(requests)) <= DEMAND * capacity:
        order.append(extra)
        demand += size(extra)
    return order


def gpuyard(fleet, order):
    """As a hub does, it learns the mix afresh now and then, from the requests before this one."""
    rooms, allocated, relearn_at = rooms_of(fleet), 0, 0
    for number, request in enumerate(order):
        if number >= relearn_at:
            packer = Packer(rooms, learn(order[:number]), effort=math.inf)
            relearn_at = number * RELEARN_AFTER_GROWTH
        want = want_of(request)
        for room in packer.best(want, request.image):
            claim = packer.claim(room, want.shape)
            room.take(claim)
            packer.changed(room)
            allocated += claim.thousandths * len(claim.gpus)
    if any(min(*room.free, room.millicpus, room.memory_mib) < 0 for room in rooms.values()):
        raise SystemExit("A server was overbooked.")
    return allocated


def best_fit(fleet, order):
    """The published baseline: the least CPUs and GPUs left, weighed alike, and then the fullest GPU."""
    most_millicpus, most_gpus = max(each.cpus for each in fleet) * 1000, max(len(each.gpus) for each in fleet) * WHOLE
    rooms, allocated = list(rooms_of(fleet).values()), 0

    def left(room):
        return room.millicpus / most_millicpus + sum(room.free) / most_gpus

    ranked, nowhere = (
        sorted((left(room), number, max(room.free, default=0), room) for number, room in enumerate(rooms)),
        set(),
    )
    for request in order:
        shape, each = want_of(request).shape, size(request) // (request.gpus or 1)
        fitting = (place for place, (_, _, most, room) in enumerate(ranked) if most >= each and room.fits(shape))
        if shape in nowhere or (place := next(fitting, None)) is None:
            nowhere.add(shape)
            continue
        _, number, _, room = ranked.pop(place)
        room.take(room.claim(shape, sorted(room.usable(shape.part), key=room.free.__getitem__)[: request.gpus]))
        insort(ranked, (left(room), number, max(room.free, default=0), room))
        allocated += size(request)
    return allocated


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=Path, required=True)
    parser.add_argument("--tasks", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    try:
        fleet, requests = list(map(server_of, rows(options.nodes))), list(map(request_of, rows(options.tasks)))
    except KeyError as error:
        parser.error(f"a file lacks the column {error}")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    capacity = sum(len(server.gpus) for server in fleet) * WHOLE
    if not capacity:
        parser.error(f"{options.nodes} lists no GPU")
    ours, theirs = [], []
    for seed in range(options.seeds):
        began = time.process_time()
        order = arrivals(requests, capacity, seed)
        ours.append(gpuyard(fleet, order) / capacity)
        theirs.append(best_fit(fleet, order) / capacity)
        cpu_s = time.process_time() - began
        print(f"seed {seed}: gpuyard {ours[-1]:.2%}, best fit {theirs[-1]:.2%}, {cpu_s:.1f} s of CPU", flush=True)
    print(f"best fit {mean(theirs):.2%}")
    print(f"allocated {mean(ours):.2%}")


if __name__ == "__main__":
    main()
