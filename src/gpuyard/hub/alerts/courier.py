"""Takes each channel the news that it is owed, gathered into one message, and tries again until it has arrived."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts import transport
from gpuyard.hub.alerts.channels import MAX_CHANNELS, note_failure, note_success, url_of
from gpuyard.hub.alerts.tables import Alert, Channel, Delivery
from gpuyard.hub.alerts.wording import Message, message_about
from gpuyard.hub.errors import Refusal
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now

QUIET = timedelta(seconds=5)  # the servers of a rack fall silent a few seconds apart
LONGEST_GATHERING = timedelta(seconds=30)
RETRY_S = (10, 30, 60, 300, 900)
BURST = 10  # after this many messages within BURST_TIME, a channel gets one every SLOW_GAP
BURST_TIME = timedelta(hours=1)
SLOW_GAP = timedelta(minutes=5)


@dataclass
class _Pace:
    sealed_url: str
    failures: int = 0
    tried_at: datetime | None = None
    sent_at: deque[datetime] = field(default_factory=lambda: deque(maxlen=BURST))

    def allows(self, at: datetime) -> bool:
        if self.tried_at is None or at < self.tried_at:
            return True
        if self.failures:
            return at - self.tried_at >= timedelta(seconds=RETRY_S[min(self.failures, len(RETRY_S)) - 1])
        return len(self.sent_at) < BURST or at - self.sent_at[0] > BURST_TIME or at - self.tried_at >= SLOW_GAP


class Courier:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._paces: dict[str, _Pace] = {}
        self._threads = ThreadPoolExecutor(MAX_CHANNELS, "courier")  # a dead channel holds up no other
        self.under_way: dict[str, asyncio.Task[None]] = {}

    async def send(self, channel: Channel, message: Message) -> None:
        url = url_of(self._hub.vault, channel)
        await asyncio.wrap_future(self._threads.submit(transport.send, url, message))

    async def make_round(self, at: datetime) -> bool:
        """Sets off the messages that are due. True while any is owed."""
        # Before the read, which would not show what a delivery that ends meanwhile has told.
        busy = {id for id, task in self.under_way.items() if not task.done()}
        finished = [self.under_way.pop(id) for id in self.under_way.keys() - busy]
        await asyncio.gather(*finished)
        ready = await self._hub.store.read(lambda db: self._owed(db, busy, at))
        for channel, alerts in ready:
            if alerts:
                self.under_way[channel.id] = asyncio.create_task(self._deliver(channel, alerts, at))
        return bool(ready)

    def _owed(self, db: Session, busy: set[str], at: datetime) -> list[tuple[Channel, list[Alert]]]:
        """Each channel that is owed news, with the news if it is due."""
        owed = select(Alert).join(Delivery).where(or_(~Delivery.beginning_told, Alert.closed_at.is_not(None)))
        found = []
        for channel in db.scalars(select(Channel).where(Channel.id.in_(owed.with_only_columns(Delivery.channel_id)))):
            alerts = []
            if channel.id not in busy and self._pace(channel).allows(at):
                alerts = list(db.scalars(owed.where(Delivery.channel_id == channel.id).order_by(Alert.id)))
            ages = [abs(at - (alert.closed_at or alert.started_at)) for alert in alerts]
            gathered = ages and (min(ages) >= QUIET or max(ages) >= LONGEST_GATHERING)
            found.append((channel, alerts if gathered else []))
        return found

    def _pace(self, channel: Channel) -> _Pace:
        pace = self._paces.get(channel.id)
        if pace is None or pace.sealed_url != channel.sealed_url:  # a mended URL is tried at once
            pace = self._paces[channel.id] = _Pace(channel.sealed_url)
        return pace

    async def _deliver(self, channel: Channel, alerts: Sequence[Alert], at: datetime) -> None:
        pace = self._pace(channel)
        # Counted as failed until it is on record, so that a full disk does not send it every few seconds.
        pace.tried_at, pace.failures = at, pace.failures + 1
        try:
            await self.send(channel, message_about(alerts, self._hub.address.for_others()))
        except Refusal as error:
            why = str(error)
            await self._hub.store.write(lambda db: note_failure(db, channel, why))
        else:
            await self._hub.store.write(lambda db: _note_told(db, channel, alerts))
            pace.failures = 0
            pace.sent_at.append(at)


def _note_told(db: Session, channel: Channel, alerts: Sequence[Alert]) -> None:
    told = {alert.id: alert for alert in alerts}
    for delivery in db.scalars(select(Delivery).where(Delivery.channel_id == channel.id)):
        if alert := told.get(delivery.alert_id):
            if alert.closed_at:
                db.delete(delivery)
            else:
                delivery.beginning_told = True
    note_success(db, channel)


async def send_alerts(hub: Hub) -> None:
    courier = hub.service(Courier)
    with hub.bus.watching(Topic("alerts")) as alerts:
        while True:
            await (asyncio.sleep(1) if await courier.make_round(now()) else alerts.wait())
