"""A made-up busy month on 32 GPUs, under the scheduler and under two kinds of first come, first served.

Run `python bench/month.py [--seed N]`. Twenty people submit single tasks, mostly by day, and three of them also sweeps.
Four tasks in five have a time limit, of up to three times what they take, and half have an expected time.

Jain's index is over each person's mean of running time to total time.
"""

import argparse
import math
import random
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean, median, quantiles

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpuyard.scheduler.fit import want_of
from gpuyard.scheduler.limits import start_of
from gpuyard.scheduler.model import Plan
from gpuyard.scheduler.rooms import rooms_of
from gpuyard.scheduler.worth import learn
from tests.scheduler.yard import HOUR, Yard

DAY = 24 * HOUR
MONTH = 30 * DAY
SERVERS = {f"gpu-{number}": 8 for number in range(4)}
GPUS = sum(SERVERS.values())
LOAD = 0.9
PEOPLE = [f"member{number}" for number in range(20)]
SWEEPERS = PEOPLE[:3]


class FirstCome(Yard):
    """Best fit in the order of arrival. Nothing passes the head of the queue."""

    passes_the_head = False

    def plan(self):
        rooms, result, nowhere = rooms_of(self.fleet()).values(), Plan(), set()
        for request in self.queue.values():
            shape = want_of(request).shape
            if shape not in nowhere and (fitting := [room for room in rooms if room.fits(shape)]):
                room = min(fitting, key=lambda room: sum(room.free))
                claim = room.claim(shape, sorted(room.usable(shape.part), key=room.free.__getitem__)[: request.gpus])
                room.take(claim)
                result.starts[request.id] = start_of(request, room, claim, on_loan=False)
            elif self.passes_the_head:
                nowhere.add(shape)
            else:
                break
        return result


class FirstComeThatFits(FirstCome):
    passes_the_head = True


def size(task):
    return task["gpus"] * (task["gpu_share"] or 1)


def month(seed):
    chance, tasks, gpu_s = random.Random(seed), [], 0
    while gpu_s < LOAD * GPUS * MONTH:
        at = chance.randrange(30) * DAY + chance.triangular(0, DAY, 14 * HOUR)
        sweep = chance.random() < 0.012
        owner = chance.choice(SWEEPERS if sweep else PEOPLE)
        gpus = 1 if sweep else chance.choices([1, 2, 4, 8], [70, 14, 10, 6])[0]
        share = chance.choice([None, None, None, 0.25, 0.5]) if gpus == 1 and not sweep else None
        typical_s = min(2 * DAY, chance.lognormvariate(math.log(3 * HOUR), 1))
        for _ in range(chance.randint(30, 100) if sweep else 1):
            takes_s = typical_s * chance.uniform(0.8, 1.2)
            task = {"id": str(len(tasks)), "owner": owner, "gpus": gpus, "gpu_share": share, "takes_s": takes_s}
            task["time_limit_s"] = takes_s * chance.uniform(1, 3) if chance.random() < 0.8 else None
            task["expected_s"] = takes_s * chance.uniform(0.7, 1.3) if chance.random() < 0.5 else None
            tasks.append((at, task))
            gpu_s += size(task) * takes_s
    return sorted(tasks, key=lambda each: each[0])


def replay(yard, tasks):
    """Until all has run. Returns the first estimate that each waiting task was given."""
    estimates, arrivals = {}, defaultdict(list)
    for at, task in tasks:
        arrivals[at].append(task)
    policy, learnt_at = yard.policy, 0
    yard.move_to(tasks[0][0])
    for (at, batch), until in zip(arrivals.items(), [*list(arrivals)[1:], 100 * MONTH], strict=True):
        for task in batch:
            yard.queued(**task)
        if at > learnt_at + DAY:
            yard.mix, learnt_at = learn(yard.requests.values()), at
        yard.policy = policy
        for result in yard.passes_until(until):
            yard.policy = replace(policy, forecast_depth=0)  # only the estimate at submission is judged
            for task in batch:
                if task["id"] in result.estimates:
                    estimates.setdefault(task["id"], result.estimates[task["id"]].at)
    return estimates


def hours(values):
    return f"median {median(values) / HOUR:.1f} h, 95th percentile {quantiles(values, n=20)[-1] / HOUR:.1f} h"


def report(title, yard, tasks):
    estimates = replay(yard, tasks)
    used_s, by_size, by_person = 0, defaultdict(list), defaultdict(list)
    for at, task in tasks:
        start = yard.started_at[task["id"]]
        used_s += size(task) * max(0, min(start + task["takes_s"], MONTH) - start)
        by_size[task["gpus"]].append(start - at)
        by_person[task["owner"]].append((start - at, task["takes_s"]))
    print(f"{title}\n  GPUs in use over the month: {used_s / (GPUS * MONTH):.1%}")
    for gpus, waits in sorted(by_size.items()):
        print(f"  wait for {gpus} GPU{'s' if gpus > 1 else ' or a share'} ({len(waits)} tasks): {hours(waits)}")
    for who, people in (("with sweeps", SWEEPERS), ("without", PEOPLE[len(SWEEPERS) :])):
        print(f"  wait of people {who}: {hours([wait for each in people for wait, _ in by_person[each]])}")
    speeds = [mean(takes_s / (wait + takes_s) for wait, takes_s in each) for each in by_person.values()]
    print(f"  part of a task's life spent running, by person: mean {mean(speeds):.2f}, least {min(speeds):.2f}")
    print(f"  Jain's fairness index of that: {sum(speeds) ** 2 / (len(speeds) * sum(s * s for s in speeds)):.3f}")
    if errors := [yard.started_at[id] - at for id, at in estimates.items() if at is not None]:
        print(f"  estimated at submission: {len(errors)} of the {len(estimates)} tasks that had to wait")
        print(f"  error of the estimates: {hours(list(map(abs, errors)))}")
        print(f"  started no later than estimated: {mean(error <= 0 for error in errors):.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    tasks = month(parser.parse_args().seed)
    print(f"{len(tasks)} tasks ask for {LOAD:.0%} of {GPUS} GPUs for 30 days")
    report("first come, first served", FirstCome(SERVERS), tasks)
    report("first come that fits", FirstComeThatFits(SERVERS), tasks)
    report("gpuyard", Yard(SERVERS), tasks)


if __name__ == "__main__":
    main()
