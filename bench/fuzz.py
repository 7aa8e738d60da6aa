"""The long form of tests/fuzz: generated requests, damaged and costly files, and a faulty agent.

Run `python bench/fuzz.py` as root, or name the parts: `python bench/fuzz.py api --scale 0.1 --seed 7`.
Each part runs in namespaces that have only loopback. It exits with 1 where it found a fault.

In `api`, a 5xx, a missing answer or an error in the hub's output is a fault. The routes that never give a 2xx need a
directory, a registry, a cluster, a receiver or a particular state.
"""

import argparse
import json
import logging
import math
import random
import resource
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.fuzz import files, ids  # noqa: E402
from tests.fuzz.complaints import Complaints  # noqa: E402
from tests.fuzz.enclosure import enclosed, require_enclosure  # noqa: E402
from tests.fuzz.faulty import Scene  # noqa: E402
from tests.fuzz.flood import FLOODS, flood  # noqa: E402
from tests.hub.harness import RunningHub  # noqa: E402
from tests.limits.capped import CappedHub  # noqa: E402

FOR_EACH_ROUTE = {"valid": 6, "invalid": 6, "awkward": 12, "files": 30, "boundaries": 8}  # at most, for each caller
MOST_MIB, MOST_CPU_S = 160, 20  # for one costly file or flood
MESSAGES_A_HUB = 250  # more would use up the agent's allowance of new GPUs


def api(_folder, options):
    flags = [f"--{name}={math.ceil(getattr(options, name) * options.scale)}" for name in FOR_EACH_ROUTE]
    flags += [f"--seed={options.seed}", f"--only={options.only}"]
    found = json.loads(subprocess.check_output([sys.executable, "-m", "tests.fuzz.api", *flags]))
    print(f"API: {found['routes']} routes, {found['routes'] - len(found['never_granted'])} of them with a 2xx")
    print(f"  routes with cases of Schemathesis': {found['routes_with']}")
    for caller, counts in found["requests"].items():
        routes, requests = found["granted"].get(caller, (0, 0))
        print(f"  as {caller}: {counts}; {requests:,} got a 2xx, from {routes} routes")
    for route, refusal in found["never_granted"].items():
        print(f"  no 2xx from {route}: {refusal}")
    return found["faults"]


def tickets(folder, options):
    with ExitStack() as stack:
        capped = CappedHub(stack, folder)
        faults, count = ids.try_ids(capped, random.Random(options.seed), round(300 * options.scale))
        capped.serves_the_bystander()
        print(f"Gateway: {count:,} requests with a false ticket, secret, cookie or page id")
        return faults + ([output[-3000:]] if "Traceback" in (output := capped.process.output()) else [])


def parsers(_folder, options):
    faults = []
    for kind, (reader, samples) in files.KINDS.items():
        chance, counts = random.Random(options.seed), Counter()
        for _ in range(round(options.scale * (100 if "workbook" in kind else 5000))):
            try:
                counts[files.outcome(reader, files.damaged(chance.choice(samples), chance))] += 1
            except Exception:
                faults.append(traceback.format_exc())
        print(f"{kind}: {counts['read']:,} read, {counts['refused']:,} refused")
    return faults


def costs(folder, options):
    faults, file = [], folder / "costly"
    for name, (_, make) in files.COSTLY.items():
        if options.only in name:
            file.write_bytes(make())
            done = subprocess.run([sys.executable, "-m", "tests.fuzz.costs", name, file], cwd=ROOT, capture_output=True)
            cost = json.loads(done.stdout or "null")
            if cost:
                print(f"{name:<36} {cost['outcome']:<8} {cost['mib']:4.0f} MiB {cost['cpu_s']:5.1f} s")
            if not cost or cost["mib"] > MOST_MIB or cost["cpu_s"] > MOST_CPU_S:
                faults.append(f"{name}: {cost or done.returncode} {done.stderr.decode()[-1000:]}")
    return faults


def agent(folder, options):
    logging.getLogger("gpuyard.hub").setLevel(logging.ERROR)
    faults, counts = [], Counter()
    for number in range(max(1, round(2 * options.scale))):
        with Complaints() as complaints, closing(RunningHub(folder / str(number))) as hub, closing(Scene(hub)) as scene:
            found, more = scene.talk_nonsense(random.Random(f"{options.seed} {number}"), MESSAGES_A_HUB, complaints)
            faults, counts = faults + found, counts + more
            if (after := scene.of_the_sound_server()) != scene.before:
                faults.append(f"The sound server was {scene.before}, and is {after}")
    print(f"Agent: {counts['taken']:,} absurd messages taken, {counts['refused']:,} refused")
    return faults


def floods(folder, options):
    faults = []
    for number, name in enumerate(name for name in FLOODS if options.only in name):
        found = flood(folder / str(number), name, 10 * options.scale)
        print(f"{name:<28} {found.sent:6,} sent; the hub: {found.added_mib:4.0f} MiB more at its peak, "
              f"{found.cpu_percent:3.0f}% of a core, slowest answer {found.slowest_s:.1f} s")  # fmt: skip
        faults += found.faults + [f"{name}: the hub grew by over {MOST_MIB} MiB"] * (found.added_mib > MOST_MIB)
    return faults


def main():
    parts = {part.__name__: part for part in (api, tickets, parsers, costs, agent, floods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="of every count")
    parser.add_argument("--only", default="", help="a pattern for routes, or a part of a costly file's or flood's name")
    for name, count in FOR_EACH_ROUTE.items():
        parser.add_argument(f"--{name}", type=int, default=count)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options, failed = parser.parse_args(), False
    if options.inside:
        require_enclosure()
        faults = parts[options.inside](Path.cwd(), options)
        print(*faults, f"Faults: {len(faults)}", sep="\n\n")
        sys.exit(bool(faults))
    for name in options.parts or parts:
        with TemporaryDirectory(prefix="gpuyard-fuzz-") as folder:
            began_s, script = _childrens_cpu_s(), Path(__file__).resolve()
            failed |= bool(subprocess.call(enclosed(folder, script, *sys.argv[1:], f"--inside={name}")))
            print(f"{name} took {_childrens_cpu_s() - began_s:.0f} s of CPU\n", flush=True)
    sys.exit(failed)


def _childrens_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    main()
