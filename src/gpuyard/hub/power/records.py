"""A read-only copy of what the database says of each server's power."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.power.status import UNDER_WAY
from gpuyard.hub.power.tables import BmcSetting, Operation, Sleep, WakeSetting


@dataclass(frozen=True, slots=True)
class PowerRecord:
    bmc: BmcSetting | None = None
    wake: WakeSetting | None = None
    latest: Operation | None = None
    last_success: Operation | None = None
    sleep: Sleep | None = None  # one that has not ended

    @property
    def under_way(self) -> Operation | None:
        return self.latest if self.latest and self.latest.state in UNDER_WAY else None


def load_records(db: Session, server_ids: Collection[str]) -> dict[str, PowerRecord]:
    """Those of the servers that have any."""

    def newest(*conditions: ColumnElement[bool]) -> dict[str, Operation]:
        numbers = select(func.max(Operation.number)).where(Operation.server_id.in_(server_ids), *conditions)
        rows = db.scalars(select(Operation).where(Operation.number.in_(numbers.group_by(Operation.server_id))))
        return {row.server_id: row for row in rows}

    bmcs = {row.server_id: row for row in db.scalars(select(BmcSetting).where(BmcSetting.server_id.in_(server_ids)))}
    wakes = {row.server_id: row for row in db.scalars(select(WakeSetting).where(WakeSetting.server_id.in_(server_ids)))}
    # Power On for a server that was already on starts nothing, and must not excuse its silence.
    had_effect = or_(Operation.action != "on", Operation.awaited.is_not(None))
    latest, successes = newest(), newest(Operation.state == "succeeded", had_effect)
    unended = db.scalars(select(Sleep).where(Sleep.server_id.in_(server_ids), Sleep.ended_at.is_(None)))
    sleeps = {row.server_id: row for row in unended}
    return {
        id: PowerRecord(bmcs.get(id), wakes.get(id), latest.get(id), successes.get(id), sleeps.get(id))
        for id in {*bmcs, *wakes, *latest}
    }
