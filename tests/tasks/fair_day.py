"""A busy day on two real servers with two GPUs each: a sweep takes them all, and then two more people come."""

import json
import time
from collections import Counter
from types import SimpleNamespace

from tests.lab import BUSYBOX, wait_until
from tests.tasks.command import gpuyard

GPUS = 4
SINGLES = 2
# The first runs hold every GPU until the others have submitted.
RUN = "echo run {n}; [ {n} -gt 4 ] || until [ -e /tmp/go ]; do sleep .1; done"
MEET = (
    "if [ $PET_NODE_RANK = 0 ]; then nc -l -p $PET_MASTER_PORT -e echo hello && echo served; "
    "else until nc $PET_MASTER_ADDR $PET_MASTER_PORT 2>/dev/null; do sleep .1; done; fi"
)


def play(real, servers, runs):
    """Its tasks once all have ended, and how often Docker started a container of each run."""
    began_s, hub = time.time(), real.hub
    regular, newcomer, trainer = (hub.user(name) for name in ("regular", "newcomer", "trainer"))

    def submit(user, line):
        return json.loads(gpuyard(hub, f"submit --json --image {BUSYBOX} {line}", user=user).stdout)

    def tasks_of(user):
        return json.loads(gpuyard(hub, "tasks --json", user=user).stdout)[::-1]

    submit(regular, f"--name sweep --grid n={','.join(str(n + 1) for n in range(runs))} -- '{RUN}'")
    wait_until(lambda: [task["state"] for task in tasks_of(regular)[:GPUS]] == ["running"] * GPUS, "a full yard")
    for n in range(SINGLES):
        submit(newcomer, f"--name single-{n} -- echo single {n}")
    submit(trainer, f"--name gang --servers 2 --gpus 2 -- '{MEET}'")
    engines = {server.id: server.engine for server in servers}
    for task in tasks_of(regular)[:GPUS]:
        engines[task["assigned_server_id"]].docker("exec", task["docker_id"], "touch", "/tmp/go")

    gpuyard(hub, "tasks wait gang --timeout 90s", user=trainer)
    gpuyard(hub, "tasks wait single-0 single-1 --timeout 90s", user=newcomer)
    gpuyard(hub, "sweeps show sweep --follow", user=regular)
    window = "--since", f"{began_s:f}", "--until", f"{time.time():f}", "--filter", "event=start"
    label = '{{index .Actor.Attributes "gpuyard.workload"}}'
    starts = Counter(id_ for e in engines.values() for id_ in e.docker("events", *window, "--format", label).split())
    return SimpleNamespace(
        sweep=tasks_of(regular), singles=tasks_of(newcomer), gang=tasks_of(trainer)[0], starts=starts
    )
