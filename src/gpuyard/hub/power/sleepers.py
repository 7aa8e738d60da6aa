"""Which waiting work a sleeping server would start. It changes nothing: `demand` wakes the servers that it names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpuyard.hub.live.server import LiveServer
from gpuyard.scheduler.model import Context, Estimate, Gpu, Plan, Request, Server, Wait
from gpuyard.scheduler.planning import plan

WAKING = "server-waking"
ONCE_AWAKE = Estimate(None, "It starts once its server has woken, which takes a few minutes.")


@dataclass(frozen=True, slots=True)
class Waking(Wait):
    server_ids: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Sleeper:
    awake: Server  # as it will be then
    is_waking: bool
    is_known: bool  # False after a restart of the hub, which then has only the names of its GPUs


def sleepers_among(live_servers: Iterable[LiveServer], servers: Sequence[Server]) -> list[Sleeper]:
    asleep = {each.id: each for each in live_servers if each.power.asleep and not each.record.is_cordoned()}
    return [_sleeper(asleep[server.id], server) for server in servers if server.id in asleep] if asleep else []


def _sleeper(live: LiveServer, server: Server) -> Sleeper:
    sound = {str(gpu.uuid): gpu for gpu in live.gpus if gpu.health == "ok" and gpu.allocatable}

    def awake(gpu: Gpu) -> Gpu:
        if gpu.availability != "unavailable" or gpu.uuid not in sound:
            return gpu
        return replace(gpu, availability="mig" if sound[gpu.uuid].mig_enabled else "free")

    opened = replace(server, closed=None, gpus=tuple(map(awake, server.gpus)))
    return Sleeper(opened, live.power.waking, live.inventory is not None)


def name_sleepers(
    result: Plan, sleepers: Sequence[Sleeper], servers: Sequence[Server], queue: Sequence[Request], context: Context
) -> None:
    """Rewords the waits in `result`. Those that are waking already come first, so that no more wake than are needed."""
    context = replace(context, policy=replace(context.policy, forecast_depth=0))
    waking = [each for each in sleepers if each.is_waking]
    named: dict[str, list[Server]] = {}
    for some in (waking, sleepers) if len(waking) < len(sleepers) else (waking,):
        if some and result.waits.keys() - named.keys():
            opened = {each.awake.id: _hopefully(each, queue) for each in some}
            starts = plan([opened.get(server.id, server) for server in servers], queue, context).starts
            for id_ in (starts.keys() & result.waits.keys()) - named.keys():
                if needed := [opened[each.server_id] for each in starts[id_].members if each.server_id in opened]:
                    named[id_] = needed
    if unknown := [each.awake for each in sleepers if not each.is_known]:
        named |= {id_: unknown[:1] for id_, wait in result.waits.items() if wait.code == "mig-off"}
    for id_, needed in named.items():
        reason = f"It waits for {' and '.join(each.name for each in needed)} to wake; idle servers sleep here."
        result.waits[id_] = Waking(WAKING, reason, server_ids=tuple(each.id for each in needed))
        if id_ in result.estimates:
            result.estimates[id_] = ONCE_AWAKE


def _hopefully(sleeper: Sleeper, queue: Sequence[Request]) -> Server:
    """What is not known of it is taken to suit, or work could wait for ever. Once it has woken, it is known."""
    if sleeper.is_known:
        return sleeper.awake
    root = next((request.home_root for request in queue if request.home_root), None)
    return replace(sleeper.awake, home_root=root, takes_gangs=True)
