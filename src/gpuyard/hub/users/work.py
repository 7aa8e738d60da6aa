"""Stops all that a user has going. No container, home, image or output is deleted."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.builds import rules as builds
from gpuyard.hub.builds.tables import Build, OwnImage
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Schedule, Task
from gpuyard.hub.workloads import rules as containers
from gpuyard.hub.workloads.states import WANTED
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem

DISABLED = Problem(code="owner-disabled", detail="Its owner's account was disabled. The files are kept.")


def stop_work_of(db: Session, user_id: str) -> dict[str, int]:
    """Answers how many there were of each kind. A sweep ends with its tasks."""
    going = Workload.state.in_(WANTED)
    container_ids = db.scalars(select(Workload.id).where(Workload.owner_id == user_id, going, *containers.CONTAINERS))
    stopped = sum(containers.evict(db, container_id, DISABLED) for container_id in container_ids.all())

    theirs = (Task.owner_id == user_id, Task.state.in_(UNENDED - {"cancelling"}))
    cancelled = db.execute(select(func.count()).where(*theirs)).scalar_one()
    life.cancel_all(db, DISABLED, *theirs)

    schedules = db.scalars(select(Schedule).where(Schedule.owner_id == user_id, Schedule.next_at.is_not(None))).all()
    for schedule in schedules:
        schedule.next_at, schedule.problem = None, "It was paused when its owner's account was disabled."

    own_images = select(OwnImage.id).where(OwnImage.owner_id == user_id)
    working = db.scalars(builds.WORKING.where(Build.own_image_id.in_(own_images))).all()
    for build in working:
        builds.call_off(build)

    counts = {
        "containers stopped": stopped,
        "tasks cancelled": cancelled,
        "schedules paused": len(schedules),
        "builds cancelled": len(working),
    }
    return {kind: count for kind, count in counts.items() if count}
