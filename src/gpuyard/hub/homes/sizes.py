"""Disk use by owner, and the soft quota."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import Figure
from gpuyard.hub.errors import Refusal
from gpuyard.hub.homes import places
from gpuyard.hub.homes.settings import HomeSettings
from gpuyard.hub.homes.tables import ContainerSize, Home, OverQuota
from gpuyard.hub.notices.rules import tell_user, withdraw_from_user
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.homes import MeasureContainers, MeasureHome

GIB = 2**30
MEASURE_TIMEOUT_S = 3600
ROUND_S = 60
WHILE_USED = timedelta(hours=1)
AT_REST = timedelta(days=1)  # uploads and other machines change a home too
_JUDGED_AT_ONCE = 25  # every other write waits meanwhile
_OVER_QUOTA = "over-quota"
_KEPT = (Workload.deleted_at.is_(None), Workload.docker_id.is_not(None), Workload.pool_id.is_(None))


def quota_bytes(user: User, settings: HomeSettings) -> int | None:
    return round((settings.quota_gib if user.quota_gib is None else user.quota_gib) * GIB) or None


def container_bytes(db: Session, user_id: str) -> int | None:
    """None where they have containers, and none has been measured."""
    query = select(func.count(), func.sum(ContainerSize.size_bytes)).select_from(Workload).outerjoin(ContainerSize)
    count, total_bytes = db.execute(query.where(Workload.owner_id == user_id, *_KEPT)).one()
    return total_bytes if count else 0


def note_size(db: Session, user_id: str, size_bytes: int) -> None:
    if home := db.get(Home, user_id):
        home.size_bytes, home.measured_at = size_bytes, now()
        judge(db, home.user)


def judge(db: Session, user: User) -> None:
    quota, warned = quota_bytes(user, HomeSettings.read(db)), db.get(OverQuota, user.id)
    home = db.get(Home, user.id)
    used = ((home and home.size_bytes) or 0) + (container_bytes(db, user.id) or 0)
    if quota and used > quota and not warned:
        db.add(OverQuota(user_id=user.id))
        sizes = f"Your files take {used / GIB:,.1f} GiB, over your quota of {quota / GIB:,.1f} GiB."
        detail = f"{sizes} Nothing is deleted for you; please delete what you no longer need."
        tell_user(db, user.id, Problem(code=_OVER_QUOTA, detail=detail))
    elif warned and not (quota and used > quota):
        db.delete(warned)
        withdraw_from_user(db, user.id, _OVER_QUOTA)


class Meter:
    """A server measures one thing at a time."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reading = asyncio.Lock()  # or a round would put thousands of reads before the pages' own
        self._tried_at: dict[str, float] = {}  # by user id or server id
        self.asked: set[str] = set()  # the ids of the users who wait for a measurement

    async def measure_user(self, user_id: str) -> None:
        """Raises Refusal."""
        servers = select(Workload.assigned_server_id).where(Workload.owner_id == user_id, *_KEPT).distinct()
        for server_id in await self._hub.store.read(lambda db: db.scalars(servers).all()):
            with suppress(Refusal):
                await self._measure_containers(server_id or "")
        await self._measure_home(user_id, gently=False)

    async def run(self) -> None:
        hub = self._hub
        while True:
            await asyncio.sleep(ROUND_S)
            user_ids, server_ids = await hub.store.read(self._due)
            work = [*map(self._measure_home, user_ids), *map(self._measure_containers, server_ids)]
            for outcome in await asyncio.gather(*work, return_exceptions=True):
                if isinstance(outcome, Exception) and not isinstance(outcome, Refusal):
                    raise outcome

    def _due(self, db: Session) -> tuple[list[str], list[str]]:
        def is_due(key: str, changing: bool, measured: bool) -> bool:
            tried_at = self._tried_at.get(key)
            if tried_at is None:
                return changing or not measured
            return now().timestamp() - tried_at > (WHILE_USED if changing or not measured else AT_REST).total_seconds()

        lately = Attempt.ended_at.is_(None) | (Attempt.ended_at > now() - WHILE_USED)
        active = select(Workload.owner_id, Attempt.server_id).join_from(Attempt, Workload).where(lately)
        changing = {key for row in db.execute(active) for key in row}
        users = [
            home.user_id
            for home in db.scalars(select(Home).where(Home.made))
            if is_due(
                home.user_id, home.user_id in changing, bool(home.measured_at and now() - home.measured_at < AT_REST)
            )
        ]
        query = select(Workload.assigned_server_id, func.count() == func.count(ContainerSize.size_bytes))
        rows = db.execute(query.outerjoin(ContainerSize).where(*_KEPT).group_by(Workload.assigned_server_id))
        return users, [id_ for id_, measured in rows if id_ and is_due(id_, id_ in changing, measured)]

    async def _measure_home(self, user_id: str, gently: bool = True) -> None:
        hub = self._hub
        async with self._reading:
            way = await hub.store.read(
                lambda db: places.way_to(db, hub.fleet, user_id) if db.get(Home, user_id) else None
            )
        if way is None or way.home.place.is_new:
            return
        async with self._turns[way.server_id]:
            link = hub.fleet.get(way.server_id).require_link()
            self._tried_at[user_id] = now().timestamp()
            size_bytes = await link.call(MeasureHome(home=way.home, gently=gently), Figure, MEASURE_TIMEOUT_S)
        await hub.store.write(lambda db: note_size(db, user_id, size_bytes))

    async def _measure_containers(self, server_id: str) -> None:
        def note(db: Session) -> None:
            workloads = db.scalars(select(Workload).where(Workload.assigned_server_id == server_id, *_KEPT)).all()
            for workload in workloads:
                if workload.id in sizes:
                    db.merge(ContainerSize(workload_id=workload.id, size_bytes=sizes[workload.id]))
            for owner in {workload.owner for workload in workloads}:
                judge(db, owner)

        async with self._turns[server_id]:
            link = self._hub.fleet.get(server_id).require_link()
            self._tried_at[server_id] = now().timestamp()
            sizes = await link.call(MeasureContainers(), dict[str, Figure], MEASURE_TIMEOUT_S)
        await self._hub.store.write(note)


async def measure_disk_use(hub: Hub) -> None:
    await hub.service(Meter).run()


async def watch_quotas(hub: Hub) -> None:
    def judge_some(user_ids: Sequence[str], db: Session) -> None:
        for user in db.scalars(select(User).where(User.id.in_(user_ids))).all():
            judge(db, user)

    with hub.bus.watching(HomeSettings.topic()) as changed:
        while True:
            await changed.wait()
            user_ids = await hub.store.read(lambda db: db.scalars(select(User.id)).all())
            for first in range(0, len(user_ids), _JUDGED_AT_ONCE):
                await hub.store.write(partial(judge_some, user_ids[first : first + _JUDGED_AT_ONCE]))
