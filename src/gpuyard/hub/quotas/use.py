"""Recent use is a sum over attempts. Those that have ended are added up as they end, so a crash loses none of it."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from gpuyard.hub.quotas.settings import HOUR_S, QueueSettings
from gpuyard.hub.quotas.tables import PastUse
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt, Workload, thousandths_held
from gpuyard.scheduler.fairness import size_of, use_after, weight
from gpuyard.scheduler.model import Running

_OWNER = select(Workload.owner_id).where(Workload.id == bindparam("id"))
_PAST = select(PastUse.user_id, PastUse.thousandths, PastUse.at)


def add_use(db: Session, attempt: Attempt) -> None:
    at, half_life_s = now(), QueueSettings.read(db).half_life_hours * HOUR_S
    owner_id = db.connection().execute(_OWNER, {"id": attempt.workload_id}).scalar_one()
    # Held by the session, so that many ends in one transaction read and write it once.
    if (past := db.info.get((PastUse, owner_id))) is None:
        with db.no_autoflush:
            past = db.get(PastUse, owner_id) or PastUse(user_id=owner_id, thousandths=0, at=at)
        db.info[PastUse, owner_id] = past
    held = weight(len(attempt.spec.gpu_uuids) * thousandths_held(attempt.spec, attempt.thousandths))
    ended_at = attempt.ended_at or at
    at_its_end = use_after(0, held, (ended_at - attempt.placed_at).total_seconds(), half_life_s)
    added = use_after(at_its_end, 0, (at - ended_at).total_seconds(), half_life_s)
    past.thousandths = use_after(past.thousandths, 0, (at - past.at).total_seconds(), half_life_s) + added
    past.at = at
    db.add(past)


def recent_use(db: Session, running: Iterable[Running], at: float, half_life_s: float) -> dict[str, float]:
    """Thousandths, by user id."""
    past = db.connection().execute(_PAST)
    use = {user_id: use_after(old, 0, at - since.timestamp(), half_life_s) for user_id, old, since in past}
    for work in running:
        added = use_after(0, weight(size_of(work)), at - work.started_at, half_life_s)
        use[work.owner] = use.get(work.owner, 0) + added
    return use
