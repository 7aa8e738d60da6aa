"""Brings the alerts into line with the troubles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts.tables import Alert, Channel, Delivery
from gpuyard.hub.alerts.wording import headline
from gpuyard.hub.health.troubles import Kind, Trouble
from gpuyard.hub.log.act import Target, record_event

KEPT = timedelta(days=90)
LATELY = timedelta(hours=1)
# How long a trouble must stay away before its end is told, by its relapses. So one that flaps falls silent.
CALM_S = (10, 60, 300, 1800)
MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True)
class Sighting:
    troubles: Mapping[str, Trouble]  # by key
    hidden: Mapping[str, frozenset[Kind]] = field(default_factory=dict)  # by server: the kinds that cannot be seen now
    offline: frozenset[str] = frozenset()
    names: Mapping[str, str] = field(default_factory=dict)  # of every server that is not deleted


def follow(db: Session, sighting: Sighting, at: datetime) -> datetime | None:
    """Returns when the next alert is due to close."""
    unclosed = {alert.key: alert for alert in db.scalars(select(Alert).where(Alert.closed_at.is_(None)))}
    _begin(db, [trouble for key, trouble in sighting.troubles.items() if key not in unclosed], at)
    closings = []
    for key, alert in unclosed.items():
        alert.server_name = sighting.names.get(alert.server_id, alert.server_name)
        if trouble := sighting.troubles.get(key):
            alert.relapses += alert.ended_at is not None
            alert.ended_at = alert.ending = None
            _describe(alert, trouble)
        elif alert.ended_at is None and alert.kind not in sighting.hidden.get(alert.server_id, ()):
            alert.ended_at, alert.ending = at, _ending(alert, sighting)
        if alert.ended_at:
            due = alert.ended_at + timedelta(seconds=CALM_S[min(alert.relapses, len(CALM_S) - 1)])
            if due <= at:
                alert.closed_at = at
                _log(db, "alert.end", alert, alert.ending)
            else:
                closings.append(due)
    db.execute(delete(Alert).where(Alert.closed_at < at - KEPT))
    return min(closings, default=None)


def _begin(db: Session, troubles: list[Trouble], at: datetime) -> None:
    if not troubles:
        return
    channels = db.scalars(select(Channel)).all()
    recent = select(Alert.key, Alert.relapses).where(Alert.closed_at > at - LATELY).order_by(Alert.id)
    relapses = {key: earlier + 1 for key, earlier in db.execute(recent)}
    for trouble in troubles:
        alert = Alert(key=trouble.key, kind=trouble.kind, server_id=trouble.server_id, started_at=at)
        alert.relapses = relapses.get(trouble.key, 0)
        _describe(alert, trouble)
        db.add(alert)
        db.add_all(Delivery(channel_id=channel.id, alert=alert) for channel in channels if alert.kind in channel.kinds)
        _log(db, "alert.begin", alert, alert.cause)


def _describe(alert: Alert, trouble: Trouble) -> None:
    alert.server_name, alert.gpu_uuid, alert.gpu_ordinal = trouble.server_name, trouble.gpu_uuid, trouble.gpu_ordinal
    alert.cause = trouble.cause[:MAX_TEXT_LENGTH]
    alert.cure = trouble.cure and trouble.cure[:MAX_TEXT_LENGTH]
    # Part of a command could do harm.
    alert.command = trouble.command if len(trouble.command or "") <= MAX_TEXT_LENGTH else None


def _ending(alert: Alert, sighting: Sighting) -> str | None:
    if alert.server_id and alert.server_id not in sighting.names:
        return "The server was deleted."
    return "The server is now down on purpose." if alert.server_id in sighting.offline else None


def _log(db: Session, action: str, alert: Alert, detail: str | None) -> None:
    target = Target("server", alert.server_id, alert.server_name) if alert.server_id else Target()
    record_event(db, action, target, f"{headline(alert)}. {detail or ''}".strip())
