"""What keeps a server on. Each reason is worded to follow its name, and whatever is unknown is one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.tables import Build
from gpuyard.hub.errors import Refusal
from gpuyard.hub.health.troubles import troubles_of
from gpuyard.hub.homes.places import UNFINISHED_MOVES
from gpuyard.hub.images.tables import PullPart
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.demand_settings import DemandSettings
from gpuyard.hub.power.methods import method_for
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.power.tables import Sleep, WakeSetting
from gpuyard.hub.power.waking import can_relay, hub_reaches
from gpuyard.hub.power.work import in_words, other_containers, runs_the_hub, work_on
from gpuyard.protocol.calls import Presence, ReadPresence

DAY = timedelta(days=1)
_ASK_TIMEOUT_S = 10


@dataclass(frozen=True)
class Duties:
    """By server id, what the database says."""

    errands: dict[str, str]  # these wake it too
    rests: dict[str, str]

    @classmethod
    def read(cls, db: Session, settings: DemandSettings, now: datetime) -> "Duties":
        pulling = db.scalars(select(PullPart.server_id).where(PullPart.outcome.is_(None)))
        building = db.scalars(select(Build.server_id).where(Build.state == "working"))
        moving = [each for move in db.scalars(UNFINISHED_MOVES) for each in (move.source_id, move.target_id)]
        errands = dict.fromkeys(pulling, "has an image to pull") | dict.fromkeys(building, "is building an image")
        errands |= dict.fromkeys(moving, "is moving a home")
        today = select(Sleep.server_id).where(Sleep.asked_at > now - DAY)
        often = db.scalars(today.group_by(Sleep.server_id).having(func.count() >= settings.sleeps_a_day))
        never_slept = Sleep.slept_at.is_(None) & Sleep.ended_at.is_not(None)
        failed = db.scalars(today.where(never_slept | Sleep.wake_failed_at.is_not(None)))
        rests = dict.fromkeys(often, "has slept as often as it may in a day")
        return cls(errands, rests | dict.fromkeys(failed, "failed to sleep or to wake within the last day"))


def reasons_to_stay_on(
    server: LiveServer, fleet: Fleet, board: Switchboard, settings: DemandSettings, duties: Duties
) -> Iterator[str]:
    """All but those that only its agent knows."""
    record = board.record(server.id)
    if runs_the_hub(server):
        yield "runs the hub"
    if server.name in settings.always_on:
        yield "is set to stay on"
    if not server.record.gpus:
        yield "has no GPU"
    if not (record.bmc or record.wake):
        yield "has no BMC or Wake-on-LAN to wake it"
    if server.closed:
        yield server.closed
    if record.under_way:
        yield "is being switched"
    if record.bmc and (server.power.state != "on" or board.sharing(record.bmc)):
        yield "has a BMC that does not answer, or that another server has too"
    if not method_for(server, record, "off", force=False):
        yield "has no BMC, and its agent lacks --allow-power"
    if work := work_on(server):
        yield f"runs {in_words(work)}"
    if others := [name for name in other_containers(server, []) if name not in settings.ignored_containers]:
        yield f"runs the container {others[0]}, from outside gpuyard"
    if troubles_of(server):
        yield "has a fault"
    cpu_percent = server.report.load.cpu_percent if server.report else None
    if cpu_percent is None or cpu_percent > settings.busy_cpu_percent:
        yield "has busy CPUs"
    if duty := duties.errands.get(server.id) or duties.rests.get(server.id):
        yield duty
    if _would_strand(server, fleet, board):
        yield "is the last server on its network that could send a Wake-on-LAN packet"


def _would_strand(server: LiveServer, fleet: Fleet, board: Switchboard) -> bool:
    """A magic packet does not cross routers."""

    def has_sender(setting: WakeSetting) -> bool:
        others = (each for each in fleet.servers() if each is not server and not each.power.closed)
        return any(can_relay(each, setting) for each in others) or hub_reaches(setting)

    own, asleep = board.record(server.id), [board.record(each.id) for each in fleet.servers() if each.power.asleep]
    by_packet = [each.wake for each in (own, *asleep) if each.wake and not each.bmc]
    return not all(has_sender(each) for each in by_packet if each is own.wake or can_relay(server, each))


async def someone_there(server: LiveServer) -> str | None:
    try:
        presence = await server.require_link().call(ReadPresence(), Presence, _ASK_TIMEOUT_S)
    except Refusal:
        return "did not say who is logged in"
    if presence.logins is None:
        return "cannot tell who is logged in (loginctl fails)"
    if presence.logins:
        return "has someone logged in"
    return "has files or a connection open" if presence.connections else None
