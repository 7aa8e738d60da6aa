"""The fault harness, from outside its process."""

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
