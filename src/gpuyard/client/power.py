"""Switching servers on and off, and setting up what does it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import islice
from typing import Literal, TypedDict, Unpack
from urllib.parse import quote

import httpx

from gpuyard.client.connection import Connection, R, Record
from gpuyard.client.servers import Server, Servers
from gpuyard.client.waiting import Limit, looks, until

Action = Literal["on", "off", "reboot"]
_TEST_TIMEOUT_S = 150


class PowerOperation(Record, frozen=True, kw_only=True):
    id: str
    server_id: str
    server_name: str
    actor: str
    action: str
    force: bool
    method: str  # ipmi, redfish, agent or wake-on-lan
    state: str  # draining, preparing, sending, settling, and then succeeded, failed or cancelled
    detail: str
    created_at: datetime
    reason_code: str | None = None
    ended_at: datetime | None = None


class PowerProgress(Record, frozen=True, kw_only=True):
    id: str
    action: str
    state: str
    detail: str


class PowerStatus(Record, frozen=True, kw_only=True):
    state: str | None = None  # on, off, powering-on or powering-off
    bmc_problem: str | None = None
    possible: tuple[str, ...] = ()  # the actions for which there is a method now
    operation: PowerProgress | None = None  # under way, or failed a short while ago
    asleep: bool = False  # switched off for being idle, and woken when work needs it
    waking: bool = False


class ServerSleep(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    state: str  # awake, asleep, waking or wake-failed
    stays_on: str | None = None  # why it is not switched off, worded to follow its name
    sleeps_at: datetime | None = None
    hours_asleep: float = 0
    saved_kwh: float | None = None


class ServerPower(Record, frozen=True, kw_only=True):
    id: str
    name: str
    status: str
    power: PowerStatus


class PowerRefusal(Record, frozen=True, kw_only=True):
    server_id: str
    code: str
    detail: str


class PowerStarted(Record, frozen=True, kw_only=True):
    operations: tuple[PowerOperation, ...]
    refused: tuple[PowerRefusal, ...]


class RunningWork(Record, frozen=True, kw_only=True):
    name: str
    outside: bool
    owner: str | None = None


class PowerPreview(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    work: tuple[RunningWork, ...]
    other_containers: tuple[str, ...]
    no_way_back: bool  # nothing could switch it on again
    runs_the_hub: bool
    method: str | None = None
    refusal: PowerRefusal | None = None


class Bmc(Record, frozen=True, kw_only=True):
    protocol: str
    host: str
    port: int
    username: str
    system: str | None = None
    certificate_sha256: str | None = None


class BmcLogin(TypedDict, total=False):
    protocol: str  # ipmi or redfish
    host: str
    username: str
    password: str | None
    port: int | None
    system: str | None
    certificate_sha256: str | None


class BmcTest(Record, frozen=True, kw_only=True):
    ok: bool
    detail: str
    code: str | None = None
    state: str | None = None
    systems: tuple[str, ...] = ()  # where one must be chosen
    certificate_sha256: str | None = None


class WakeOnLan(Record, frozen=True, kw_only=True):
    mac_address: str
    address: str
    port: int


class WakeSuggestion(Record, frozen=True, kw_only=True):
    interface: str
    mac_address: str
    address: str


class PowerSetup(Record, frozen=True, kw_only=True):
    bmc: Bmc | None = None
    wake_on_lan: WakeOnLan | None = None
    wake_suggestions: tuple[WakeSuggestion, ...] = ()
    agent_allows_power: bool | None = None


class _Items(Record, frozen=True):
    items: list[dict[str, object]]


class Power:
    """Wherever a server is asked for, its name, its id or a `Server` will do."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def states(self) -> list[ServerPower]:
        return list(self._connection.pages(ServerPower, "/servers"))

    def savings(self, days: int = 30) -> list[ServerSleep]:
        """Whether each server sleeps or why not, and what that has saved in the last `days`."""
        return list(self._connection.pages(ServerSleep, "/power-savings", days=days))

    def switch(
        self,
        server: Server | str,
        action: Action,
        *,
        force: bool = False,
        when_drained: bool = False,
        stop_work: bool = False,
    ) -> PowerOperation:
        """Graceful unless forced. Where work runs, the hub refuses unless one of the three options is set."""
        body = {"action": action, "force": force, "when_drained": when_drained, "stop_work": stop_work}
        return self._connection.create(PowerOperation, self._path(server, "power"), body)

    def switch_many(
        self,
        servers: Sequence[Server | str],
        action: Action,
        *,
        force: bool = False,
        when_drained: bool = False,
        stop_work: bool = False,
    ) -> PowerStarted:
        """A server that is refused does not hold up the others."""
        body = {"action": action, "force": force, "when_drained": when_drained, "stop_work": stop_work}
        started = self._connection.create(
            PowerStarted, "/power-operations", {**body, "server_ids": self._servers.ids_of(servers)}
        )
        for operation, raw in zip(started.operations, started.raw["operations"], strict=True):
            operation.__dict__["raw"] = raw
        return started

    def preview(self, servers: Sequence[Server | str], action: Action, *, force: bool = False) -> list[PowerPreview]:
        body = {"action": action, "force": force, "server_ids": self._servers.ids_of(servers)}
        return self._items(PowerPreview, self._connection.request("POST", "/power-operations/preview", body))

    def operation(self, operation: PowerOperation | str) -> PowerOperation:
        return self._connection.get(PowerOperation, _operation_path(operation))

    def operations(
        self, server: Server | str | None = None, *, under_way: bool = False, limit: int = 1000
    ) -> list[PowerOperation]:
        """Newest first."""
        server_id = self._servers.id_of(server) if server else None
        found = self._connection.pages(
            PowerOperation, "/power-operations", limit, server_id=server_id, under_way=int(under_way)
        )
        return list(islice(found, limit))

    def wait(
        self,
        operations: Sequence[PowerOperation],
        *,
        timeout_s: float | None = None,
        on_change: Callable[[PowerOperation], None] | None = None,
    ) -> list[PowerOperation]:
        """Until each has ended, however it ends."""

        def look(earlier: list[PowerOperation]) -> list[PowerOperation]:
            under_way = {each.id: each for each in self.operations(under_way=True)}
            latest = [each if each.ended_at else under_way.get(each.id) or self.operation(each) for each in earlier]
            for before, now in zip(earlier, latest, strict=True):
                if on_change and now != before:
                    on_change(now)
            return latest

        def late(seen: list[PowerOperation]) -> str:
            first = next(each for each in seen if not each.ended_at)
            return f"{first.server_name} is still {first.state} ({first.detail.removesuffix('.')})"

        states = looks(list(operations), look, Limit(timeout_s, late))
        return until(states, lambda seen: all(each.ended_at for each in seen))

    def cancel(self, operation: PowerOperation | str) -> PowerOperation:
        """A command that was already sent may still take effect."""
        answer = self._connection.request("POST", f"{_operation_path(operation)}/cancel")
        return self._connection.parse(PowerOperation, answer)

    def setup(self, server: Server | str) -> PowerSetup:
        return self._connection.get(PowerSetup, self._path(server, "power"))

    def set_bmc(self, server: Server | str, **login: Unpack[BmcLogin]) -> Bmc:
        """The stored password and certificate are kept where none is given, as long as the address is the same."""
        return self._connection.parse(Bmc, self._connection.request("PUT", self._path(server, "bmc"), login))

    def test_bmc(self, server: Server | str, **login: Unpack[BmcLogin]) -> BmcTest:
        """What is stored, or else a login that is not saved."""
        path = self._path(server, "bmc/test")
        answer = self._connection.request("POST", path, login or None, timeout_s=_TEST_TIMEOUT_S)
        return self._connection.parse(BmcTest, answer)

    def remove_bmc(self, server: Server | str) -> None:
        self._connection.request("DELETE", self._path(server, "bmc"))

    def set_wake_on_lan(self, server: Server | str, mac_address: str, address: str, port: int = 9) -> WakeOnLan:
        body = {"mac_address": mac_address, "address": address, "port": port}
        answer = self._connection.request("PUT", self._path(server, "wake-on-lan"), body)
        return self._connection.parse(WakeOnLan, answer)

    def remove_wake_on_lan(self, server: Server | str) -> None:
        self._connection.request("DELETE", self._path(server, "wake-on-lan"))

    def _items(self, kind: type[R], answer: httpx.Response) -> list[R]:
        return [self._connection.convert(kind, item) for item in self._connection.parse(_Items, answer).items]

    def _path(self, server: Server | str, part: str) -> str:
        return f"/servers/{self._servers.id_of(server)}/{part}"


def _operation_path(operation: PowerOperation | str) -> str:
    return f"/power-operations/{quote(operation if isinstance(operation, str) else operation.id, safe='')}"
