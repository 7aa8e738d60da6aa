"""One running attempt, as it is watched."""

from collections.abc import Sequence
from datetime import UTC, datetime

from gpuyard.agent.edges import Meters
from gpuyard.agent.load.gpu_use import GpuUse
from gpuyard.agent.load.kernels import Kernel
from gpuyard.agent.load.series import Series
from gpuyard.agent.load.share_guard import EXCEEDED, ShareGuard
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.load import MAX_NEWS, Load, News, Used
from gpuyard.protocol.workloads import ContainerSpec

METER_INTERVAL_S = 10.0
FATAL_WITHIN_S = 60
# Above what an idle notebook or editor needs to serve an open tab.
BUSY_FROM_CPUS = 0.1
BUSY_FROM_BYTES_S = 50_000
_OUT_OF_MEMORY = Problem(
    code="process-out-of-memory",
    detail="It ran out of memory, and one of its processes was ended. Use less, or start it with more.",
)


class Attempt:
    def __init__(self, attempt_id: str, container_id: str, spec: ContainerSpec, now_s: float) -> None:
        self.attempt_id, self.container_id, self.spec = attempt_id, container_id, spec
        self.series = Series()
        self.news: tuple[News, ...] = ()
        self.guard = ShareGuard(spec.share.memory_mib) if spec.share and spec.share.memory_mib else None
        self.active_at_s = self.meter_at_s = self._began_s = now_s
        self._metered: tuple[Meters, float] | None = None
        self._kernel_activity = ""
        self._working: set[str | None] = set()

    def take_gpus(self, use: GpuUse, now_s: float) -> None:
        self.series.add(Load(gpu_percent=use.percent, gpu_memory_mib=use.memory_mib), 1)
        self._working |= use.working
        if use.may_be_busy:
            self.active_at_s = now_s

    def take_meters(self, meters: Meters | None, now_s: float) -> None:
        # Often at first, so that a short task is measured too.
        self.meter_at_s = now_s + min(METER_INTERVAL_S, (now_s - self._began_s) / 2)
        if meters is None:
            self.active_at_s = now_s  # unknown is not idle
            return
        cpus, span_s = None, 1.0
        if self._metered:
            before, span_s = self._metered[0], now_s - self._metered[1]
            cpus = max(0.0, meters.cpu_s - before.cpu_s) / span_s
            if cpus >= BUSY_FROM_CPUS or (meters.moved_bytes - before.moved_bytes) / span_s >= BUSY_FROM_BYTES_S:
                self.active_at_s = now_s
        if meters.out_of_memory_count > (self._metered[0].out_of_memory_count if self._metered else 0):
            self.tell(_OUT_OF_MEMORY)
        self._metered = meters, now_s
        self.series.add(Load(cpus=cpus, memory_mib=meters.memory_mib), span_s)
        self.series.end_step(datetime.now(UTC))

    def take_kernels(self, kernels: Sequence[Kernel], now_s: float) -> None:
        latest = max((kernel.last_activity for kernel in kernels), default="")
        if latest > self._kernel_activity or any(kernel.execution_state == "busy" for kernel in kernels):
            self.active_at_s = now_s
        self._kernel_activity = max(latest, self._kernel_activity)

    def tell(self, problem: Problem) -> None:
        others = [news for news in self.news if news.problem.code != problem.code]
        self.news = (*others, News(at=datetime.now(UTC), problem=problem))[-MAX_NEWS:]

    def fatal_news(self) -> Problem | None:
        """Where gpuyard itself has just ended one of its processes."""
        recent = (news.problem for news in self.news if (datetime.now(UTC) - news.at).total_seconds() < FATAL_WITHIN_S)
        return next((problem for problem in recent if problem.code == EXCEEDED), None)

    def idle_s(self, now_s: float) -> int:
        return int(now_s - self.active_at_s) // 60 * 60

    def used(self) -> Used:
        mean = self.series.whole.mean()
        busy_gpus = None if mean.gpu_percent is None else len(self._working)
        return Used(mean=mean, peak=self.series.whole.peak(), busy_gpus=busy_gpus)
