"""What ails a server or a GPU, and what an admin has done about it."""

from datetime import datetime

from gpuyard.client.connection import Record


class Fault(Record, frozen=True, kw_only=True):
    code: str
    cause: str
    cure: str
    command: str | None = None


class Trouble(Record, frozen=True, kw_only=True):
    key: str  # the same for as long as the trouble lasts
    kind: str  # offline, gpu-fault, heat, disk, driver-mismatch or check
    server_id: str  # empty for a whole pool, whose name is then `server_name`
    server_name: str
    gpu_uuid: str | None = None
    gpu_ordinal: int | None = None
    cause: str
    cure: str | None = None
    command: str | None = None


class Maintenance(Record, frozen=True, kw_only=True):
    state: str  # open (a note alone), cordoned or draining
    set_by: str
    set_at: datetime
    note: str | None = None
    stop_at: datetime | None = None  # when a drain stops what still runs
    drained_at: datetime | None = None


class Finding(Record, frozen=True, kw_only=True):
    check: str
    code: str
    verdict: str  # ok, warning or fault
    detail: str
    cure: str | None = None
    command: str | None = None
    blocks: str | None = None  # gpu-work or all-work


class DiskUser(Record, frozen=True, kw_only=True):
    kind: str
    name: str
    size_bytes: int
    owner: str | None = None


class Disk(Record, frozen=True, kw_only=True):
    path: str
    used_bytes: int
    free_bytes: int
    percent: float
    users: tuple[DiskUser, ...] = ()  # largest first; measured once it is filling up


class Drill(Record, frozen=True, kw_only=True):
    fault: str
    gpu_uuid: str | None = None


class Checkup(Record, frozen=True, kw_only=True):
    findings: tuple[Finding, ...]
    disks: tuple[Disk, ...] = ()
    drills: tuple[Drill, ...] | None = None  # the injected faults; None where the server is real
