"""The energy that sleeping servers did not use. It counts their GPUs alone, as nothing else is measured."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.power.tables import Sleep


@dataclass
class Saving:
    server_id: str
    server_name: str
    hours_asleep: float = 0
    kwh: float | None = None  # None: its GPUs report no power


def energy_saved(db: Session, since: datetime, until: datetime, now: datetime) -> list[Saving]:
    """Of each server that slept between the two times."""
    still_asleep = func.coalesce(Sleep.woke_at, Sleep.ended_at).is_(None)
    overlapping = select(Sleep).where(Sleep.slept_at < until, still_asleep | (Sleep.woke_at > since))
    savings: dict[str, Saving] = {}
    for sleep in db.scalars(overlapping.order_by(Sleep.number)):
        hours = (min(sleep.woke_at or now, until) - max(sleep.slept_at or until, since)) / timedelta(hours=1)
        if hours > 0:
            saving = savings.setdefault(sleep.server_id, Saving(sleep.server_id, sleep.server_name))
            saving.server_name = sleep.server_name
            saving.hours_asleep += hours
            if sleep.idle_watts is not None:
                saving.kwh = (saving.kwh or 0) + hours * sleep.idle_watts / 1000
    return sorted(savings.values(), key=lambda saving: saving.server_name)
