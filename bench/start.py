"""From request to running, beside `docker run -d` with the same options.

Run `python bench/start.py` as root. Both use one private Docker Engine, and take turns.

Most of the difference is Docker writing the owner's passwd entry into the container. To measure Docker 26.1, unpack
Debian 13's docker.io, docker-cli and containerd over .cache/lab/docker.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpuyard.hub.store.base import Topic
from tests.hub.harness import ok
from tests.lab import BUSYBOX
from tests.lab.yard import UNTIL_STOPPED, RealYard

TARGET_RATIO = 1.3


def same_options(inspection):
    host, config = inspection["HostConfig"], inspection["Config"]
    options = ["--init", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--ipc=private", "--log-driver=local"]
    options += [f"--user={config['User']}", f"--network={host['NetworkMode']}", f"--cpus={host['NanoCpus'] / 1e9}"]
    options += [f"--memory={host['Memory']}", f"--memory-swap={host['Memory']}", f"--shm-size={host['ShmSize']}"]
    options += [f"--pids-limit={host['PidsLimit']}", f"--gpus=device={host['DeviceRequests'][0]['DeviceIDs'][0]}"]
    options += [f"--log-opt={name}={value}" for name, value in host["LogConfig"]["Config"].items()]
    options += [f"--volume={mount['Source']}:{mount['Destination']}" for mount in inspection["Mounts"]]
    return options + [f"--env={variable}" for variable in config["Env"]]


def through_gpuyard(yard):
    """Woken by the hub's own announcement, since polling would take the CPU that is being measured."""
    began = time.perf_counter()
    container = yard.hub.run(image=BUSYBOX, command=UNTIL_STOPPED)

    async def running(hub):
        with hub.bus.watching(Topic("containers")) as changed:
            while getattr(hub.fleet.get(yard.server.id).work.statuses.get(container["id"]), "phase", "") != "running":
                await changed.wait()

    yard.within(running)
    container = yard.hub.await_state(container, "running")
    return time.perf_counter() - began, container


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    with ExitStack() as stack:
        yard = RealYard(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        engine = yard.server.engine
        first_s, first = through_gpuyard(yard)
        options = same_options(engine.inspect(first["docker_id"]))
        ours, theirs = [], []
        for _ in range(runs):
            time.sleep(0.5)  # for what the last removal left to do
            took_s, container = through_gpuyard(yard)
            ours.append(took_s)
            ok(yard.hub.admin.delete(f"/containers/{container['id']}"))
            time.sleep(0.5)
            began = time.perf_counter()
            by_hand = engine.docker("run", "-d", *options, BUSYBOX, *UNTIL_STOPPED)
            theirs.append(time.perf_counter() - began)
            engine.docker("rm", "--force", by_hand)
    ours_s, theirs_s = statistics.median(ours), statistics.median(theirs)
    print(f"an owner's first start, which makes their network and home: {first_s * 1000:.0f} ms")
    print(f"gpuyard {ours_s * 1000:.0f} ms, docker run -d {theirs_s * 1000:.0f} ms, medians of {runs}")
    print(f"ratio {ours_s / theirs_s:.2f} (target at most {TARGET_RATIO})")


if __name__ == "__main__":
    main()
