"""Works out a server's power status from its BMC, its agent and its operations."""

from datetime import datetime, timedelta

from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.methods import VERBS, method_for
from gpuyard.hub.power.records import PowerRecord
from gpuyard.hub.power.status import PowerProgress, PowerStatus
from gpuyard.hub.power.tables import Operation
from gpuyard.power.model import PowerState

BOOT_LIMIT = timedelta(minutes=20)  # a server with terabytes of memory tests it for most of this
FAILURE_SHOWN = timedelta(minutes=15)


def power_status(
    server: LiveServer, record: PowerRecord, bmc_state: PowerState | None, bmc_problem: Exception | None, at: datetime
) -> PowerStatus:
    success, under_way = record.last_success, record.under_way
    since = _unheard_for(server, success, at)
    last_action = success.action if success else None
    state = bmc_state
    if record.bmc is None:
        state = "on" if server.online else "off" if last_action == "off" and since is not None else None
    # An agent that outlives its BMC's power-off is a simulated one, or one whose silence is not yet noticed.
    switched_off = last_action == "off" and state != "on" and (since is not None or (server.online and state == "off"))
    booting = last_action in ("on", "reboot") and since is not None and since < BOOT_LIMIT
    if server.online and not (success and last_action == "reboot" and success.force):  # a reset closes no link
        booting = False
    switching = under_way is not None and under_way.state in ("sending", "settling")

    wake_failed = bool(record.sleep and record.sleep.wake_failed_at)
    asleep = record.sleep is not None and not wake_failed
    waking = asleep and bool(record.sleep and record.sleep.woke_at)

    closed = None
    if asleep:
        closed = "is waking up" if waking else "is asleep, and is woken when work needs it"
    elif wake_failed:
        closed = "did not wake from its sleep"
    elif under_way and under_way.action != "on":
        closed = f"is about to {VERBS[under_way.action]}"
    elif state in ("off", "powering-off"):
        closed = "is powered off"
    elif booting:
        closed = "is starting up"
    return PowerStatus(
        state=state,
        bmc_problem=str(bmc_problem) if bmc_problem else None,
        possible=tuple(action for action in VERBS if method_for(server, record, action, force=False)),
        operation=_progress(record, at),
        closed=closed,
        asleep=asleep,
        waking=waking,
        wake_failed=wake_failed,
        down_on_purpose=(asleep or switched_off or booting or switching) and not wake_failed,
    )


def _unheard_for(server: LiveServer, success: Operation | None, at: datetime) -> timedelta | None:
    """The time since the operation, unless the agent has spoken after it."""
    if success is None or success.ended_at is None:
        return None
    heard_at = server.heard_at or server.record.last_online_at
    return None if heard_at and heard_at > success.ended_at else at - success.ended_at


def _progress(record: PowerRecord, at: datetime) -> PowerProgress | None:
    latest = record.latest
    if latest is None or latest.state in ("succeeded", "cancelled"):
        return None
    if latest.ended_at and at - latest.ended_at > FAILURE_SHOWN:
        return None
    return PowerProgress.model_validate(latest)
