"""What ails a server, in lines: each cause, its cure, and the command for it."""

import shlex
from collections.abc import Iterator

from gpuyard.cli.output import Cell, meter, moment, print_table, say, size, state
from gpuyard.client import Checkup, Gpu, Maintenance, Server, Trouble


def health_lines(server: Server) -> Iterator[str]:
    if server.maintenance:
        yield maintenance_line(server.name, server.maintenance)
    if server.closed and server.status == "online" and not is_cordoned(server):
        yield f"{server.closed} It takes no new work."
    own = [trouble for trouble in server.troubles if trouble.gpu_ordinal is None]
    for trouble in own:
        yield f"{server.name}: {trouble.cause}"
        yield from advice_for(trouble)
    # What a server lacks becomes a trouble, with a cure, as soon as the doctor has looked.
    for problem in () if own else server.problems:
        yield f"{server.name}: {problem.detail}"
    for gpu in server.gpus:
        label = part_label(server, gpu)
        for trouble in server.troubles:
            if trouble.gpu_ordinal == gpu.ordinal:
                yield from _advice(label, trouble.cause, trouble.cure, trouble.command)
        for warning in gpu.warnings:
            yield from _advice(label, warning.cause, warning.cure, warning.command)
        if gpu.maintenance:
            yield maintenance_line(label, gpu.maintenance)


def is_cordoned(target: Server | Gpu) -> bool:
    return target.maintenance is not None and target.maintenance.state != "open"


def part_label(server: Server, gpu: Gpu | None) -> str:
    return server.name if gpu is None else f"GPU {gpu.ordinal} of {server.name}"


def maintenance_line(label: str, maintenance: Maintenance | None) -> str:
    if maintenance is None:
        return f"{label} is open."
    stage = "drained" if maintenance.drained_at else maintenance.state
    line = f"{label} is {stage} ({maintenance.set_by}, {moment(maintenance.set_at)})."
    if stage == "draining" and maintenance.stop_at:
        line += f" What still runs is stopped at {moment(maintenance.stop_at)}."
    return f"{line} Note: {maintenance.note}" if maintenance.note else line


def _advice(subject: str, cause: str, cure: str | None, command: str | None) -> Iterator[str]:
    yield f"{subject}: {cause}"
    yield from _cure(cure, command)


def advice_for(trouble: Trouble) -> Iterator[str]:
    yield from _cure(trouble.cure, trouble.command)
    if trouble.kind == "disk":
        yield f"  From here: gpuyard servers clear-images {shlex.quote(trouble.server_name)}"


def _cure(cure: str | None, command: str | None) -> Iterator[str]:
    if cure:
        yield f"  {cure}"
    if command:
        yield f"  $ {command}"


def print_checkup(checkup: Checkup) -> None:
    rows: list[list[Cell]] = [[finding.check, state(finding.verdict), finding.detail] for finding in checkup.findings]
    print_table(["CHECK", "VERDICT", "FOUND"], rows, empty="Nothing has been checked yet.")
    for finding in checkup.findings:
        if finding.cure:
            say("")
            for line in _advice(finding.check, finding.cure, None, finding.command):
                say(line)
    if checkup.disks:
        say("")
        print_table(
            ["DISK", ">USED", ">FREE", ">FULL"],
            [[d.path, size(d.used_bytes), size(d.free_bytes), meter(d.percent, "{:.2f}%")] for d in checkup.disks],
            empty="",
        )
    for disk in checkup.disks:
        if disk.users:
            say("")
            say(f"What fills {disk.path}:")
            print_table(
                ["NAME", "KIND", "OWNER", ">SIZE"],
                [[user.name, user.kind, user.owner, size(user.size_bytes)] for user in disk.users],
                empty="",
            )
