"""Whose each GPU is at this moment, and whose its use and its power are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.server import LiveServer
from gpuyard.scheduler.model import WHOLE

FRESH = timedelta(seconds=15)  # a silent server counts as online for longer
MAX_WATTS = 60_000  # no GPU draws more
MAX_NAME_LENGTH = 100
MAX_OUTSIDE_USERS = 8  # on one GPU
UNKNOWN_USER = "?"

# A tally's figures: GPUs or watts at one moment, and so GPU-seconds or joules over time.
FIGURES = ("allocated", "outside", "used", "energy", "use_unknown", "power_unknown", "offline")
ALLOCATED, OUTSIDE, USED, ENERGY, USE_UNKNOWN, POWER_UNKNOWN, OFFLINE = range(len(FIGURES))


class Account(NamedTuple):
    """With neither user, it is nobody's: the idle GPUs of that model."""

    model: str
    user_id: str = ""
    project_id: str = ""
    linux_user: str = ""  # of outside work


Tally = defaultdict[Account, list[float]]


class _Party(NamedTuple):
    account: Account
    figure: int  # ALLOCATED or OUTSIDE
    part: float  # of the GPU
    active: bool = True


def new_tally() -> Tally:
    return defaultdict(lambda: [0.0] * len(FIGURES))


def tally_of(server: LiveServer, now: datetime) -> Tally:
    report = server.report
    if not (report and server.online and server.heard_at and now - server.heard_at < FRESH):
        return unseen_tally(server, now)
    tally, holders = new_tally(), _by_gpu(server.record.holdings)
    for gpu in server.gpus:
        if gpu.allocatable:
            _count(tally, server, gpu, holders.get(gpu.uuid, ()))
    return tally


def unseen_tally(server: LiveServer, since: datetime) -> Tally:
    """For a time in which the hub did not hear from it."""
    record, tally = server.record, new_tally()
    holders = _by_gpu(holding for holding in record.holdings if holding.placed_at <= since)
    switched_off = server.power.state == "off" or server.power.down_on_purpose
    for gpu in record.gpus.values():
        model, rest = _model(gpu.name), 1.0
        for holding in holders.get(gpu.uuid, ()):
            figures, part = tally[_account(model, holding)], holding.thousandths / WHOLE
            figures[OFFLINE] += part
            rest -= part
        if rest > 0 and not switched_off:
            tally[Account(model)][POWER_UNKNOWN] += rest
    return tally


def _count(tally: Tally, server: LiveServer, gpu: GpuReading, holders: Sequence[Holding]) -> None:
    model, readable = _model(gpu.name), gpu.health not in ("lost", "unresponsive")
    watts = gpu.power_w if readable and gpu.power_w is not None and 0 <= gpu.power_w < MAX_WATTS else None
    use = min(max(gpu.gpu_percent, 0), 100) / 100 if readable and gpu.gpu_percent is not None else None
    computing = {process.container_id for process in gpu.processes or () if process.container_id}
    parties = [
        _Party(_account(model, holding), ALLOCATED, holding.thousandths / WHOLE, holding.docker_id in computing)
        for holding in holders
    ]
    if readable and server.has_outside_work(gpu):
        parties += _outsiders(server, gpu, model, sum(party.part for party in parties))
    # The driver gives use and power for a whole GPU only. Those with a process on it bear both, by their parts.
    # An intruder on a GPU that is fully held has no part, and weighs as much as its holders.
    bearers = [party for party in parties if party.active and not gpu.mig_enabled] or parties
    weight = sum(party.part or 1 for party in bearers)
    all_theirs = not gpu.mig_enabled and any(party.active for party in parties)
    for party in parties:
        figures = tally[party.account]
        figures[party.figure] += party.part
        if use is None:
            figures[USE_UNKNOWN] += party.part
        if watts is None:
            figures[POWER_UNKNOWN] += party.part
    power_weight = weight if all_theirs else max(weight, 1)
    for party in bearers:
        figures = tally[party.account]
        figures[USED] += (use or 0) * (party.part or 1) / weight
        figures[ENERGY] += (watts or 0) * (party.part or 1) / power_weight
    if watts is None:
        if (rest := 1 - sum(party.part for party in parties)) > 0:
            tally[Account(model)][POWER_UNKNOWN] += rest
    elif weight < power_weight:
        tally[Account(model)][ENERGY] += watts * (1 - weight)


def _outsiders(server: LiveServer, gpu: GpuReading, model: str, held: float) -> list[_Party]:
    own, taken = server.work.container_ids, 1.0
    found = {
        process.user[:MAX_NAME_LENGTH] if process.user else UNKNOWN_USER
        for process in gpu.processes or ()
        if process.container_id not in own and process.type != "G"
    }
    users = sorted(found)[:MAX_OUTSIDE_USERS] or [UNKNOWN_USER]
    if gpu.mig_enabled and gpu.memory_total_mib:
        taken = min(1, sum(each.memory_total_mib or 0 for each in gpu.mig_instances) / gpu.memory_total_mib) or 1
    return [_Party(Account(model, linux_user=user), OUTSIDE, max(0, taken - held) / len(users)) for user in users]


def _by_gpu(holdings: Iterable[Holding]) -> dict[str | None, list[Holding]]:
    by_gpu: dict[str | None, list[Holding]] = {}
    for holding in holdings:
        for uuid in holding.gpu_uuids:
            by_gpu.setdefault(uuid, []).append(holding)
    return by_gpu


def _account(model: str, holding: Holding) -> Account:
    return Account(model, holding.owner_id, holding.project_id or "")


def _model(name: str | None) -> str:
    return (name or "")[:MAX_NAME_LENGTH]
