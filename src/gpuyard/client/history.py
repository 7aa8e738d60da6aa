"""Use, memory, temperature and power over time."""

from datetime import datetime, timedelta

from gpuyard.client.connection import Connection, Record
from gpuyard.client.servers import GpuChoice, Server, Servers, gpu_path

RANGES = ("5m", "1h", "6h", "1d", "7d", "30d", "1y")


class Chart(Record, frozen=True, kw_only=True):
    """A mean for each step, or None. Of several GPUs: mean use and memory, the hottest one, and the sum of power."""

    start: datetime
    step_s: int
    gpu_percent: tuple[float | None, ...]
    memory_percent: tuple[float | None, ...]
    temperature_c: tuple[float | None, ...]
    power_w: tuple[float | None, ...]
    problem: str | None = None  # why new figures are not being stored

    @property
    def times(self) -> list[datetime]:
        """When each step begins."""
        return [self.start + timedelta(seconds=step * self.step_s) for step in range(len(self.gpu_percent))]


class History:
    """`span` is one of RANGES. It ends now, or at `until`, which is local time unless it has a zone."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def of_fleet(self, span: str = "1h", *, until: datetime | None = None) -> Chart:
        return self._chart("", span, until)

    def of_server(self, server: Server | str, span: str = "1h", *, until: datetime | None = None) -> Chart:
        return self._chart(f"/servers/{self._servers.id_of(server)}", span, until)

    def of_gpu(self, server: Server | str, gpu: GpuChoice, span: str = "1h", *, until: datetime | None = None) -> Chart:
        """`gpu` is its ordinal, from 1, or its UUID."""
        return self._chart(gpu_path(self._servers.get(server), gpu), span, until)

    def _chart(self, path: str, span: str, until: datetime | None) -> Chart:
        query = {"range": span, "until": (until if until.tzinfo else until.astimezone()).isoformat() if until else None}
        return self._connection.parse(Chart, self._connection.request("GET", f"{path}/history", query=query))
