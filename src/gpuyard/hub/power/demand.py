"""Power follows demand: an idle server is switched off, and woken when something needs it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Calendar
from gpuyard.hub.errors import Refusal
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power import sleeps
from gpuyard.hub.power.demand_settings import DemandSettings
from gpuyard.hub.power.idleness import Duties, reasons_to_stay_on, someone_there
from gpuyard.hub.power.sleepers import Waking
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.state import Hub
from gpuyard.hub.store import base
from gpuyard.hub.store.base import Topic

LOOK_INTERVAL_S = 10
LEAST_REST_S = 0.5
ASK_INTERVAL = timedelta(seconds=30)
AHEAD_OF_A_BOOKING = timedelta(minutes=30)
NEED_LASTS = timedelta(minutes=5)
WAKES_AT_ONCE = 4  # in one round, so that a rack's power supplies do not all start in the same second
_NEEDED = Topic("power", "needed")


@dataclass
class _Spell:
    """A server has been idle since then."""

    since: datetime
    watts_sum: float = 0
    samples: int = 0

    def measure(self, server: LiveServer) -> None:
        if watts := [gpu.power_w for gpu in server.gpus if gpu.power_w is not None]:
            self.watts_sum, self.samples = self.watts_sum + sum(watts), self.samples + 1


class Demand:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._board, self._calendar = hub.service(Switchboard), hub.service(Calendar)
        self._turn = asyncio.Lock()
        self._needed_at: dict[str, datetime] = {}
        self._spells: dict[str, _Spell] = {}
        self._asked: dict[str, tuple[datetime, str | None]] = {}  # what its agent last said of people there
        self._last_work: dict[str, object] = {}
        self.stays_on: dict[str, str] = {}
        self.sleeps_at: dict[str, datetime] = {}

    def need(self, server_id: str) -> None:
        """Wakes it if it sleeps, and keeps it on for a while. From any thread."""
        self._needed_at[server_id] = base.now()
        self._hub.bus.publish([_NEEDED])

    async def run(self) -> None:
        bus, changes = self._hub.bus, (DemandSettings.topic(), _NEEDED, Topic("power"))
        with (
            bus.watching(*changes) as few,
            bus.watching(*changes, *map(Topic, ("servers", "queue", "bookings"))) as any_,
        ):
            while True:
                is_in_use = await self.look(base.now())
                await asyncio.sleep(LEAST_REST_S)
                has_sleepers = any(each.power.asleep for each in self._hub.fleet.servers())
                await (any_ if has_sleepers else few).wait(LOOK_INTERVAL_S if is_in_use else None)

    async def look(self, now: datetime) -> bool:
        """False while it is off, and no server sleeps."""
        async with self._turn:
            store, servers = self._hub.store, self._hub.fleet.with_agents()
            settings = await store.read(DemandSettings.read)
            sleepers = [each for each in servers if self._board.record(each.id).sleep]
            if not (settings.follows_demand or sleepers):
                self._spells, self.stays_on, self.sleeps_at = {}, {}, {}
                return False
            duties = await store.read(lambda db: Duties.read(db, settings, now))
            if sleepers:
                await store.write(lambda db: self._follow(db, sleepers, settings, now))
                await store.write(lambda db: self._wake(db, sleepers, settings, duties, now))
            awake = [each for each in servers if settings.follows_demand and not self._board.record(each.id).sleep]
            await self._watch_idle(awake, settings, duties, now)
            return True

    def _follow(self, db: Session, sleepers: list[LiveServer], settings: DemandSettings, now: datetime) -> None:
        for server in sleepers:
            sleeps.follow(db, self._board, server, settings, now)

    def _needs(self, now: datetime, booked_within: timedelta) -> dict[str, str]:
        """By server id, worded to follow its name."""
        needs = {id_: "was asked for" for id_, at in list(self._needed_at.items()) if now - at < NEED_LASTS}
        queue = self._hub.queue
        for id_, wait in queue.outlook.waits.items():
            if isinstance(wait, Waking) and (waiter := queue.waiters.get(id_)):
                needs |= dict.fromkeys(wait.server_ids, f"is needed for {waiter.name}")
        for booked in self._calendar.ahead:
            if booked.holds_from - booked_within <= now < booked.ends_at:
                needs |= dict.fromkeys((gpu.server_id for gpu in booked.gpus), f"is booked for {booked.name}")
        return needs

    def _wake(
        self, db: Session, sleepers: list[LiveServer], settings: DemandSettings, duties: Duties, now: datetime
    ) -> None:
        needs = duties.errands | self._needs(now, _wake_ahead(settings))
        left = WAKES_AT_ONCE
        for server in sleepers:
            exempt = not settings.follows_demand or server.name in settings.always_on
            why = "is to stay on" if exempt else needs.get(server.id)
            if why and left and not server.record.is_cordoned():
                left -= sleeps.wake(db, self._board, server, why, now)

    async def _watch_idle(
        self, servers: list[LiveServer], settings: DemandSettings, duties: Duties, now: datetime
    ) -> None:
        idle_for = timedelta(minutes=settings.idle_minutes)
        needs = self._needs(now, _wake_ahead(settings) + idle_for)  # a short sleep is not worth a boot

        def reason(server: LiveServer) -> str | None:
            own = reasons_to_stay_on(server, self._hub.fleet, self._board, settings, duties)
            return next(own, None) or needs.get(server.id)

        reasons = await asyncio.to_thread(lambda: {server.id: reason(server) for server in servers})
        quiet = [server for server in servers if not reasons[server.id]]
        await asyncio.gather(*(self._ask(server, now, idle_for) for server in quiet))
        reasons |= {server.id: self._asked[server.id][1] for server in quiet}
        old, self._spells = self._spells, {}
        for server in (each for each in quiet if not reasons[each.id]):
            # Work can come and go between two looks, and then its agent has said something new.
            has_worked = self._last_work.get(server.id) != server.work.statuses
            self._spells[server.id] = spell = _Spell(now) if has_worked or server.id not in old else old[server.id]
            spell.measure(server)
        self._last_work = {server.id: server.work.statuses for server in servers}
        self.stays_on = {id_: why for id_, why in reasons.items() if why}
        self.sleeps_at = {id_: spell.since + idle_for for id_, spell in self._spells.items()}

        def put_to_sleep(db: Session, server: LiveServer) -> None:
            spell = self._spells[server.id]
            if reason(server) is None:  # again, as the last to sleep may have made this one needed
                watts = spell.watts_sum / spell.samples if spell.samples else None
                sleeps.begin(db, self._board, server, now - spell.since, watts, now)

        for server in (each for each in quiet if each.id in self.sleeps_at and self.sleeps_at[each.id] <= now):
            with suppress(Refusal):  # work has arrived
                await self._hub.store.write(partial(put_to_sleep, server=server))

    async def _ask(self, server: LiveServer, now: datetime, idle_for: timedelta) -> None:
        spell, asked = self._spells.get(server.id), self._asked.get(server.id)
        if asked is None or abs(now - asked[0]) >= ASK_INTERVAL or (spell and spell.since + idle_for <= now):
            self._asked[server.id] = now, await someone_there(server)


def _wake_ahead(settings: DemandSettings) -> timedelta:
    """Time for one wake to fail, and for another server to wake instead."""
    return max(AHEAD_OF_A_BOOKING, timedelta(minutes=2 * settings.wake_minutes))


async def follow_demand(hub: Hub) -> None:
    await hub.service(Demand).run()
