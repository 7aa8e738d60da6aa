"""CPU and memory of the agent and its sampler beside `glances -w`, on the 8-GPU test library.

Run `python bench/agent.py` as root. It installs glances into .cache/glances. Both run at once, in the network namespace
of a private Docker Engine, which has no route to the outside.

The agent reports to a scripted hub over plain HTTP, and has a container on each GPU. glances refreshes each second
and is polled each second. Memory is the sum of RSS at the end.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from gpuyard.protocol.link import Report  # noqa: E402
from tests.agent.orders import start  # noqa: E402
from tests.agent.scripted_hub import ScriptedHub  # noqa: E402
from tests.lab import GPUYARD, Engine, Process, free_port, listening  # noqa: E402
from tests.lab.nvml import FakeDriver  # noqa: E402

PEER = "glances[web,gpu]==4.5.8"
GPUS = 8
TARGET_RATIO = 0.25
TARGET_MIB = 65
OUTWARD_PLUGINS = ("cloud", "ip", "ports", "amps")  # these call other machines


def installed_peer():
    folder = ROOT / ".cache" / "glances"
    if not (folder / "bin" / "glances").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", PEER], check=True)
    return folder / "bin" / "glances"


def peer_command(folder, port):
    settings = folder / "glances.conf"
    settings.write_text("[global]\ncheck_update=false\n" + "".join(f"[{p}]\ndisable=True\n" for p in OUTWARD_PLUGINS))
    offline = ["--disable-check-update", "--disable-autodiscover", "--disable-plugin", ",".join(OUTWARD_PLUGINS)]
    return [installed_peer(), "-w", "-t", "1", "-B", "127.0.0.1", "-p", port, "-C", settings, *offline]


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_s(process):
    """With that of the children, living and ended."""
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


def rss_mib(process):
    return sum(member.memory_info().rss for member in family(process)) / 2**20


def poll(connection, seconds):
    """Ask glances for everything each second, as its own page does."""
    began = time.monotonic()
    for second in range(1, seconds + 1):
        connection.request("GET", "/api/4/all")
        gpus = json.load(connection.getresponse())["gpu"]
        time.sleep(max(0, began + second - time.monotonic()))
    if len(gpus) != GPUS:
        sys.exit(f"glances listed {len(gpus)} GPUs of {GPUS}.")
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="60 takes in one of the agent's full scans of Docker")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        engine, hub, port = stack.enter_context(Engine()), ScriptedHub(), free_port()
        stack.callback(hub.close)
        engine.namespace.reach(hub.port)
        driver = FakeDriver(folder / "driver", gpus=GPUS)
        for gpu in range(GPUS):
            driver.add_process(gpu, os.getpid())
        commands = {
            "gpuyard agent": [*GPUYARD, "agent", "--hub", hub.url, "--token", hub.invite(), "--data", folder / "data"],
            "glances -w": peer_command(folder, port),
        }
        # Installed programs run from compiled bytecode, and compiling would leave its garbage in the figure.
        env = driver.env | {"PYTHONPYCACHEPREFIX": str(ROOT / ".cache/bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
        warm_up = "import gpuyard.cli.main, gpuyard.cli.programs.agent, gpuyard.gpu.sampler_child, pynvml"
        subprocess.run([sys.executable, "-c", warm_up], env=os.environ | env, check=True)
        agent, peer = processes = [
            stack.enter_context(Process(engine.wrap(argv), folder / f"{name}.log", env=env))
            for name, argv in commands.items()
        ]
        agent.wait_for("Online")
        for uuid in driver.uuids:
            hub.carry_out(start("sleep 86400", gpu_uuids=(uuid,)), "running")
        peer.wait_until(lambda: engine.namespace.call(lambda: listening(port)), "glances", timeout_s=120)
        connection = HTTPConnection("127.0.0.1", port)
        engine.namespace.call(connection.connect)
        poll(connection, 5)

        hub.heard.clear()
        before = list(map(cpu_s, processes))
        elapsed_s = poll(connection, options.seconds)
        percents = [100 * (cpu_s(process) - was) / elapsed_s for process, was in zip(processes, before, strict=True)]
        sizes = list(map(rss_mib, processes))
        reports = [report for report in hub.all(Report) if sum(gpu.health == "ok" for gpu in report.gpus) == GPUS]
    if len(reports) < 0.9 * options.seconds:
        sys.exit(f"The agent sent {len(reports)} whole reports in {options.seconds} s.")
    for name, percent, mib in zip(commands, percents, sizes, strict=True):
        print(f"{name:15}{percent:6.2f}% of a core {mib:6.1f} MiB")
    ratio = percents[0] / percents[1]
    print(f"CPU ratio {ratio:.2f}, target at most {TARGET_RATIO}; memory target at most {TARGET_MIB} MiB")
    return ratio > TARGET_RATIO or sizes[0] > TARGET_MIB


if __name__ == "__main__":
    sys.exit(main())
