"""The life of one sleep. It rests on ordinary power operations, which the hub asks for in its own name."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM, Action
from gpuyard.hub.errors import Refusal
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.power import rules
from gpuyard.hub.power.demand_settings import DemandSettings
from gpuyard.hub.power.schemas import PowerRequest
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.power.tables import Sleep
from gpuyard.hub.power.transitions import end_sleep

# With no BMC, only the agent's end is seen. A packet that arrives before the machine is really off is lost.
SHUTDOWN_TAKES = timedelta(minutes=2)


def begin(
    db: Session, board: Switchboard, server: LiveServer, idle: timedelta, watts: float | None, now: datetime
) -> None:
    rules.start(db, Act(Action.POWER, SYSTEM), board, server, PowerRequest.model_validate({"action": "off"}))
    db.add(Sleep(server_id=server.id, server_name=server.name, idle_watts=watts, asked_at=now))
    detail = f"It has been idle for {idle // timedelta(minutes=1)} min with nobody logged in, and is switched off."
    record_event(db, "server.sleep", _target(server), detail)


def wake(db: Session, board: Switchboard, server: LiveServer, why: str, now: datetime) -> bool:
    """False where it is too early, or too late."""
    record = board.record(server.id)
    sleep = record.sleep
    if not (sleep and sleep.slept_at) or sleep.woke_at or not (record.bmc or now - sleep.slept_at >= SHUTDOWN_TAKES):
        return False
    row = db.get_one(Sleep, sleep.number)
    row.woke_at = now
    record_event(db, "server.wake", _target(server), f"{server.name} {why}.")
    try:
        rules.start(db, Act(Action.POWER, SYSTEM), board, server, PowerRequest.model_validate({"action": "on"}))
    except Refusal as refusal:
        _fail(db, row, server, str(refusal), now)
    return True


def follow(db: Session, board: Switchboard, server: LiveServer, settings: DemandSettings, now: datetime) -> None:
    """Brings it up to its operations and its agent."""
    record = board.record(server.id)
    if record.sleep is None or record.latest is None:
        return
    row, operation = db.get_one(Sleep, record.sleep.number), record.latest
    is_on = server.power.state == "on"
    if row.slept_at is None:
        if operation.state == "succeeded":
            row.slept_at = operation.ended_at
        elif not record.under_way:
            end_sleep(row, now)
    elif is_on and server.online and server.heard_at and server.heard_at > row.slept_at and not record.under_way:
        end_sleep(row, now)
    elif row.woke_at is None:
        if is_on:  # someone has pressed its button
            row.woke_at = now
    elif row.wake_failed_at is None:
        if operation.state in ("failed", "cancelled"):
            _fail(db, row, server, operation.detail, now)
        elif now - row.woke_at >= timedelta(minutes=settings.wake_minutes):
            _fail(db, row, server, f"Its agent has not connected within {settings.wake_minutes} min.", now)


def _fail(db: Session, row: Sleep, server: LiveServer, cause: str, now: datetime) -> None:
    row.wake_failed_at = now
    record_event(db, "server.wake", _target(server), f"It did not wake. {cause}", "failed")


def _target(server: LiveServer) -> Target:
    return Target("server", server.id, server.name)
