"""Samples the fleet for as long as the hub runs, and adds the samples up in memory between saves."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.settings import LogSettings
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.turns import in_turns
from gpuyard.hub.usage.book import Book, UsageUnavailable
from gpuyard.hub.usage.periods import DAY_S, periods_in
from gpuyard.hub.usage.tally import UNKNOWN_USER, Account, Tally, new_tally, tally_of, unseen_tally

logger = logging.getLogger("gpuyard.hub")
STEP_S = 10
LARGE_FLEET = 300  # servers; more are sampled less often, down to a third as often
SAVE_EVERY_S = 60
LONGEST_STEP_S = 60  # after longer, the hub was off or its clock has leapt, and a sample says nothing of that time
LONGEST_GAP_S = 31 * DAY_S
MAX_UNSAVED_PERIODS = 6
MAX_OUTSIDE_ACCOUNTS = 500  # of one server in a day: each is a row that stays, and the server chooses the names


class Meter:
    """Any thread may call it."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self.problem: str | None = None
        self._sampled_s: float | None = None
        self._saved_s = float("-inf")
        self._unsaved: dict[int, defaultdict[str, Tally]] = {}  # by period, then by server
        self._day = 0
        self._outsiders: defaultdict[str, set[Account]] = defaultdict(set)  # by server, on that day
        self._lock = threading.RLock()

    def sample(self, servers: Sequence[LiveServer], at: datetime) -> None:
        """What is so now is taken to have been so since the last sample."""
        with self._lock:
            now_s, since_s = at.timestamp(), self._sampled_s
            self._sampled_s = now_s
            try:
                if since_s is None:
                    self._count_gap(servers, self.book.counted_until_s() or now_s, now_s)
                elif now_s - since_s > LONGEST_STEP_S:
                    self._count_gap(servers, since_s, now_s)
                else:
                    self._count(servers, at, since_s)
            except UsageUnavailable as error:
                self._complain(error)
            if abs(now_s - self._saved_s) >= SAVE_EVERY_S:
                self._saved_s = now_s
                self.save()

    def save(self) -> None:
        with self._lock:
            try:
                for period_s, tallies in list(self._unsaved.items()):
                    self.book.add(period_s, tallies, self._sampled_s or period_s)
                    del self._unsaved[period_s]
                    self.problem = None
            except UsageUnavailable as error:
                self._unsaved = dict(list(self._unsaved.items())[-MAX_UNSAVED_PERIODS:])
                self._complain(error)

    def _count(self, servers: Sequence[LiveServer], at: datetime, since_s: float) -> None:
        periods = [
            (self._unsaved.setdefault(period_s, defaultdict(new_tally)), seconds)
            for period_s, seconds in periods_in(since_s, at.timestamp())
        ]
        if self._day != at.toordinal():
            self._day, self._outsiders = at.toordinal(), defaultdict(set)
        for server in in_turns(servers):
            for named, figures in tally_of(server, at).items():
                account = self._kept_as(server.id, named) if named.linux_user else named
                for tallies, seconds in periods:
                    sums = tallies[server.id][account]
                    for place, figure in enumerate(figures):
                        if figure:
                            sums[place] += figure * seconds

    def _kept_as(self, server_id: str, account: Account) -> Account:
        known = self._outsiders[server_id]
        if len(known) < MAX_OUTSIDE_ACCOUNTS:
            known.add(account)
        return account if account in known else account._replace(linux_user=UNKNOWN_USER)

    def _count_gap(self, servers: Sequence[LiveServer], since_s: float, until_s: float) -> None:
        since = datetime.fromtimestamp(since_s, UTC)
        tallies = {server.id: unseen_tally(server, since) for server in servers}
        for period_s, seconds in periods_in(max(since_s, until_s - LONGEST_GAP_S), until_s) if tallies else ():
            self.book.add(period_s, tallies, max(period_s, since_s) + seconds, seconds)

    def _complain(self, error: UsageUnavailable) -> None:
        if self.problem != str(error):
            logger.warning("%s", error)
        self.problem = str(error)


def meter_of(hub: Hub) -> Meter:
    return Meter(Book(hub.address.options.data, hub.store.engine))


async def meter_usage(hub: Hub) -> None:
    meter = hub.service(meter_of)
    try:
        while True:
            await asyncio.to_thread(lambda: meter.sample(hub.fleet.servers(), now()))
            await asyncio.sleep(STEP_S * min(max(len(hub.fleet.servers()) / LARGE_FLEET, 1), 3))
    finally:
        meter.save()  # on the loop, which is about to close and would not wait for a thread's result


async def trim_usage(hub: Hub) -> None:
    with hub.bus.watching(LogSettings.topic()) as settings:
        while True:
            if days := (await hub.store.read(LogSettings.read)).usage_days:
                day_s = (int(now().timestamp()) // DAY_S - days) * DAY_S
                await asyncio.to_thread(hub.service(meter_of).book.forget_before, day_s)
            await settings.wait(3600)
