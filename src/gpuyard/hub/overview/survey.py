"""One pass over the fleet that gathers the Overview."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.bookings.calendar import Booked
from gpuyard.hub.health.troubles import troubles_of
from gpuyard.hub.ledger.tables import MOST_MIG_SLICES
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.live.waiting import WaitingList
from gpuyard.hub.overview.checklist import checklist_of
from gpuyard.hub.overview.schemas import CellState, FreeMig, Holder, Idle, MapServer, Model, Overview, Waiting
from gpuyard.hub.pools.pools import LivePool
from gpuyard.hub.queue.booked import in_sight
from gpuyard.hub.store.base import now
from gpuyard.hub.turns import in_turns
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.views import work_fields, work_of
from gpuyard.scheduler.model import WHOLE

LIST_LIMIT = 200
IDLE_AFTER_S = 60


class Row(NamedTuple):
    """One server, with a state for each GPU."""

    server: LiveServer
    gpus: Sequence[GpuReading]
    states: tuple[CellState, ...]

    def those(self, state: CellState) -> list[GpuReading]:
        if state not in self.states:
            return []
        return [gpu for gpu, its_state in zip(self.gpus, self.states, strict=True) if its_state == state]


def survey(
    db: Session, fleet: Fleet, queue: WaitingList, booked: Sequence[Booked], pools: Sequence[LivePool]
) -> Overview:
    held: defaultdict[str, set[str]] = defaultdict(set)
    booked_now = [(gpu.server_id, gpu.uuid) for each in in_sight(booked, time.time(), 0) for gpu in each.gpus]
    for server_id, uuid in (*booked_now, *queue.outlook.kept):
        held[server_id].add(uuid)
    servers = sorted(fleet.servers(), key=lambda server: server.name)
    rows = [_row(server, held.get(server.id, ())) for server in in_turns(servers)]
    troubles = [
        *filter(None, (pool.trouble for pool in pools)),
        *(trouble for server in servers for trouble in troubles_of(server)),
    ]
    holders = _holders(rows)
    idle = sorted(
        (each for server in servers if server.idle_since_s for each in _idle(server)), key=lambda each: -each.idle_s
    )
    counts = Counter(chain.from_iterable(row.states for row in rows))
    return Overview(
        at=now(),
        server_count=len(servers),
        online_count=sum(server.online for server in servers),
        simulated_count=sum(bool(server.record.host and server.record.host.simulated) for server in servers),
        gpu_counts={state: counts[state] for state in get_args(CellState)},
        models=_models(rows),
        free_mig=_free_mig(rows),
        troubles=sorted(troubles, key=lambda trouble: trouble.kind == "heat")[:LIST_LIMIT],
        trouble_count=len(troubles),
        holders=holders[:LIST_LIMIT],
        holder_count=len(holders),
        idle=idle[:LIST_LIMIT],
        idle_count=len(idle),
        waiting=_waiting(db, queue),
        waiting_count=len(queue.waiters),
        map=[
            MapServer(
                id=server.id,
                name=server.name,
                online=server.online,
                states=list(states),
                gpu_percents=[gpu.gpu_percent for gpu in gpus] if server.online else [None] * len(gpus),
            )
            for server, gpus, states in in_turns(rows)
        ],
        checklist=checklist_of(db, servers, counts["free"]),
    )


def _row(server: LiveServer, held: Collection[str]) -> Row:
    gpus, states = server.gpus, server.derived(_states)
    gpus, states = gpus[: len(states)], states[: len(gpus)]  # a report with other GPUs can come between the two
    if held or server.idle_since_s:
        states = tuple(_refined(server, gpu, state, held) for gpu, state in zip(gpus, states, strict=True))
    return Row(server, gpus, states)


def _states(server: LiveServer) -> tuple[CellState, ...]:
    if server.power.asleep or not server.online:
        return ("asleep" if server.power.asleep else "offline",) * len(server.gpus)
    return tuple(state if gpu.health == "ok" else "broken" for gpu, state in server.gpu_states())


def _refined(server: LiveServer, gpu: GpuReading, state: CellState, held: Collection[str]) -> CellState:
    if state == "free" and gpu.uuid in held:
        return "held"
    return "idle" if state == "allocated" and _idle_s(server, gpu.uuid) >= IDLE_AFTER_S else state


def _idle_s(server: LiveServer, uuid: str | None) -> int:
    since_s = server.idle_since_s.get(uuid)
    return 0 if since_s is None or not server.online else int(time.monotonic() - since_s)


def _idle(server: LiveServer) -> Iterator[Idle]:
    for holding in server.record.holdings:
        if spells := [idle_s for uuid in holding.gpu_uuids if (idle_s := _idle_s(server, uuid)) >= IDLE_AFTER_S]:
            yield Idle(
                **dict(work_of(holding)),
                server_id=server.id,
                server_name=server.name,
                gpus=len(spells),
                idle_s=min(spells),
            )


def _models(rows: Sequence[Row]) -> list[Model]:
    models: dict[str | None, Model] = {}
    kinds = Counter((row.server.derived(_stock), tuple([gpu.name for gpu in row.those("free")])) for row in rows)
    for (stock, free), alike in kinds.items():
        for name, total, size_mib in stock:
            model = models.get(name) or models.setdefault(name, Model(name=name, memory_total_mib=None))
            model.memory_total_mib = model.memory_total_mib or size_mib
            model.total += alike * total
            model.free += alike * free.count(name)
            model.most_free_on_one_server = max(model.most_free_on_one_server, free.count(name))
    return sorted(models.values(), key=lambda model: (-(model.memory_total_mib or 0), model.name or ""))


def _stock(server: LiveServer) -> tuple[tuple[str | None, int, int | None], ...]:
    """Each model's name, count and size."""
    # From the record, since a GPU that cannot be read has no size, and its model would change places.
    sizes = {gpu.name: gpu.memory_total_mib for gpu in server.record.gpus.values() if gpu.memory_total_mib}
    return tuple((name, total, sizes.get(name)) for name, total in Counter(gpu.name for gpu in server.gpus).items())


