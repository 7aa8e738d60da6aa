"""Strikes the real hub and agents with seeded faults, on virtual time, and checks each promise.

`python bench/faults.py` runs 10,000 faults. `--seed N` replays one run and prints its trace.
`--guards` takes each guard out in turn, and shows which promise then breaks.
"""

import argparse
import math
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.faults.guards import GUARDS
from tests.faults.harness import Harness


def side_by_side(jobs, work, items):
    """Each job has a harness of its own."""
    idle = SimpleQueue()

    def do(item):
        harness = idle.get()
        try:
            return work(harness, item)
        finally:
            idle.put(harness)

    with ExitStack() as harnesses, ThreadPoolExecutor(jobs) as threads:
        for _ in range(jobs):
            idle.put(harnesses.enter_context(Harness()))
        yield from threads.map(do, items)


def strike(jobs, seeds, per_run):
    faults, totals, broken = Counter(), Counter(), 0
    for run in side_by_side(jobs, lambda harness, seed: harness.run(seed, per_run), seeds):
        faults.update(run.faults)
        totals.update({name: getattr(run, name) for name in ("requests", "starts", "virtual_s", "cpu_s")})
        if run.broken:
            broken += 1
            print(
                f"{run.broken}: {run.detail}\n  python bench/faults.py --seed {run.seed} --per-run {per_run}",
                flush=True,
            )
    print("| Fault | Count |\n|---|---|")
    for kind, count in sorted(faults.items()):
        print(f"| {kind} | {count:,} |")
    print(
        f"\n{faults.total():,} faults in {len(seeds):,} runs, with {totals['requests']:,} accepted requests and "
        f"{totals['starts']:,} starts: {totals['virtual_s'] / 3600:.1f} virtual hours "
        f"in {totals['cpu_s']:.0f} s of CPU. Runs that broke a promise: {broken}."
    )
    return broken


def replay(seed, per_run, guard):
    with Harness() as harness:
        run = harness.without(guard, seed, verbose=True) if guard else harness.run(seed, per_run, verbose=True)
    print(*run.trace, f"{run.broken or 'Every promise held'}. The trace's digest is {run.digest[:16]}.", sep="\n")
    return bool(run.broken)


def with_and_without(harness, name):
    """A breach says nothing of a guard if the same run has it with the guard in place."""
    guard, run = GUARDS[name], harness.catch(name)
    return run, harness.run(run.seed, guard.faults, kinds=guard.kinds, work=guard.work)


def take_out(jobs, names):
    print("| Guard | Seed | Caught as | What was seen |\n|---|---|---|---|")
    missed = 0
    for name, (run, whole) in zip(names, side_by_side(jobs, with_and_without, names), strict=True):
        missed += run.broken not in GUARDS[name].caught_as or bool(whole.broken)
        seen = (f"ALSO WITH THE GUARD: {whole.broken}" if whole.broken else run.detail or "").splitlines() or [""]
        print(f"| {name} | {run.seed} | {run.broken or 'NOT CAUGHT'} | {seen[0]} |", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=10_000)
    parser.add_argument("--per-run", type=int, default=100, help="faults for each seed")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--seed", type=int, help="replay this one, without the first of --guards if that is given")
    parser.add_argument("--guards", nargs="*", choices=GUARDS, metavar="GUARD", help=", ".join(GUARDS))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.seed is not None:
        return replay(options.seed, options.per_run, options.guards and options.guards[0])
    if options.guards is not None:
        return take_out(options.jobs, options.guards or list(GUARDS))
    seeds = range(options.first_seed, options.first_seed + math.ceil(options.faults / options.per_run))
    return strike(options.jobs, seeds, options.per_run)


if __name__ == "__main__":
    sys.exit(bool(main()))
