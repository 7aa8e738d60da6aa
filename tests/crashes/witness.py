"""What really happened on an engine, recorded with no help from gpuyard."""

import contextlib
import json
import threading
from typing import NamedTuple

import httpx

# Docker calls it before a container with GPUs runs. Its events name no GPU, and those of its own restart get lost.
_HOOK = r"""#!/bin/sh
state=$(cat)
field() { echo "$state" | sed -E "s/.*\"$1\":\"([^\"]*)\".*/\1/"; }
gpus=$(grep -o 'NVIDIA_VISIBLE_DEVICES=GPU[^"]*' "$(field bundle)/config.json" | tail -1 | cut -d= -f2)
ids() { grep -shoE 'ENGINE/[0-9a-f]{64}' /dev/null "$@" | sort -u | cut -d/ -f2 | paste -sd,; }
unborn=$(ids $(grep -slF 'runc:[2:INIT]' /proc/[0-9]*/comm | sed 's/comm$/cgroup/'))
echo "$(date +%s.%N) $(field id) $gpus $(ids /proc/[0-9]*/cgroup) ,$unborn" >>RECORD
"""


class Event(NamedTuple):
    at_s: float
    action: str
    docker_id: str
    workload_id: str | None
    exit_code: int | None


class GpuStart(NamedTuple):
    at_s: float
    docker_id: str
    gpu_uuids: set[str]
    alive_ids: set[str]  # the containers that had a process at that moment
    unborn_ids: set[str]  # those of them in which runc was still waiting to run a program


class Witness:
    def __init__(self, engine):
        self._socket = engine.docker_host.removeprefix("unix://")
        self._record = engine.folder / "gpu-starts"
        self._record.touch()
        hook = _HOOK.replace("ENGINE", engine.name).replace("RECORD", str(self._record))
        (engine.folder / "bin/nvidia-container-runtime-hook").write_text(hook)
        self._events = set()
        self._closed = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def events(self):
        return sorted(self._events.copy(), key=lambda event: event.at_s)

    def gpu_starts(self):
        lines = (line.split() for line in self._record.read_text().splitlines())
        return [GpuStart(float(at_s), id_, *(set(each.split(",")) for each in lists)) for at_s, id_, *lists in lines]

    def close(self):
        self._closed.set()

    def _follow(self):
        query = {"since": "1", "filters": json.dumps({"type": ["container"]})}
        with httpx.Client(transport=httpx.HTTPTransport(uds=self._socket, verify=False), timeout=None) as docker:
            while not self._closed.wait(0.1):
                with (
                    contextlib.suppress(httpx.HTTPError),
                    docker.stream("GET", "http://-/events", params=query) as feed,
                ):
                    for event in map(json.loads, feed.iter_lines()):
                        self._events.add(_read(event))


def _read(event):
    facts = event["Actor"]["Attributes"]
    exit_code = int(facts["exitCode"]) if "exitCode" in facts else None
    return Event(
        event["timeNano"] / 1e9, event["Action"], event["Actor"]["ID"], facts.get("gpuyard.workload"), exit_code
    )
