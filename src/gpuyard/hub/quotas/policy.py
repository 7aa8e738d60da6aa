"""The settings and quotas, as the scheduler takes them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.quotas.settings import HOUR_S, QueueSettings
from gpuyard.hub.users.tables import User
from gpuyard.protocol.workloads import STOP_GRACE_S
from gpuyard.scheduler.model import WHOLE, Policy

START_S = 5  # from a placement to a running container, where the image is there
PULL_S = 600


def read_policy(db: Session) -> Policy:
    settings = QueueSettings.read(db)
    users = db.execute(select(User.id, User.quota_gpus)).all()
    quotas = {user_id: settings.user_quota_gpus if own is None else own for user_id, own in users}
    projects = db.execute(select(Project.id, Project.quota_gpus).where(Project.deleted_at.is_(None))).all()
    return Policy(
        user_quotas={user_id: round(gpus * WHOLE) for user_id, gpus in quotas.items() if gpus is not None},
        project_quotas={project_id: round(gpus * WHOLE) for project_id, gpus in projects if gpus is not None},
        half_life_s=settings.half_life_hours * HOUR_S,
        grace_s=settings.grace_s,
        start_and_stop_s=START_S + STOP_GRACE_S,
        pull_s=PULL_S,
    )
