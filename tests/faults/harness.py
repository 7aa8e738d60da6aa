"""The fault harness, from outside its process.

It runs the real hub, gateway and three agents, unchanged, with their HTTP and WebSocket libraries and SQLite. It
replaces what is beneath them: the event loop, clocks, random numbers, threads, TCP and the disk's errors. Time is
virtual, so a seed always gives the same trace on the same code. The GPUs and engines are the simulator's.

people.py makes the work and troubles.py the faults. watch.py checks each start and each commit as it happens, and
audit.py checks the rest once the faults are over.

docs/why/reliability.md names what it leaves out. Its finer limits are these:
- A thread's job runs whole, so no two threads race.
- A full disk still takes writes to a file that is open.
- No work reaches its time limit, so only a limit that strikes early is found.
- It has too few agents for the hub to read them in batches.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.faults.guards import GUARDS

MOST_SEEDS = 20


class Harness:
    def __enter__(self):
        self._worker = subprocess.Popen(
            [sys.executable, "-m", "tests.faults.worker"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": "0", "TZ": "UTC"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_):
        self._worker.communicate()

    def run(self, seed, faults, **options):
        """The options are `kinds` of faults, kinds of `work`, a `guard` to take out, and `verbose`."""
        print(json.dumps({"seed": seed, "faults": faults, **options}), file=self._worker.stdin, flush=True)
        result = json.loads(self._worker.stdout.readline() or '{"error": "The harness did not start."}')
        if "error" in result:
            raise RuntimeError(result["error"])
        return SimpleNamespace(**result)

    def without(self, name, seed, **options):
        guard = GUARDS[name]
        return self.run(seed, guard.faults, guard=name, kinds=guard.kinds, work=guard.work, **options)

    def catch(self, name):
        """The first run that breaks this guard's promise without it. A change to the code can move its seed."""
        for seed in range(1, MOST_SEEDS + 1):
            if (run := self.without(name, seed)).broken in GUARDS[name].caught_as:
                break
        return run
