"""`gpuyard cp` of one large file and of many small ones, both ways, beside `docker cp`; and its peak memory.

Run `python bench/files.py` as root. It needs twice the large file's size in free disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab import GPUYARD
from tests.lab.yard import RealYard

MIB = 2**20
SMALL_BYTES = 4096


def copy(argv, env, watched):
    """Seconds, and the highest resident memory of the command and of each watched process, in MiB."""
    began_s, peaks = time.monotonic(), {}
    with subprocess.Popen(argv, env=os.environ | env, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                for name, process in {"CLI": psutil.Process(command.pid), **watched()}.items():
                    peaks[name] = max(peaks.get(name, 0), process.memory_info().rss / MIB)
            time.sleep(0.1)
    assert command.returncode == 0, argv
    return time.monotonic() - began_s, peaks


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--small-files", type=int, default=5000)
    options = parser.parse_args()
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        yard = RealYard(stack, folder)
        container, engine = yard.running(name="bench"), yard.server.engine
        agent = psutil.Process(yard.server.agent.pid)
        [gateway] = [child for child in psutil.Process().children() if "gpuyard.gateway" in child.cmdline()]

        def watched():
            workers = [child for child in agent.children() if child.uids().real]
            return {"gateway": gateway, "agent": agent} | ({"worker": workers[0]} if workers else {})

        with (folder / "large").open("wb") as file:
            file.truncate(int(options.gigabytes * 1e9))
        for number in range(options.small_files):
            path = folder / "small" / str(number % 50) / str(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.urandom(SMALL_BYTES))

        print("before:", ", ".join(f"{key} {each.memory_info().rss / MIB:.0f} MiB" for key, each in watched().items()))
        for source, amount, unit in (
            ("large", options.gigabytes * 1000, "MB"),
            ("small", options.small_files, "files"),
        ):
            for program, argv, place in (
                ("gpuyard", [*GPUYARD, "cp"], "bench"),
                ("docker", engine.wrap(["docker", "cp"]), container["docker_id"]),
            ):
                far = f"{place}:/tmp/{source}"
                for way, paths in (("in", [folder / source, far]), ("out", [far, folder / "back"])):
                    took_s, peaks = copy([*argv, *paths], yard.env(), watched)
                    memory = ", ".join(f"{key} {mib:.0f} MiB" for key, mib in peaks.items() if program == "gpuyard")
                    print(f"{source} {way:3} {program:7} {amount / took_s:6.0f} {unit}/s  {memory}", flush=True)
                subprocess.run(["diff", "-r", folder / source, folder / "back"], check=True)
                delete(folder / "back")
                delete(Path(f"/proc/{engine.inspect(container['docker_id'])['State']['Pid']}/root/tmp/{source}"))


if __name__ == "__main__":
    main()
