"""What would stop if a server went down."""

import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from posixpath import basename

from gpuyard.hub.live.outside import has_outside_work, outside_processes
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.schemas import RunningWork
from gpuyard.protocol.workloads import ENDED
from gpuyard.shared.listing import first_names

MOST_NAMED = 3


def is_off(server: LiveServer) -> bool:
    """Then nothing runs, whatever the ledger still holds."""
    return server.power.state == "off" and not server.online


def work_on(server: LiveServer) -> list[RunningWork]:
    """gpuyard's workloads, and whatever else uses a GPU. An offline server's workloads may well be running."""
    holdings = server.record.holdings
    work = [RunningWork(name=holding.name, owner=holding.owner, outside=False) for holding in holdings]
    if not server.online:
        return work
    # The ledger lacks work that began after the backup from which the hub was restored.
    known = {holding.workload_id for holding in holdings}
    work += [
        RunningWork(name=server.container_name(status.docker_id) or id, owner=None, outside=True)
        for id, status in server.work.statuses.items()
        if id not in known and status.phase not in ENDED
    ]
    own = {status.docker_id for status in server.work.statuses.values() if status.docker_id}
    outside: dict[object, RunningWork] = {}
    for ordinal, gpu in enumerate(server.gpus, 1):
        if not has_outside_work(gpu, own, server.work.thousandths[gpu.uuid]):
            continue
        processes = outside_processes(gpu, own)
        for process in processes:
            program = f"{basename(process.name or 'process')} ({process.pid})"
            name = server.container_name(process.container_id) or program
            outside[process.container_id or process.pid] = RunningWork(name=name, owner=process.user, outside=True)
        if not processes:
            outside[gpu.uuid] = RunningWork(name=f"unlisted work on GPU {ordinal}", owner=None, outside=True)
    # Jobs outlive a driver mismatch, but no process can be listed. All that is known is who was given a GPU.
    if server.report and server.report.gpu_problem and server.inventory:
        for each in server.inventory.containers:
            if each.running and each.gpu_uuids and not each.workload_id:
                outside[each.id] = RunningWork(name=each.name, owner=None, outside=True)
    return [*work, *outside.values()]


def other_containers(server: LiveServer, work: list[RunningWork]) -> list[str]:
    """These stop too. They hold nothing up, or a monitoring container would keep a server from ever draining."""
    named = {each.name for each in work}
    containers = server.inventory.containers if server.online and server.inventory else ()
    return sorted(each.name for each in containers if each.running and not each.workload_id and each.name not in named)


def in_words(work: list[RunningWork]) -> str:
    return first_names([f"{each.name} of {each.owner}" if each.owner else each.name for each in work], MOST_NAMED)


def runs_the_hub(server: LiveServer) -> bool:
    host = server.record.host
    if host is None or host.simulated:
        return False
    if host.machine_id and _own_machine_id():
        return host.machine_id == _own_machine_id()
    return host.hostname == socket.gethostname()


@cache
def _own_machine_id() -> str:
    with suppress(OSError):
        return Path("/etc/machine-id").read_text().strip()
    return ""
