"""Hands each node the statuses of its runs, as its agent's message would."""

from gpuyard.hub.results.collector import Collector
from gpuyard.hub.state import Hub
from gpuyard.protocol.link import Statuses
from gpuyard.protocol.workloads import WorkloadStatus


class Shown:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._places: dict[str, str] = {}  # by workload
        self._statuses: dict[str, dict[str, WorkloadStatus]] = {}  # by server, as are the next two
        self._collectors: dict[str, Collector] = {}
        self._changed: set[str] = set()

    def put(self, server_id: str, status: WorkloadStatus) -> None:
        if self._statuses.get(server_id, {}).get(status.workload_id) != status:
            self.drop(status.workload_id)
            self._places[status.workload_id] = server_id
            self._statuses.setdefault(server_id, {})[status.workload_id] = status
            self._changed.add(server_id)

    def drop(self, workload_id: str) -> None:
        if server_id := self._places.pop(workload_id, None):
            del self._statuses[server_id][workload_id]
            self._changed.add(server_id)

    def publish(self) -> None:
        while self._changed:
            server_id = self._changed.pop()
            statuses = tuple(self._statuses[server_id].values())
            if node := self._hub.fleet.find(server_id):
                node.take_statuses(Statuses(workloads=statuses))
            if server_id not in self._collectors:
                self._collectors[server_id] = Collector(self._hub, server_id)
            self._collectors[server_id].follow(statuses)
            if not statuses:
                del self._statuses[server_id], self._collectors[server_id]

    def close(self) -> None:
        for collector in self._collectors.values():
            collector.close()
