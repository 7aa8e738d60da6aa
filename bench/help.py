"""How long `gpuyard --help` takes, beside an interpreter that does nothing.

Run `python bench/help.py`.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

TARGET_MS = 150


def cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wall_and_cpu_ms(command, env):
    began_s, used_s = time.perf_counter(), cpu_s()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - began_s), 1000 * (cpu_s() - used_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs = parser.parse_args().runs
    commands = {
        "gpuyard --help": [Path(sys.executable).with_name("gpuyard"), "--help"],
        "python -c pass": [sys.executable, "-c", "pass"],
    }
    with TemporaryDirectory() as folder:
        # From compiled bytecode, as an installed program runs. The first round writes it, and is left out.
        env = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        rounds = [[wall_and_cpu_ms(command, env) for command in commands.values()] for _ in range(runs + 1)][1:]
    medians = [[*map(median, zip(*times, strict=True))] for times in zip(*rounds, strict=True)]
    for name, (wall_ms, cpu_ms) in zip(commands, medians, strict=True):
        print(f"{name:16}{wall_ms:6.0f} ms, and {cpu_ms:.0f} ms of CPU; medians of {runs}")
    print(f"target at most {TARGET_MS} ms; the load average is {os.getloadavg()[0]:.1f}")
    return medians[0][0] > TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
