"""Carries one operation from its request until the server's state has settled.

`sending` is stored before a command goes out, and a restarted hub only watches such an operation. So a command can
be lost, but is never sent twice.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, Refusal
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.methods import agent_obeys, require_method
from gpuyard.hub.power.records import PowerRecord
from gpuyard.hub.power.signs import WAITING_FOR, agent_failure, has_booted_anew, has_settled, too_late
from gpuyard.hub.power.status import Method, OperationState
from gpuyard.hub.power.tables import Operation, Sign
from gpuyard.hub.power.transitions import move
from gpuyard.hub.power.verdict import BOOT_LIMIT
from gpuyard.hub.power.waking import wake
from gpuyard.hub.power.watch import BmcWatch
from gpuyard.hub.power.work import in_words, is_off, runs_the_hub, work_on
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.power.errors import BmcError, LoginRefused, NotOffered, Unreachable
from gpuyard.power.model import Command
from gpuyard.protocol.calls import ShutDown

logger = logging.getLogger("gpuyard.hub")
LOOK_S = 0.25
EAGER_S, PATIENT_LOOK_S = 30, 5  # a BMC that takes long is asked less often
RECONNECT_S = 60  # just after the hub starts, every server is offline, and none because of an operation
AGENT_TIMEOUT_S = 30
SWITCH_LIMIT = timedelta(minutes=2)
SHUTDOWN_LIMIT = timedelta(minutes=10)

DONE = {"on": "It is powered on.", "off": "It is powered off.", "reboot": "It has rebooted."}
UNSEEN_REBOOT = "The BMC took the command; with the agent offline, the hub cannot tell whether the server rebooted."


class Runner:
    def __init__(
        self,
        hub: Hub,
        server: LiveServer,
        operation: Operation,
        record: Callable[[], PowerRecord],
        watch: Callable[[], BmcWatch | None],
    ) -> None:
        self._hub = hub
        self._server = server
        self._operation = operation
        self._record = record
        self._watch = watch
        self._method = operation.method
        self._unseen = False

    async def run(self, *, resumed: bool) -> None:
        try:
            if resumed:
                await self._resume()
            if self._operation.state == "draining":
                await self._drain()
            if self._operation.state == "preparing" and (already := await self._begin()):
                await self._move("succeeded", already)
                return
            await self._settle()
            await self._move("succeeded", UNSEEN_REBOOT if self._unseen else DONE[self._operation.action])
        except (BmcError, Refusal) as error:
            await self._move("failed", str(error), error.code)
        except Exception:
            logger.exception("A power operation on %r failed", self._server.name)
            await self._move("failed", "The hub failed at this operation; its output has the cause.", "internal-error")

    async def _resume(self) -> None:
        if self._operation.state == "preparing":  # it may be days old, from a backup
            raise Conflict("hub-restarted", "The hub stopped before it had sent anything; ask again.")
        if self._operation.state == "sending":
            await self._sent("The hub stopped while it sent the command, and does not send it again.")
        if self._operation.awaited not in ("on", "off", "off-then-on"):
            for _ in range(int(RECONNECT_S / LOOK_S)):
                if self._server.online:
                    break
                await asyncio.sleep(LOOK_S)

    async def _drain(self) -> None:
        server = self._server
        while not is_off(server):
            if has_booted_anew(self._operation, server):  # someone saw to it by hand, or this is from a backup
                raise Conflict(
                    "server-restarted",
                    f"{server.name} has restarted since this was asked, so nothing was sent; ask again if need be.",
                )
            work = work_on(server)
            if server.online and not work:  # outside work cannot be seen while it is offline, and may well be running
                break
            detail = f"Waiting for {in_words(work)} to end." if work else "Waiting for its agent, to see what runs."
            if detail != self._operation.detail:
                await self._move("draining", detail)
            await asyncio.sleep(2 * LOOK_S)
        await self._move("preparing", "Checking the server's state.")

    async def _begin(self) -> str | None:
        """Send the command, or say why there is no need."""
        action, force = self._operation.action, self._operation.force
        self._method = require_method(self._server, self._record(), action, force)
        if self._method == "agent":
            await self._ask_agent()
        elif self._method == "wake-on-lan":
            if self._server.online:
                return "It was already on."
            await self._wake()
        else:
            state = await self._bmc().read()
            if action == state:
                return f"It was already {state}."
            if action == "reboot" and state == "off":
                raise Conflict("server-powered-off", f"{self._server.name} is powered off; power it on instead.")
            if action == "on":
                await self._tell_bmc("on", "on", SWITCH_LIMIT)
            elif force:
                await self._tell_bmc(*(("cut", "off") if action == "off" else ("reset", "on")), SWITCH_LIMIT)
            elif action == "off":
                await self._tell_bmc("shut-down", "off", SHUTDOWN_LIMIT)
            else:
                await self._reboot_gracefully()
        return None

    async def _reboot_gracefully(self) -> None:
        host = self._server.record.host
        agent_will_show = self._server.online and host is not None and not host.simulated
        if self._method == "redfish":
            with suppress(NotOffered):
                offline = not self._server.online
                await self._tell_bmc("restart", "rebooted" if agent_will_show else "on", BOOT_LIMIT)
                self._unseen = offline
                return None
        if agent_obeys(self._server):
            return await self._ask_agent()
        if runs_the_hub(self._server):
            raise Conflict(
                "no-power-method",
                "This BMC reboots gracefully only by powering off, and the hub would not be there to power it on; "
                "start the agent with --allow-power.",
            )
        return await self._tell_bmc("shut-down", "off-then-on", SHUTDOWN_LIMIT)

    async def _tell_bmc(self, command: Command, awaited: Sign, limit: timedelta) -> None:
        watch = self._bmc()
        await self._sending(watch.setting.protocol, "Sending the command to the BMC.", awaited, limit)
        await self._hub.store.leading()
        try:
            await watch.send(command)
        except Unreachable as error:
            raise Conflict(error.code, f"{error} The command may have reached it all the same.") from error
        await self._sent("The BMC took the command.")

    async def _ask_agent(self) -> None:
        reboot, link = self._operation.action == "reboot", self._server.require_link()
        awaited: tuple[Sign, timedelta] = ("rebooted", BOOT_LIMIT) if reboot else ("offline", SHUTDOWN_LIMIT)
        await self._sending("agent", "Asking the agent.", *awaited)
        try:
            await link.call(ShutDown(reboot=reboot), type(None), AGENT_TIMEOUT_S)
        except Conflict as error:
            if error.code != "server-offline":  # a quick shutdown can overtake its own answer
                raise
        await self._sent("The agent was asked.")

    async def _wake(self) -> None:
        setting = self._record().wake
        assert setting
        await self._sending("wake-on-lan", "Sending the Wake-on-LAN packet.", "online", BOOT_LIMIT)
        await self._sent(f"The Wake-on-LAN packet was sent by {' and '.join(await wake(self._hub.fleet, setting))}.")

    async def _settle(self) -> None:
        seen_down, problem, patient_s = False, "", time.monotonic() + EAGER_S
        while True:
            state, watch = None, self._watch() if self._operation.method in ("ipmi", "redfish") else None
            if watch:
                try:
                    state, problem = await watch.read(fresh=True), ""
                except LoginRefused:
                    raise
                except BmcError as error:  # some go quiet for a while as the power changes
                    problem = f" {error}"
            elif self._operation.method == "agent" and (failure := agent_failure(self._server)):
                raise Conflict(failure.code, failure.detail)
            if self._hub.stopping.is_set():  # it is the hub that closes every link now
                raise asyncio.CancelledError
            seen_down = seen_down or state in ("off", "powering-on")
            stored = self._record().latest
            overdue = bool(stored and stored.deadline_at and now() > stored.deadline_at)
            if self._operation.awaited == "off-then-on" and state == "off":
                if overdue:  # the hub was away, and by now the server may be off for someone to work inside it
                    raise Conflict("power-timeout", "The server is off, and it is too late to power it on unasked.")
                await self._tell_bmc("on", "on", SWITCH_LIMIT)
            elif has_settled(self._operation, self._server, state, seen_down):
                return
            elif overdue:
                raise Conflict("power-timeout", too_late(self._operation) + problem)
            else:
                await asyncio.sleep(PATIENT_LOOK_S if watch and time.monotonic() > patient_s else LOOK_S)

    def _bmc(self) -> BmcWatch:
        if watch := self._watch():
            return watch
        raise Conflict("no-bmc", "Its BMC was removed.")

    async def _sending(self, method: Method, detail: str, awaited: Sign, limit: timedelta) -> None:
        host = self._server.record.host

        def note(row: Operation) -> None:
            row.method, row.awaited, row.deadline_at = method, awaited, now() + limit
            row.booted_at = host.booted_at if host else None

        await self._move("sending", detail, also=note)

    async def _sent(self, detail: str) -> None:
        await self._move("settling", f"{detail} Waiting for {WAITING_FOR[self._operation.awaited or 'on']}.")

    async def _move(
        self,
        state: OperationState,
        detail: str,
        code: str | None = None,
        also: Callable[[Operation], None] | None = None,
    ) -> None:
        def change(db: Session) -> Operation | None:
            row = db.get(Operation, self._operation.number)
            if row is None or not move(db, row, state, detail, code):
                return None
            if also:
                also(row)
            return row

        row = await self._hub.store.write(change)
        if row is None:  # someone cancelled it, and nothing more may be sent
            raise asyncio.CancelledError
        self._operation = row
