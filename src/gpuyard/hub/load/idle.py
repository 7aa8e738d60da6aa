"""Idle reclaim. It acts only on an agent's fresh word, so a server that is out of reach loses nothing."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.load.settings import IdleSettings
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import tell_owner, withdraw
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.rules import evict, find_running
from gpuyard.hub.workloads.states import IDLE
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.load import Activity
from gpuyard.shared.quantities import rough_span

WARNING = "idle-warning"


def take_activities(db: Session, server_id: str, activities: Sequence[Activity]) -> None:
    by_attempt = {activity.attempt_id: activity for activity in activities}
    policy = IdleSettings.read(db)
    running = select(Workload).where(Workload.assigned_server_id == server_id, Workload.state == "running")
    for workload in db.scalars(running).all():
        if attempt := workload.attempt:
            activity = by_attempt.get(attempt.id)
            for news in activity.news if activity else ():
                if attempt.news_told_until is None or news.at > attempt.news_told_until:
                    attempt.news_told_until = news.at
                    tell_owner(db, workload.id, news.problem)
            _reclaim(db, workload, attempt, activity.idle_s if activity else 0, policy)


def keep(db: Session, act: Act, workload_id: str) -> Workload:
    workload, _ = find_running(db, act, workload_id)
    if attempt := workload.attempt:
        hours = IdleSettings.read(db).keep_hours
        attempt.kept_until, act.detail = now() + timedelta(hours=hours), f"For {hours} h."
        _relent(db, attempt)
    return workload


def _reclaim(db: Session, workload: Workload, attempt: Attempt, idle_s: int, policy: IdleSettings) -> None:
    kept = attempt.kept_until and attempt.kept_until > now()
    if kept or not (
        policy.reclaim and attempt.spec.gpu_uuids and not workload.task_id and idle_s >= policy.after_minutes * 60
    ):
        _relent(db, attempt)
    elif attempt.idle_stop_at is None:
        warning_s = policy.warning_minutes * 60
        attempt.idle_stop_at = now() + timedelta(seconds=warning_s)
        detail = (
            f"It has been idle for {rough_span(idle_s)}, and will be stopped in {rough_span(warning_s)} "
            "to free its GPU. Use it, or choose Keep running. Its files are kept."
        )
        tell_owner(db, workload.id, Problem(code=WARNING, detail=detail))
    elif attempt.idle_stop_at <= now():
        _relent(db, attempt)
        why = Problem(code=IDLE, detail=f"It was stopped after {rough_span(idle_s)} idle; its files are kept.")
        evict(db, workload.id, why)
        tell_owner(db, workload.id, why)


def _relent(db: Session, attempt: Attempt) -> None:
    if attempt.idle_stop_at:
        attempt.idle_stop_at = None
        withdraw(db, attempt.workload_id, WARNING)
