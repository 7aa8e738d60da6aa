"""Writes the made-up week into the demo's charts and usage, through the hub's own stores. No API makes a past."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import GpuReading, GpuUuid
from gpuyard.hub.history.archive import DAY_S, DAYS, HOURS, MINUTES, Archive
from gpuyard.hub.history.rollups import roll_up
from gpuyard.hub.history.samples import moment_of
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.state import Hub
from gpuyard.hub.store.beside import Beside, Transaction
from gpuyard.hub.usage import tally
from gpuyard.hub.usage.book import Book
from gpuyard.hub.usage.periods import periods_in
from gpuyard.hub.users.tables import User
from gpuyard.sim.blueprint import Blueprint, Identity
from gpuyard.sim.demo import script
from gpuyard.sim.demo.servers import BLUEPRINTS
from gpuyard.sim.demo.week import spell_at
from gpuyard.sim.fleet import id_of_fleet

_PAST_S = 8 * DAY_S
_WRITTEN = "past-written"
_LOOK_S = 0.3
_LONG_AGO = datetime.fromtimestamp(0, UTC)


class Ids(NamedTuple):
    """By name. What a visitor has deleted or renamed is missing, and gets no more past."""

    servers: Mapping[str, str]
    users: Mapping[str, str]
    projects: Mapping[str, str]
    fleet: str


@asynccontextmanager
async def with_a_past(hub: Hub) -> AsyncIterator[None]:
    """Enter it before the hub serves, which would count the time in which it was off as offline."""
    data, began_s = hub.address.options.data, time.time()
    sim = data / "sim"

    async def write(since_s: float) -> None:
        ids = await hub.store.read(lambda db: _ids(db, hub, id_of_fleet(sim)))
        await asyncio.to_thread(write_past, data, ids, max(since_s, began_s - _PAST_S), began_s)

    async def write_the_first() -> None:
        """Figures are kept under ids, and there are none until the hub has let the servers and the people in."""
        while not (sim / script.OPENED).exists():  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_S)
        (sim / _WRITTEN).touch()
        await write(0)

    if (sim / _WRITTEN).exists():
        await write(Book(data).counted_until_s() or 0)
        yield
    else:
        writing = asyncio.create_task(write_the_first())
        try:
            yield
        finally:
            writing.cancel()


def _ids(db: Session, hub: Hub, fleet_id: str) -> Ids:
    return Ids(
        servers={server.name: server.id for server in hub.fleet.servers()},
        users=dict(db.execute(select(User.username, User.id)).all()),
        projects=dict(db.execute(select(Project.name, Project.id)).all()),
        fleet=fleet_id,
    )


class _AtOnce(Beside):
    """Thousands of additions share one transaction, where each would wait for the disk."""

    _open: Transaction | None = None

    @contextmanager
    def at_once(self) -> Iterator[Self]:
        with super().transaction(writes=True) as self._open:
            yield self

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[Transaction]:
        assert self._open
        yield self._open


class _Archive(_AtOnce, Archive):
    pass


class _Book(_AtOnce, Book):
    pass


def write_past(data: Path, ids: Ids, since_s: float, until_s: float) -> None:
    servers = {ids.servers[each.name]: each for each in BLUEPRINTS if each.name in ids.servers and each.gpu_count}
    uuids = {id: Identity(ids.fleet, each.number).gpu_uuids(each) for id, each in servers.items()}

    @lru_cache(maxsize=1)
    def rollups(at_s: int) -> dict[str, bytes]:
        readings = {
            id: [_reading(each, index, uuid, at_s) for index, uuid in enumerate(uuids[id])]
            for id, each in servers.items()
        }
        return roll_up([moment_of(readings)])

    with _Archive(data).at_once() as archive:
        for at_s in _starts(since_s, until_s, HOURS.step_s):
            archive.add(at_s, rollups(at_s + HOURS.step_s // 2), (HOURS, DAYS))
        for at_s in _starts(max(since_s, until_s - DAY_S - MINUTES.step_s), until_s, MINUTES.step_s):
            # The further back, the wider the chart that shows it, and the more minutes can be alike.
            alike_s = MINUTES.step_s * (1 + int(until_s - at_s) // 7200)
            archive.add(at_s, rollups(at_s - at_s % alike_s), (MINUTES,))
    with _Book(data).at_once() as book:
        for period_s, seconds in periods_in(since_s, until_s):
            book.add(period_s, {id: _tally(each, ids, period_s) for id, each in servers.items()}, until_s, seconds)


def _starts(since_s: float, until_s: float, step_s: int) -> range:
    return range(int(since_s + -since_s % step_s), int(until_s), step_s)


def _reading(blueprint: Blueprint, index: int, uuid: str, at_s: float) -> GpuReading:
    board, spell = blueprint.machine.board, spell_at(blueprint, index, at_s)
    load, memory = (spell.load(at_s, index), spell.program.memory_share) if spell else (0, 0)
    return GpuReading(
        index=index,
        uuid=GpuUuid(uuid),
        sampled_at=_LONG_AGO,
        gpu_percent=None if index in blueprint.mig_gpus else round(100 * load),
        memory_total_mib=board.memory_mib,
        memory_used_mib=board.memory_mib and int(board.memory_mib * memory),
        temperature_c=round(board.temperature_c(load)),
        power_w=board.power_w(load),
    )


def _tally(blueprint: Blueprint, ids: Ids, at_s: float) -> tally.Tally:
    board, sums = blueprint.machine.board, tally.new_tally()
    for index in range(blueprint.gpu_count):
        spell, load = spell_at(blueprint, index, at_s), 0.0
        if spell and spell.outside:
            figures = sums[tally.Account(board.name, linux_user=spell.user)]
        elif spell and spell.user in ids.users:
            figures = sums[tally.Account(board.name, ids.users[spell.user], ids.projects.get(spell.project or "", ""))]
        else:
            spell, figures = None, sums[tally.Account(board.name)]
        if spell:
            figures[tally.OUTSIDE if spell.outside else tally.ALLOCATED] += 1
            figures[tally.USED] += (load := spell.load(at_s, index))
        figures[tally.ENERGY] += board.power_w(load)
    return sums
