"""Recent use is a sum over attempts. Those that have ended are added up as they end, so a crash loses none of it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.quotas.settings import QueueSettings
from gpuyard.hub.quotas.tables import PastUse
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.scheduler.fairness import use_after, weight
from gpuyard.scheduler.model import WHOLE

HOUR_S = 3600


def add_use(db: Session, attempt: Attempt) -> None:
    at, half_life_s = now(), QueueSettings.read(db).half_life_hours * HOUR_S
    owner_id = db.scalars(select(Workload.owner_id).where(Workload.id == attempt.workload_id)).one()
    past = db.get(PastUse, owner_id) or PastUse(user_id=owner_id, thousandths=0, at=at)
    held = weight(len(attempt.spec.gpu_uuids) * (attempt.thousandths or WHOLE))
    added = use_after(0, held, (at - attempt.placed_at).total_seconds(), half_life_s)
    past.thousandths = use_after(past.thousandths, 0, (at - past.at).total_seconds(), half_life_s) + added
    past.at = at
    db.add(past)
