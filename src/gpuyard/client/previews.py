"""What would become of a request, before it is made."""

from datetime import datetime

from gpuyard.client.connection import Record


class AskedSize(Record, frozen=True, kw_only=True):
    gpus: int
    servers: int = 1
    gpu_models: tuple[str, ...] = ()
    gpu_share: float | None = None
    gpu_memory_mib: int | None = None
    mig_profile: str | None = None
    cpus: float | None = None
    memory_mib: int | None = None
    time_limit_s: int | None = None


class Outlook(Record, frozen=True, kw_only=True):
    reason: str | None = None
    reason_code: str | None = None
    estimated_start: datetime | None = None
    no_estimate_reason: str | None = None  # why there is no estimated_start


class Offer(Outlook, frozen=True, kw_only=True):
    size: AskedSize
    label: str  # such as "2 GPUs"
    starts_now: bool
    must_leave_at: datetime | None = None  # when someone's booking will stop it


class Preview(Offer, frozen=True, kw_only=True):
    possible: bool  # False: it could never start as it is, and would be refused
    sooner: tuple[Offer, ...] = ()  # smaller or shorter requests, each of which starts sooner than the one before
    nearest: Offer | None = None  # where it is not possible: the nearest request that is
