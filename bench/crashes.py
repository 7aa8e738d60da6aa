"""A seeded mix of work on real processes and real engines, under kills, partitions and full disks.

Run `python bench/crashes.py --seed 1 --faults 100` as root. It exits with 1 if a promise was broken, and then keeps
the logs. All of it happens in network namespaces, engines and file systems of its own.
"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.crashes.mix import stir
from tests.crashes.promises import breaches, ended_without_docker
from tests.crashes.site import Site
from tests.crashes.work import DISK_FULL, Work


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--servers", type=int, default=2)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, began_s = Path(tempfile.mkdtemp(prefix="crashes-")), time.monotonic()
    with ExitStack() as stack, (folder / "steps.log").open("w", buffering=1) as steps:
        site = Site(stack, folder, options.servers, disk_mib=500 + 4 * options.faults)
        work = Work(site)
        faults = stir(
            site, work, options.seed, options.faults, lambda step: print(time.strftime("%X"), step, file=steps)
        )
        broken = breaches(site, work)
        tasks = site.listed("/tasks")
        endings = Counter(task["state"] for task in tasks)
        starts = sum(event.action == "start" for server in site.servers for event in server.witness.events())
    rows = {
        **dict(sorted(faults.items())),
        "Requests accepted": sum(asked.accepted.total() for asked in work.asked),
        "Requests refused for a full disk": work.statuses[DISK_FULL],
        "Requests with no answer": work.statuses[None],
        "Starts that Docker saw": starts,
        **{f"Tasks {state}": count for state, count in sorted(endings.items())},
        "Tasks that ended while Docker was down": sum(ended_without_docker(site, task) for task in tasks),
        "Promises broken": len(broken),
    }
    print(
        f"Seed {options.seed}: {faults.total()} faults in {time.monotonic() - began_s:.0f} s\n\n| | Count |\n|---|---|"
    )
    print(*(f"| {name} | {count} |" for name, count in rows.items()), sep="\n")
    for promise, sentences in broken.items():
        print(f"\nBroken: {promise}", *sentences, sep="\n- ")
    if broken:
        sys.exit(f"\nThe steps and the programs' logs are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
