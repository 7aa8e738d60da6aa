"""Keeps one container to its share of a GPU's memory, which no hardware does."""

from posixpath import basename
from typing import NamedTuple

from gpuyard.agent.load.gpu_use import GpuUse
from gpuyard.protocol.facts import Problem

KILL_AFTER_S = 5
EXCEEDED = "share-exceeded"


class Verdict(NamedTuple):
    news: Problem | None = None
    end_pid: int | None = None
    force: bool = False


class ShareGuard:
    def __init__(self, limit_mib: int) -> None:
        self._limit_mib = limit_mib
        self._over_since_s: float | None = None
        self._ending: tuple[int, float] | None = None  # a PID, and when it was asked to end

    def judge(self, use: GpuUse, grace_s: int | None, now_s: float) -> Verdict:
        if (use.memory_mib or 0) <= self._limit_mib:
            self._over_since_s = self._ending = None
            return Verdict()
        figures = f"{use.memory_mib:,} MiB of GPU memory, and its share is {self._limit_mib:,} MiB"
        if self._over_since_s is None:
            self._over_since_s = now_s
            threat = "Others share that GPU" if grace_s is None else f"Its largest process is ended in {grace_s} s"
            return Verdict(Problem(code="over-share", detail=f"It uses {figures}. {threat}; free some."))
        if grace_s is None or now_s - self._over_since_s < grace_s:
            return Verdict()
        # One at a time: the rest may fit once the driver has freed this one's memory.
        if self._ending and any(process.pid == self._ending[0] for process in use.processes):
            return (
                Verdict(end_pid=self._ending[0], force=True) if now_s - self._ending[1] >= KILL_AFTER_S else Verdict()
            )
        largest = max(use.processes, key=lambda process: process.used_memory_mib or 0)
        self._ending = largest.pid, now_s
        name = basename(largest.name or "largest")[:100]
        detail = f"gpuyard ended its {name} process: it used {figures}. Use less, or start it with a larger share."
        return Verdict(Problem(code=EXCEEDED, detail=detail), largest.pid)
