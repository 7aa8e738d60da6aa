"""What earlier work tells of the next: how long it lasts, and which shapes people ask for."""

import time
from collections import deque
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.live.waiting import Kin, kin_of
from gpuyard.hub.queue.requests import shape_of
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import among
from gpuyard.hub.store.store import Store
from gpuyard.hub.workloads.states import FINISHED
from gpuyard.hub.workloads.tables import Attempt, Wish, Workload
from gpuyard.scheduler.model import Mix, Request
from gpuyard.scheduler.worth import learn

MOST_KINS = 10_000
MOST_NEWS = 1000
SWEEP_WEIGHT = 0.25  # of its latest run, in a sweep's mean
MIX_OF_LAST = 2000
MIX_KEPT_S = 60

_FINISHED = (
    select(Workload.owner_id, Workload.name, Workload.wish, Attempt.started_at, Attempt.ended_at)
    .join(Attempt, Attempt.id == Workload.attempt_id)
    .where(Workload.rank == 0, Workload.reason_code == FINISHED)
    .order_by(Workload.number.desc())
    .limit(MOST_KINS)
)
_FINISHED_NOW = _FINISHED.where(among(Workload.id, "ids"))


class Experience:
    def __init__(self, store: Store) -> None:
        self.durations_s: dict[Kin | None, float] = {}
        self.mix: Mix = ()
        self._news: deque[str] = deque(maxlen=MOST_NEWS)
        self._mixed_at_s: float | None = None
        store.observe(self._follow, first=True)

    def _follow(self, topics: set[Topic]) -> None:
        self._news.extend(id_ for name, id_ in topics if name == "finished" and id_)

    def catch_up(self, db: Session) -> None:
        """Call it first in a transaction, or that could be older than the news."""
        news = [self._news.popleft() for _ in range(len(self._news))]
        if self._mixed_at_s is None or len(news) == MOST_NEWS:
            self._learn_durations(db.execute(_FINISHED).all()[::-1])
        elif news:
            self._learn_durations(db.connection().execute(_FINISHED_NOW, {"ids": news}).all()[::-1])
        if self._mixed_at_s is None or time.monotonic() - self._mixed_at_s > MIX_KEPT_S:
            wishes = db.scalars(select(Workload.wish).order_by(Workload.number.desc()).limit(MIX_OF_LAST))
            self.mix = learn(Request(id="", image="", **shape_of(wish)) for wish in wishes)
            self._mixed_at_s = time.monotonic()

    def _learn_durations(self, runs: Iterable[tuple[str, str, Wish, datetime | None, datetime | None]]) -> None:
        for owner_id, name, wish, started_at, ended_at in runs:
            if started_at and ended_at:
                kin, took_s = kin_of(owner_id, name, wish), max(1, (ended_at - started_at).total_seconds())
                before_s = self.durations_s.pop(kin, took_s)
                self.durations_s[kin] = before_s + (took_s - before_s) * (SWEEP_WEIGHT if wish.sweep_id else 1)
        while len(self.durations_s) > MOST_KINS:
            del self.durations_s[next(iter(self.durations_s))]
