"""Each GPU's MIG mode, its instances, and what could still be cut from it."""

from gpuyard.client.connection import Connection, Record
from gpuyard.client.servers import GpuChoice, Server, Servers, gpu_path
from gpuyard.client.work import Work

_MODE_TIMEOUT_S = 150


class MigInstance(Record, frozen=True, kw_only=True):
    uuid: str | None = None  # None until it has been made
    profile: str | None = None
    slice_start: int | None = None
    slice_count: int | None = None
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    work: Work | None = None  # None where gpuyard did not make it


class MigOffer(Record, frozen=True, kw_only=True):
    profile: str
    memory_mib: int
    slice_count: int
    free_starts: tuple[int, ...]
    count: int  # how many more fit together


class GpuMig(Record, frozen=True, kw_only=True):
    gpu_uuid: str
    ordinal: int
    enabled: bool
    pending: bool | None = None  # the mode after the GPU's next reset
    reset_command: str | None = None  # set while that differs from its mode now
    slice_count: int | None = None
    instances: tuple[MigInstance, ...] = ()
    offers: tuple[MigOffer, ...] = ()
    busy: str | None = None  # why its mode cannot be changed now


class MigModeOutcome(Record, frozen=True, kw_only=True):
    outcome: str  # done, reset-needed or reboot-needed
    detail: str
    command: str | None = None


class Mig:
    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def set_mode(self, server: Server | str, gpu: GpuChoice, *, enabled: bool) -> MigModeOutcome:
        """Only for an idle GPU."""
        path = f"{gpu_path(self._servers.get(server), gpu)}/mig"
        answer = self._connection.request("PUT", path, {"enabled": enabled}, timeout_s=_MODE_TIMEOUT_S)
        return self._connection.parse(MigModeOutcome, answer)

    def list(self, server: Server | str) -> list[GpuMig]:
        """One for each GPU that can do MIG."""
        return list(self._connection.pages(GpuMig, f"/servers/{self._servers.id_of(server)}/mig"))
