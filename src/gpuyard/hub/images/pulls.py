"""Asking for an image to be pulled ahead of time. `puller.py` carries it out."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.images.tables import Outcome, Pull, PullPart
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import canonical

AT_ONCE = 4
MAX_UNFINISHED = 50
KEPT = timedelta(days=7)
UNFINISHED = select(PullPart).where(PullPart.outcome.is_(None))


def order_pull(
    db: Session, fleet: Fleet, user: User, image: str, server_ids: Collection[str] | None = None, at_once: int = AT_ONCE
) -> Pull:
    """To every server, unless some are given. It is made with this user's access to registries."""
    if is_own_name(image):
        raise Invalid("own-image", "An own image cannot be pulled; it is carried to each server that needs it.")
    require_usable(db, user, image)
    chosen = chosen_servers(fleet, server_ids)
    if not chosen:
        raise Conflict("no-server", "There is no server to pull to.")
    unfinished = UNFINISHED.with_only_columns(PullPart.pull_id)
    if (db.scalar(select(func.count()).where(Pull.id.in_(unfinished))) or 0) >= MAX_UNFINISHED:
        raise Conflict("too-many-pulls", f"{MAX_UNFINISHED} pulls have not ended yet; wait, or cancel some.")
    db.execute(delete(Pull).where(Pull.created_at < now() - KEPT, Pull.id.not_in(unfinished)))
    pull = Pull(image=canonical(image), user=user, at_once=at_once)
    db.add(pull)
    db.flush()
    db.add_all(PullPart(pull_id=pull.id, server_id=server_id) for server_id in chosen)
    return pull


def chosen_servers(fleet: Fleet, server_ids: Collection[str] | None) -> set[str]:
    for server in filter(None, map(fleet.find, server_ids or ())):
        server.require_agent("its cluster looks after its images")
    known = {server.id for server in fleet.with_agents()}
    if unknown := set(server_ids or ()) - known:
        raise Invalid("no-such-server", f"There is no server with the id {min(unknown)}.")
    return known if server_ids is None else set(server_ids)


def find(db: Session, pull_id: str) -> Pull:
    pull = db.scalar(select(Pull).where(Pull.id == pull_id))
    if pull is None:
        raise NotFound("no-such-pull", "There is no pull with that id.")
    return pull


def cancel(db: Session, act: Act, pull_id: str) -> None:
    pull = find(db, pull_id)
    act.about("image", None, pull.image)
    parts = db.scalars(UNFINISHED.where(PullPart.pull_id == pull.id)).all()
    if not parts:
        raise Conflict("wrong-state", f"The pull of {pull.image} has ended already.")
    for part in parts:
        part.outcome = "cancelled"


def finish(db: Session, pull_id: str, server_id: str, problem: Problem | None) -> None:
    part = db.get(PullPart, (pull_id, server_id))
    if part is None or part.outcome:
        return
    part.outcome = "failed" if problem else "succeeded"
    part.reason_code, part.reason = (problem.code, problem.detail) if problem else (None, None)
    counts = outcomes(db, pull_id)
    if not counts[None]:
        failure = db.scalar(select(func.max(PullPart.reason)).where(PullPart.pull_id == pull_id))
        detail = f"On {counts['succeeded']} of {counts.total()} servers. {failure or ''}".strip()
        target = Target("image", None, find(db, pull_id).image)
        record_event(db, "image.pulled", target, detail, "failed" if failure else "ok")


def outcomes(db: Session, pull_id: str) -> Counter[Outcome | None]:
    query = select(PullPart.outcome, func.count()).where(PullPart.pull_id == pull_id).group_by(PullPart.outcome)
    return Counter(dict(db.execute(query).all()))