def _free_mig(rows: Sequence[Row]) -> list[FreeMig]:
    layouts = Counter(row.server.slices(gpu) for row in rows for gpu in row.those("mig"))
    counts: Counter[str] = Counter()
    for slices, alike in layouts.items():
        for profile in slices.profiles:
            counts[profile.name] += alike * slices.count(profile.name)
    return [FreeMig(profile=profile, count=count) for profile, count in sorted(counts.items()) if count]


def _holders(rows: Sequence[Row]) -> list[Holder]:
    parts: defaultdict[tuple[str | None, bool], list[tuple[str, float, Holding | None]]] = defaultdict(list)
    for row in rows:
        server = row.server
        for holding in server.record.holdings:
            parts[holding.owner, False].append((server.name, _share(server, holding), holding))
        for gpu in row.those("outside"):
            parts[server.outsider(gpu), True].append((server.name, 1, None))
    holders = [
        Holder(
            name=name,
            outside=outside,
            gpus=sum(gpus for _, gpus, _ in own),
            containers=sum(holding.task_id is None for *_, holding in own if holding),
            tasks=sum(holding.task_id is not None for *_, holding in own if holding),
            servers=list(dict.fromkeys(server_name for server_name, *_ in own)),
        )
        for (name, outside), own in parts.items()
    ]
    return sorted(holders, key=lambda holder: (-holder.gpus, holder.name or ""))


def _share(server: LiveServer, holding: Holding) -> float:
    if holding.share:
        return holding.share.thousandths / WHOLE
    if holding.mig is None:
        return len(holding.gpu_uuids)
    size = max((server.slices(gpu).size for gpu in server.gpus if gpu.uuid in holding.gpu_uuids), default=0)
    return holding.mig.slice_count / (size or MOST_MIG_SLICES)


def _waiting(db: Session, queue: WaitingList) -> list[Waiting]:
    first = queue.in_turn()[:LIST_LIMIT]
    owners = select(User.id, User.username).where(User.id.in_({waiter.profile.owner_id for waiter in first}))
    names = dict(db.execute(owners).all())
    return [
        Waiting.model_validate(
            {
                **work_fields(waiter.id, waiter.task_id, waiter.name, names[waiter.profile.owner_id]),
                "gpus": waiter.wish.gpus * waiter.wish.servers,
                "since": waiter.queued_at,
                **{name: getattr(waiter.wish, name) for name in ("gpu_share", "gpu_memory_mib", "mig_profile")},
                **queue.outlook.fields_of(waiter.id),
            }
        )
        for waiter in first
    ]
