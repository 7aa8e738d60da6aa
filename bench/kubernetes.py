"""A large pool in the real control plane: how long it takes to load, what it then asks, and what a submit adds.

Run `python bench/kubernetes.py`. The nodes have no kubelet, so a start ends when its pod is bound.

The hub renews each watch every 20 s, and the common network policy once a minute, so those are not polling.
"""

import argparse
import json
import queue
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.hub.harness import ok
from tests.lab import Process, wait_until
from tests.lab.control_plane import path_of
from tests.lab.hub import Hub
from tests.lab.kubernetes import Cluster, ControlPlane

TARGET_LOAD_S, TARGET_EXTRA_S = 10, 0.5
GPUS = 8
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def container(**fields):
    return {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": 1}}, **fields}


def fill(cluster, nodes, pods):
    """With the labels and variables that make real objects large."""
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.F{number}": "true" for number in range(60)}
    env = [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(30)]

    def add_pod(number):
        spec = {"nodeName": f"node-{number % nodes}", "containers": [container(env=env)]}
        cluster.create({"kind": "Pod", "metadata": {"name": f"p{number}", "namespace": cluster.others}, "spec": spec})

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda number: cluster.kubelet.add_node(f"node-{number}", GPUS, labels=labels), range(nodes)))
        list(workers.map(add_pod, range(pods)))


def load(hub, cluster, nodes, pods):
    """From POST /pools until the Overview counts every GPU and every pod. Meanwhile the hub is asked for its health."""
    pauses_s, is_over = [], threading.Event()

    def probe():
        with httpx.Client(trust_env=False, timeout=60) as client:
            while not is_over.wait(0.05):
                pauses_s.append(client.get(f"{hub.url}/healthz").elapsed.total_seconds())

    def is_whole():
        counts = ok(hub.api.get("/overview"))["gpu_counts"]
        return (counts["free"], counts["outside"]) == (nodes * GPUS - pods, pods)

    body = {"kubeconfig": cluster.plane.kubeconfig(cluster.token), "namespace": cluster.namespace}
    (prober := threading.Thread(target=probe)).start()
    began_s = time.perf_counter()
    ok(hub.api.post("/pools", json={"name": "large", "kind": "kubernetes", **body}, timeout=120))
    wait_until(is_whole, timeout_s=120)
    took_s = time.perf_counter() - began_s
    is_over.set()
    prober.join()
    return took_s, max(pauses_s, default=0)


def follow(hub, cluster, pods, seconds):
    """Others' pods go, one a second. Answers the pool's requests meanwhile."""
    before = len(cluster.requests())
    for number in range(seconds):
        cluster.delete("pods", f"p{number}", cluster.others, gracePeriodSeconds=0)
        time.sleep(1)
    wait_until(lambda: ok(hub.api.get("/overview"))["gpu_counts"]["outside"] == pods - seconds)
    return Counter(verb for verb, _, _ in cluster.requests()[before:])


def bindings(cluster):
    """A queue of the moments at which the namespace's pods are bound."""
    moments, bound = queue.Queue(), set()

    def watch():
        path, query = path_of("pods", cluster.namespace), {"watch": "true"}
        with (
            suppress(httpx.TransportError),
            cluster.plane.api.stream("GET", path, params=query, timeout=None) as events,
        ):
            for pod in (json.loads(line)["object"] for line in events.iter_lines()):
                if pod.get("spec", {}).get("nodeName") and pod["metadata"]["uid"] not in bound:
                    bound.add(pod["metadata"]["uid"])
                    moments.put(time.perf_counter())

    threading.Thread(target=watch, daemon=True).start()
    return moments


def starts(hub, cluster, runs):
    """In turns. The first of each is left out: it makes the network policies, and warms both up."""
    spec = {"restartPolicy": "Never", "containers": [container(securityContext=RESTRICTED)]}
    job = {"kind": "Job", "metadata": {"generateName": "direct-"}, "spec": {"template": {"spec": spec}}}
    ways = (lambda: ok(hub.api.post("/tasks", json={"image": "busybox"})), lambda: cluster.create(job))
    moments, times_s = bindings(cluster), ([], [])
    for _ in range(1 + runs):
        for start, taken_s in zip(ways, times_s, strict=True):
            time.sleep(1)  # for what the last start left to do
            began_s = time.perf_counter()
            start()
            taken_s.append(moments.get(timeout=120) - began_s)
    return times_s[0][1:], times_s[1][1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--follow", type=int, default=30, help="seconds")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "plane").mkdir()
        # It is never left, as clearing it would take longer than all the rest.
        cluster = Cluster(stack.enter_context(ControlPlane(folder / "plane", watch_cache=True))).__enter__()
        fill(cluster, options.nodes, options.pods)
        hub = Hub(lambda argv, env: stack.enter_context(Process(argv, folder / "hub.log", env)), folder / "hub")
        process = psutil.Process(hub.process.pid)
        memory_bytes = process.memory_info().rss

        took_s, pause_s = load(hub, cluster, options.nodes, options.pods)
        print(f"{options.nodes:,} nodes and {options.pods:,} pods load in {took_s:.1f} s (target {TARGET_LOAD_S} s)")
        grown_mib = (process.memory_info().rss - memory_bytes) / 2**20
        print(f"the hub's slowest answer meanwhile took {pause_s * 1000:.0f} ms, and it grew by {grown_mib:.0f} MiB")
        print(f"requests to load: {dict(Counter(verb for verb, _, _ in cluster.requests()))}")

        cpu_s, began_s = sum(process.cpu_times()[:2]), time.perf_counter()
        asked = follow(hub, cluster, options.pods, options.follow)
        percent = 100 * (sum(process.cpu_times()[:2]) - cpu_s) / (time.perf_counter() - began_s)
        print(f"requests to follow {options.follow} s of changes: {dict(asked)}, at {percent:.0f}% of a core")

        ours, direct = starts(hub, cluster, options.runs)
        ours_s, direct_s = statistics.median(ours), statistics.median(direct)
        print(f"to a bound pod: submit {ours_s * 1000:.0f} ms, the Job directly {direct_s * 1000:.0f} ms (medians)")
        print(f"the slowest of {options.runs}: {max(ours) * 1000:.0f} ms and {max(direct) * 1000:.0f} ms")
        print(f"gpuyard adds {ours_s - direct_s:.2f} s (target at most {TARGET_EXTRA_S} s)")


if __name__ == "__main__":
    main()
