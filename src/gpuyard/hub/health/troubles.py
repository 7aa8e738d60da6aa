"""The one rule for what is wrong with a server now. The Overview shows it, and alerts follow it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from gpuyard.gpu.errors import DriverMismatch
from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.live.server import LiveServer, is_hot

Kind = Literal[
    "offline", "gpu-fault", "heat", "disk", "driver-mismatch", "check", "backup", "restore", "pool", "standby"
]
THE_HUB = ""  # in place of a server's id
_LONGEST_KEY = 300  # it is indexed, and a server chooses its end


@dataclass(frozen=True, kw_only=True)
class Trouble:
    key: str  # the same for as long as the trouble lasts
    kind: Kind
    server_id: str
    server_name: str
    gpu_uuid: str | None = None
    gpu_ordinal: int | None = None
    cause: str
    cure: str | None
    command: str | None = None


def of_the_hub(kind: Kind) -> partial[Trouble]:
    return partial(Trouble, key=kind, kind=kind, server_id=THE_HUB, server_name="the hub")


def troubles_of(server: LiveServer) -> list[Trouble]:
    """Of an offline server nothing is known but that it is offline."""
    return list(_troubles(server)) if server.derived(_has_any) else []


def has_problem(server: LiveServer) -> bool:
    """Other than being offline. It does not follow a report's figures."""
    troubled = any(trouble.kind != "offline" for trouble in troubles_of(server))
    return troubled or bool(server.problems) or any(gpu.health != "ok" for gpu in server.gpus)


def _has_any(server: LiveServer) -> bool:
    """Their wording can change with each report, and this cannot."""
    return any(_troubles(server))


def _troubles(server: LiveServer) -> Iterator[Trouble]:
    return _while_online(server) if server.online else _while_offline(server)


def _trouble(server: LiveServer, kind: Kind, part: object = "") -> partial[Trouble]:
    key = f"{server.id}/{kind}/{part}"[:_LONGEST_KEY]
    return partial(Trouble, key=key, kind=kind, server_id=server.id, server_name=server.name)


def _while_offline(server: LiveServer) -> Iterator[Trouble]:
    record = server.record
    taken_down = server.power.down_on_purpose or (record.is_cordoned() and not record.holdings)
    if not server.has_agent:
        if (record.last_online_at or server.heard_at) and not taken_down:
            cure = "See `kubectl describe node`." if server.link else "Check its pool's API server and kubeconfig."
            yield _trouble(server, "offline")(cause=server.absence or "", cure=cure)
    elif server.power.wake_failed:
        yield _trouble(server, "offline")(
            cause="The server was asleep, and did not wake when it was needed.",
            cure="The log has the cause. Check its BMC or Wake-on-LAN, and power it on.",
        )
    elif record.last_online_at and not (taken_down or server.is_arriving):
        yield _trouble(server, "offline")(
            cause="The server does not answer.",
            cure="Check its power and network; if it is up, restart its agent.",
            command="sudo systemctl restart gpuyard-agent",
        )


def _while_online(server: LiveServer) -> Iterator[Trouble]:
    faults = [finding for finding in server.checkup.findings if finding.verdict == "fault"]
    problem = server.report.gpu_problem if server.report else None
    if problem is None:
        for ordinal, gpu in enumerate(server.gpus, 1):
            if gpu.health != "ok":
                yield _fault(server, gpu, ordinal)
            if is_hot(gpu):
                yield _heat(server, gpu, ordinal)
    elif server.gpus or problem.code == DriverMismatch.code:  # a server that never had a GPU needs no driver
        # One trouble for the driver, not one for each GPU behind it. The doctor has the command, once it has looked.
        found = next((finding for finding in faults if finding.check == "driver"), None)
        yield _trouble(server, "driver-mismatch" if problem.code == DriverMismatch.code else "gpu-fault")(
            cause=found.detail if found else problem.detail,
            cure=found.cure if found else None,
            command=found.command if found else None,
        )
    # Findings of one check share a key, so that two full disks are one trouble.
    for check, finding in {finding.check: finding for finding in reversed(faults)}.items():
        if check != "driver":
            trouble = _trouble(server, "disk") if check == "disk" else _trouble(server, "check", check)
            yield trouble(cause=finding.detail, cure=finding.cure, command=finding.command)


def _fault(server: LiveServer, gpu: GpuReading, ordinal: int) -> Trouble:
    return _trouble(server, "gpu-fault", server.device_uuid(gpu.uuid) or gpu.index)(
        gpu_uuid=gpu.uuid,
        gpu_ordinal=ordinal,
        cause=gpu.fault.cause if gpu.fault else f"The GPU is {gpu.health}.",
        cure=gpu.fault.cure if gpu.fault else None,
        command=gpu.fault.command if gpu.fault else None,
    )


def _heat(server: LiveServer, gpu: GpuReading, ordinal: int) -> Trouble:
    heat = "too hot" if gpu.temperature_c is None else f"at {gpu.temperature_c} °C"
    return _trouble(server, "heat", server.device_uuid(gpu.uuid) or gpu.index)(
        gpu_uuid=gpu.uuid,
        gpu_ordinal=ordinal,
        cause=f"The GPU is {heat}{', and has slowed down to cool' if 'thermal' in gpu.throttles else ''}.",
        cure="Check its fans, the server's airflow and the room's cooling.",
    )
