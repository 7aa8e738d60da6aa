"""Servers, GPUs and images as tables."""

from collections import Counter

from rich.text import Text

from gpuyard.cli.fleet.health_text import health_lines
from gpuyard.cli.output import (
    Cell,
    age,
    image_size,
    meter,
    moment,
    note,
    print_fields,
    print_table,
    say,
    size,
    state,
    styled,
)
from gpuyard.client import Gpu, GpuStatistics, Host, Image, Server, ServerDetails

_PERCENT = "{:.2f}%"


def print_servers(servers: list[Server]) -> None:
    has_pools = any(server.in_cluster for server in servers)
    print_table(
        ["NAME", *["POOL"] * has_pools, "STATUS", "ADDRESS", ">CPU", ">MEMORY", ">DISK", ">FREE", "GPUS"],
        [
            [
                s.name,
                *[s.pool_name] * has_pools,
                _status(s),
                s.ip_address,
                _live(s, s.cpu_percent),
                _live(s, s.memory_percent),
                _live(s, s.disk_percent),
                _free(s),
                _models(s),
            ]
            for s in servers
        ],
        empty="There are no servers; add one with `gpuyard servers add`.",
    )
    for server in servers:
        for line in health_lines(server):
            note(line)
    _note_unwatched(servers)
    if simulated := sum(server.simulated for server in servers):
        note(f"Simulated: {simulated} of {len(servers)}.")


def print_details(server: ServerDetails) -> None:
    host = server.host or Host()
    print_fields(
        {
            "Name": server.name + " (simulated)" * server.simulated,
            "Id": server.id,
            "Pool": server.pool_name if server.in_cluster else None,
            "Status": _status(server),
            "Last online": moment(server.last_online_at),
            "Address": server.ip_address,
            "Host name": host.hostname,
            "System": ", ".join(filter(None, [host.os, host.kernel, host.architecture])) or None,
            "CPUs": host.cpu_count and f"{host.cpu_count} x {host.cpu_model or 'unknown'}",
            "CPU use": _live(server, server.cpu_percent),
            "Memory": host.memory_total_mib and size(host.memory_total_mib * 2**20),
            "Memory use": _live(server, server.memory_percent),
            "GPUs": _models(server),
            "Free GPUs": _free(server),
            "Docker": server.docker.version if server.docker else None,
            "Agent": server.agent_version,
            "Network for tasks on several servers": server.task_address or server.task_network_problem,
            "Booted": moment(host.booted_at),
            "Joined": moment(server.joined_at),
            "Warnings": f"{server.warning_count}; see `gpuyard servers checks`" if server.warning_count else None,
        }
    )
    _print_health(server)


def _print_health(server: Server) -> None:
    if lines := list(health_lines(server)):
        for line in ["", *lines]:
            say(line)
    _note_unwatched([server])


def _note_unwatched(servers: list[Server]) -> None:
    if names := [server.name for server in servers if server.watched is False and server.status == "online"]:
        where = names[0] if len(names) == 1 else f"{len(names)} nodes"
        note(f"No watcher reports from {where}, so use is unknown; see `gpuyard manifest watcher --help`.")


def print_fleet_gpus(servers: list[Server]) -> None:
    print_table(
        ["SERVER", ">GPU", "NAME", "HEALTH", "STATE", ">USE", ">MEMORY"],
        [
            [
                server.name,
                gpu.ordinal,
                gpu.name,
                _health(gpu),
                _state(gpu) if server.status == "online" else _status(server),
                _live(server, gpu.gpu_percent),
                _live(server, gpu.memory_percent),
            ]
            for server in servers
            for gpu in server.gpus
        ],
        empty="No server has reported a GPU.",
    )


def print_gpus(server: Server, readings: list[GpuStatistics]) -> None:
    """GPU is the ordinal that the page shows and that `--gpu` takes."""
    gpus = list(zip(server.gpus, readings, strict=False))
    print_table(
        [">GPU", "NAME", "HEALTH", "STATE", ">USE", ">MEMORY (MiB)", ">TEMP", ">PROCESSES", "DRIVER", "CUDA"],
        [
            [
                row.ordinal,
                gpu.name,
                _health(row),
                _state(row),
                meter(gpu.utilization.gpu, _PERCENT),
                meter(row.memory_percent, f"{row.memory_used_mib} / {row.memory_total_mib} ({_PERCENT})"),
                meter(gpu.temperature.current, "{:.0f} C"),
                styled("N/A", "red") if gpu.processes is None else len(gpu.processes),
                gpu.driver,
                gpu.cuda,
            ]
            for row, gpu in gpus
        ],
        empty="This server has no GPU.",
    )
    processes: list[list[Cell]] = [
        [row.ordinal, p.pid, p.type, p.owner or p.user, p.container_name, p.used_memory, p.command or p.process_name]
        for row, gpu in gpus
        for p in gpu.processes or ()
    ]
    if processes:
        say("")
        print_table([">GPU", ">PID", "TYPE", "OWNER", "CONTAINER", ">MiB", "PROGRAM"], processes, empty="")
    _print_health(server)


def print_images(images: list[Image]) -> None:
    print_table(
        ["REPOSITORY", "TAG", "ID", ">SIZE", "CREATED", "IN USE"],
        [
            [
                image.repository or "<none>",
                image.tag or "<none>",
                image.id.removeprefix("sha256:")[:12],
                image_size(image.size_bytes),
                age(image.created_at),
                {True: "yes", False: "no", None: None}[image.in_use],
            ]
            for image in images
        ],
        empty="This server has no images.",
    )


def _state(gpu: Gpu) -> Text:
    holders = ", ".join(filter(None, [*gpu.owners, gpu.outsider]))
    return state(gpu.availability or "unknown") + styled(holders and f" ({holders})", "")


def _health(gpu: Gpu) -> Text:
    return state(gpu.health) + styled(f" ({' and '.join(gpu.throttles)} throttling)" * bool(gpu.throttles), "")


def _status(server: Server) -> Text:
    """Green means usable."""
    if server.asleep:
        return state("asleep")
    if server.status == "online" and (server.closed or server.has_problem):
        return styled(f"online ({'takes no work' if server.closed else 'in trouble'})", "yellow")
    if server.status == "online" or server.last_online_at is None:
        return state(server.status)
    return state(server.status) + f" ({age(server.last_online_at)})"


def _live(server: Server, percent: float | None) -> Text | None:
    return meter(percent, _PERCENT) if server.status == "online" else None


def _free(server: Server) -> str:
    return f"{sum(gpu.availability == 'free' for gpu in server.gpus)}/{len(server.gpus)}"


def _models(server: Server) -> str:
    models = Counter((gpu.name or "unknown").removeprefix("NVIDIA ") for gpu in server.gpus)
    troubles = Counter(gpu.health for gpu in server.gpus if gpu.health != "ok")
    parts = [f"{count} x {model}" for model, count in models.items()]
    return ", ".join(parts + [f"{count} {health}" for health, count in troubles.items()]) or "none"
