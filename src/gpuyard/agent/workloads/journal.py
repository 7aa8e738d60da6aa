"""What this agent was told and what it did, one file for each workload. It alone says which containers are ours."""

import asyncio
import heapq
import os
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.edges import Container, NewContainer
from gpuyard.protocol.workloads import Order, WorkloadStatus

TOMBSTONE_LIFE_S = 366 * 24 * 3600
_LOOKED_AT_ONCE = 2000
_GONE = ".gone"  # in place of ".json": the entry of a removed workload, until there is room for its tombstone


class Made(Struct, frozen=True, kw_only=True):
    id: str
    request: NewContainer


class Launch(Struct, frozen=True, kw_only=True):
    """Written before the engine is asked to start. The attempt has run once the container's start time differs."""

    previous_start: datetime | None
    # Where an earlier run's output ends. Docker can date a line before its run's start, or after its end.
    log_after: datetime | None = None
    boot_id: str | None = None
    uptime_s: float = 0  # when it was written, by the clock that nobody can set

    @classmethod
    def of(cls, container: Container, boot_id: str) -> "Launch":
        start, log_after = container.started_at, datetime.now(UTC) if container.ended_at else None
        return cls(previous_start=start, log_after=log_after, boot_id=boot_id, uptime_s=time.monotonic())

    def run_s(self, started_at: datetime, until: datetime, boot_id: str) -> float:
        """A clock that was set ahead meanwhile must not use up a time limit."""
        by_clock_s = (until - started_at).total_seconds()
        since_s = time.monotonic() - self.uptime_s
        return min(by_clock_s, since_s) if boot_id == self.boot_id else by_clock_s


class Entry(Struct, frozen=True, kw_only=True):
    """Every later agent reads it, with all the types in it: a new field needs a default, and none can be renamed."""

    order: Order
    status: WorkloadStatus
    past_attempt_ids: tuple[str, ...] = ()
    launch: Launch | None = None
    container: Made | None = None
    creating: NewContainer | None = None  # written before the engine is asked; its random name finds it again
    replaced_ids: tuple[str, ...] = ()  # containers whose files have moved on, still to be removed
    saved_image_ids: tuple[str, ...] = ()  # oldest first
    outworn_image_ids: tuple[str, ...] = ()  # saved ones that a flat image has replaced, still to be removed
    stopped: bool = False  # it was once told to stop while it ran

    def as_tombstone(self) -> "Entry":
        """It outlives the workload, and must not keep its secrets."""
        return replace(
            self,
            order=replace(self.order, want="removed", spec=replace(self.order.spec, env={}, command=None)),
            status=replace(self.status, phase="removed", pull=None, mig_uuid=None, problem=None),
            container=None,
            creating=None,
            replaced_ids=(),
            saved_image_ids=(),
        )


class Journal:
    """Opening one blocks."""

    def __init__(self, data: Path) -> None:
        self._live, self._removed, self._logs = data / "journal", data / "removed", data / "logs"
        stored_id = folder.read(data / "journal-id.json", str)
        self.id = stored_id or secrets.token_hex(16)
        if stored_id is None:
            folder.write(data / "journal-id.json", self.id)
        self.entries_at_start = live_entries(data)
        gone = (folder.read(path, Entry) for path in self._live.glob(f"*{_GONE}"))
        self.unwritten_tombstones = [entry.as_tombstone() for entry in gone if entry]
        for path in self._removed.glob("*"):
            if path.stat().st_mtime < time.time() - TOMBSTONE_LIFE_S:
                path.unlink()

    def tombstone(self, workload_id: str) -> Entry | None:
        return folder.read(self._removed / _file_name(workload_id), Entry)

    def tombstones(self, after: str, within_s: int, count: int) -> tuple[list[Entry], str | None]:
        """At most `count` of the recent ones, and the `after` for the next, unless these are the last. It blocks."""
        if not self._removed.exists():
            return [], None
        with os.scandir(self._removed) as files:
            names = heapq.nsmallest(_LOOKED_AT_ONCE, (f.name for f in files if f.name > after and f.name[0] != "."))
        found, since_s = [], time.time() - within_s
        for name in names:
            path = self._removed / name
            if path.stat().st_mtime >= since_s and (entry := folder.read(path, Entry)):
                found.append(entry)
                if len(found) == count:
                    return found, name
        return found, names[-1] if len(names) == _LOOKED_AT_ONCE else None

    async def write(self, entry: Entry) -> None:
        await asyncio.to_thread(self._write, entry)

    def forget(self, workload_id: str) -> None:
        with suppress(OSError):  # an entry that stays is forgotten again after the next start
            (self._live / _file_name(workload_id)).unlink()

    async def earlier_log(self, workload_id: str) -> str:
        """The output of the containers that this workload has left behind."""
        return await asyncio.to_thread(folder.read, self._logs / _file_name(workload_id), str) or ""

    async def keep_log(self, workload_id: str, text: str) -> None:
        await asyncio.to_thread(folder.write, self._logs / _file_name(workload_id), text)

    def _write(self, entry: Entry) -> None:
        name = _file_name(entry.order.workload_id)
        live = self._live / name
        if entry.status.phase != "removed":
            folder.write(live, entry)
            return
        with suppress(OSError):
            (self._logs / name).unlink()
        with suppress(OSError):  # a full disk has room for a new name, though not for a new file
            live.replace(live.with_suffix(_GONE))
        folder.write(self._removed / name, entry)
        for path in (live, live.with_suffix(_GONE)):
            with suppress(OSError):  # an entry that stays is removed again at the next start
                path.unlink()


def live_entries(data: Path) -> list[Entry]:
    return [entry for path in (data / "journal").glob("*.json") if (entry := folder.read(path, Entry))]


def _file_name(workload_id: str) -> str:
    return f"{folder.name_for(workload_id)}.json"
