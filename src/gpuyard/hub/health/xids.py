"""Tells the owner of a program about the Xid that it caused."""

from datetime import datetime, timedelta

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import XidEvent
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.notices.rules import tell_owner
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.hub.workloads.times import on_hubs_clock
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import Report

# The fault often ends the container, and the agent can report that first.
JUST_ENDED = timedelta(seconds=30)
# A program that faults in a loop is told once in this time.
REPEAT_AFTER = timedelta(minutes=5)


def untold_xids(server: LiveServer, report: Report) -> list[tuple[str, XidEvent]]:
    """Reports repeat the last few minutes' events, so only the first of each kind since the last telling is new."""
    told_until = server.record.xids_told_until
    untold = []
    for gpu in report.gpus:
        previous: dict[tuple[int, frozenset[str | None]], XidEvent] = {}
        for event in gpu.xids:
            kind = (event.xid, frozenset(process.container_id or process.user for process in event.suspects))
            repeated = kind in previous and event.at - previous[kind].at < REPEAT_AFTER
            previous[kind] = event
            if gpu.uuid and not repeated and (told_until is None or event.at > told_until):
                untold.append((str(gpu.uuid), event))
    return untold


def recent_attempts(db: Session, server_id: str, since: datetime | None = None) -> list[Attempt]:
    here = Attempt.server_id == server_id  # on both sides, or SQLite would read all that ever ran there
    recent = or_(here & Attempt.ended_at.is_(None), here & (Attempt.ended_at > (since or now()) - JUST_ENDED))
    return list(db.scalars(select(Attempt).where(recent)))


def tell_xids(db: Session, server: LiveServer, events: list[tuple[str, XidEvent]]) -> None:
    for uuid, event in events:
        # The hub can hear of it long afterwards, and of the attempt's end first.
        attempts = recent_attempts(
            db, server.id, on_hubs_clock(event.at, server.clock_ahead_s, server.record.joined_at)
        )
        on_gpu = [attempt for attempt in attempts if uuid in attempt.spec.gpu_uuids]
        # A program that lived for less than one reading leaves no suspect, and then the GPU's holders are told.
        suspected = {process.container_id for process in event.suspects}
        culprits = [attempt for attempt in on_gpu if not suspected or attempt.docker_id in suspected]
        sentence = f"Xid {event.xid} on {server.gpu_label(uuid)}: {event.meaning} The GPU itself is fine."
        for attempt in culprits:
            tell_owner(db, attempt.workload_id, Problem(code=f"xid-{event.xid}", detail=sentence))
        if not culprits:
            who = ", ".join(f"{p.name or 'PID'} {p.pid} of {p.user or 'an unknown user'}" for p in event.suspects)
            detail = f"{sentence} It came from outside gpuyard{f': {who}' if who else ''}."
            record_event(db, "gpu.xid", Target("server", server.id, server.name), detail)
    db.get_one(Server, server.id).xids_told_until = max(event.at for _, event in events)
