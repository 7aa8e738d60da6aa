"""The clean-up by schedule and by disk pressure. The hub says when, and each agent chooses and deletes."""

import asyncio
from datetime import date, datetime, timedelta

from gpuyard.hub.api.fields import DAY_S
from gpuyard.hub.errors import Conflict
from gpuyard.hub.images.rules import CLEAR_TIMEOUT_S, spared_names, what_went
from gpuyard.hub.images.settings import ImageCleanup
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.tables import Outcome
from gpuyard.hub.state import Hub
from gpuyard.protocol.calls import ClearedImages, TidyImages

CHECK_INTERVAL_S = 30
PRESSURE_INTERVAL = timedelta(minutes=10)
PRESSURE_GRACE_S = 3600  # or a full disk would delete what was pulled for the next lesson


class Cleanup:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._busy: set[str] = set()
        self._reading = asyncio.Lock()  # every server is due at once, and each read goes through the whole queue
        self._scheduled_on: dict[str, date] = {}
        self._pressed_at: dict[str, datetime] = {}  # of the servers whose disk is still too full

    async def begin_due(self, tasks: asyncio.TaskGroup, local_time: datetime) -> None:
        policy = await self._hub.store.read(ImageCleanup.read)
        for server in self._hub.fleet.servers():
            if server.id in self._busy or not (server.online and server.inventory and server.inventory.docker):
                continue
            today, pressed_at = local_time.date(), self._pressed_at.get(server.id)
            full = policy.by_pressure and any(disk.percent >= policy.from_percent for disk in server.checkup.disks)
            if not full:
                self._pressed_at.pop(server.id, None)
            if policy.by_schedule and local_time.hour == policy.hour and self._scheduled_on.get(server.id) != today:
                self._scheduled_on[server.id] = today
                why = f"Unused for {policy.unused_days} days."
                run = self._run(server, why, policy.unused_days * DAY_S, None, repeated=False)
            elif full and (pressed_at is None or local_time - pressed_at >= PRESSURE_INTERVAL):
                self._pressed_at[server.id] = local_time
                why, levels = f"A disk reached {policy.from_percent}%.", (policy.from_percent, policy.until_percent)
                run = self._run(server, why, PRESSURE_GRACE_S, levels, repeated=pressed_at is not None)
            else:
                continue
            self._busy.add(server.id)
            tasks.create_task(run)

    async def _run(
        self, server: LiveServer, why: str, unused_for_s: int, pressure: tuple[int, int] | None, *, repeated: bool
    ) -> None:
        """A disk that stays full is tried again and again, so a repeated run is logged only if it deletes."""
        store, removed = self._hub.store, False
        outcome: Outcome = "ok"
        try:
            async with self._reading:
                needed, pinned = await store.read(lambda db: spared_names(db, server.id))
            request = TidyImages(unused_for_s=unused_for_s, pressure=pressure, needed=needed, pinned=pinned)
            cleared = await server.require_link().call(request, ClearedImages, CLEAR_TIMEOUT_S)
            detail, removed = what_went(cleared), bool(cleared.removed)
        except Conflict as error:
            outcome, detail = "failed", str(error)
        finally:
            self._busy.remove(server.id)
        if removed or not repeated:
            target = Target("server", server.id, server.name)
            await store.write_shared(lambda db: record_event(db, "image.cleaned", target, f"{why} {detail}", outcome))


async def clean_images(hub: Hub) -> None:
    with hub.bus.watching(ImageCleanup.topic()) as policy:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await hub.service(Cleanup).begin_due(tasks, datetime.now().astimezone())
                await policy.wait(CHECK_INTERVAL_S)
