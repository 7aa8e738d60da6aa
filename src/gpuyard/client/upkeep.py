"""Checks, maintenance and drills."""

from gpuyard.client.connection import NULL, Connection
from gpuyard.client.health import Checkup
from gpuyard.client.servers import Gpu, GpuChoice, Server, ServerDetails, Servers, gpu_path
from gpuyard.client.work import Work

_CHECK_TIMEOUT_S = 90


class Upkeep:
    """With `gpu`, a call concerns that GPU alone. A `note` of None keeps the present one, and "" removes it."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def checkup(self, server: Server | str, *, again: bool = False) -> Checkup:
        """What the doctor last found or, with `again`, what it finds now."""
        path = f"/servers/{self._servers.id_of(server)}/checkup"
        if not again:
            return self._connection.get(Checkup, path)
        return self._connection.parse(Checkup, self._connection.request("POST", path, timeout_s=_CHECK_TIMEOUT_S))

    def cordon(self, server: Server | str, *, gpu: GpuChoice | None = None, note: str | None = None) -> ServerDetails:
        """It takes no new work. What runs goes on."""
        return self._maintain(server, gpu, "cordoned", note)

    def drain(
        self, server: Server | str, *, gpu: GpuChoice | None = None, note: str | None = None, grace_s: int | None = None
    ) -> ServerDetails:
        """It takes no new work, and owners are asked to leave. After `grace_s`, what still runs is stopped."""
        return self._maintain(server, gpu, "draining", note, grace_s=grace_s)

    def work(self, server: Server | str, *, gpu: GpuChoice | None = None) -> list[Work]:
        """The containers and tasks that a drain would wait for or stop."""
        details = self._servers.get(server)
        uuid = None if gpu is None else details.gpu(gpu).uuid
        return list(self._connection.pages(Work, f"/servers/{details.id}/work", gpu_uuid=uuid))

    def open(self, server: Server | str, *, gpu: GpuChoice | None = None) -> ServerDetails:
        """Ends a cordon or a drain, and removes its note."""
        return self._maintain(server, gpu, "open", "")

    def set_note(self, server: Server | str, note: str, *, gpu: GpuChoice | None = None) -> ServerDetails:
        return self._maintain(server, gpu, None, note)

    def forget_gpu(self, server: Server | str, gpu: GpuChoice) -> None:
        """Only one that its server no longer lists."""
        details = self._servers.get(server)
        self._connection.request("DELETE", gpu_path(details, gpu))

    def inject(self, server: Server | str, fault: str, *, gpu: GpuChoice | None = None, active: bool = True) -> None:
        """Has a simulated server act a fault out or, with `active=False`, end it."""
        details = self._servers.get(server)
        body = {"fault": fault, "gpu_uuid": None if gpu is None else details.gpu(gpu).uuid, "active": active}
        self._connection.request("PUT", f"/servers/{details.id}/drills", body)

    def _maintain(
        self, server: Server | str, gpu: GpuChoice | None, state: str | None, note: str | None, **more: int | None
    ) -> ServerDetails:
        details = self._servers.get(server)
        target: Server | Gpu = details if gpu is None else details.gpu(gpu)
        before = target.maintenance
        body = {
            "state": state or (before.state if before else "open"),
            "note": before.note if before and note is None else note,
            **more,
        }
        path = f"/servers/{details.id}" if gpu is None else gpu_path(details, gpu)
        # To the hub a null `grace_s` takes an earlier deadline away, and a missing one keeps it.
        answer = self._connection.request(
            "PUT", f"{path}/maintenance", {k: NULL if v is None else v for k, v in body.items()}
        )
        return self._connection.parse(ServerDetails, answer)
