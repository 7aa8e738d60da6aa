"""When a run began and ended, on the hub's clock. Its server's may be wrong, and may have been set meanwhile."""

from datetime import UTC, datetime

from gpuyard.hub.store.base import now
from gpuyard.protocol.workloads import WorkloadStatus

# These reckon in seconds, since a date from a faulty agent could overflow. `ahead_s` is None before its first report.


def on_hubs_clock(moment: datetime, ahead_s: float | None, earliest: datetime) -> datetime:
    return _since(earliest, moment.timestamp() - (ahead_s or 0))


def start_of(status: WorkloadStatus, ahead_s: float | None, earliest: datetime) -> datetime | None:
    if status.started_at is None:
        return None
    latest_s = now().timestamp() - (_took_s(status) or 0)
    return _since(earliest, min(status.started_at.timestamp() - (ahead_s or 0), latest_s))


def end_of(status: WorkloadStatus, ahead_s: float | None, start: datetime) -> datetime:
    """By its length or by its server's clock. Setting that clock can make either early, so the later one counts."""
    ends_s = []
    if (took_s := _took_s(status)) is not None:
        ends_s.append(start.timestamp() + took_s)
    if status.ended_at and ahead_s is not None:
        ends_s.append(status.ended_at.timestamp() - ahead_s)
    return _since(start, max(ends_s)) if ends_s else now()


def placing_of(status: WorkloadStatus, ahead_s: float | None, earliest: datetime) -> datetime:
    """Of a run that the hub has no record of."""
    return start_of(status, ahead_s, earliest) or end_of(status, ahead_s, earliest)


def _took_s(status: WorkloadStatus) -> float | None:
    start, end = status.started_at, status.ended_at
    return max(0, (end - start).total_seconds()) if start and end else None


def _since(earliest: datetime, at_s: float) -> datetime:
    return datetime.fromtimestamp(min(max(at_s, earliest.timestamp()), now().timestamp()), UTC)
