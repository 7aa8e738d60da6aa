"""Past the hub's one writer, on connections of their own: the database alone must refuse what does not fit."""

import threading
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import NullPool, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from gpuyard.hub.ledger.rules import allocate, has_room, release
from gpuyard.hub.ledger.tables import Allocation, Gpu, MigSlice
from gpuyard.hub.store.engines import open_engine
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.workloads import GpuShare, MigPlacement

RIVALS = 6


def rivals_on(hub, uuid):
    def add(db):
        first = db.scalars(select(Attempt)).first()
        alike = {"workload_id": first.workload_id, "server_id": first.server_id, "spec": first.spec}
        db.add_all(Attempt(id=id_, **alike) for id_ in ids)

    ids = [f"{uuid}-{number}" for number in range(RIVALS)]
    hub.write(add)
    return ids


def race(hub, steps):
    """Each step's check of the room comes before any of them writes. SQLite admits no such moment."""
    engine = open_engine(hub.inside.store.engine.url, poolclass=NullPool).execution_options(writes=True)
    together = threading.Barrier(len(steps), timeout=60)
    before, within = (together.wait, lambda: None) if engine.name == "sqlite" else (lambda: None, together.wait)

    def run(step):
        before()
        try:
            with Session(engine) as db, db.begin():
                step(db, within)
        except IntegrityError as error:
            return str(error.orig)
        return None

    with ThreadPoolExecutor(len(steps)) as pool:
        return [refusal for refusal in pool.map(run, steps) if refusal]


def taking(attempt_id, server, uuid, part):
    def step(db, meet):
        has_room(db, server.id, [uuid], part)
        meet()
        allocate(db, attempt_id, server.id, [uuid], part)

    return step


def held(hub, uuid):
    """By the GPU's own count, and by its allocations."""
    gpu = hub.write(lambda db: db.scalars(select(Gpu).where(Gpu.uuid == uuid)).one())
    parts = select(func.sum(Allocation.thousandths)).where(Allocation.gpu_id == gpu.id)
    return gpu.allocated, hub.write(lambda db: db.scalar(parts))


def test_of_rivals_for_a_gpu_a_share_or_a_slice_exactly_those_win_who_fit(hub):
    server = hub.server(gpus=4)
    taken = hub.run()["gpu_uuids"]
    whole, shared, split = (gpu.uuid for gpu in server.gpus if gpu.uuid not in taken)

    refusals = race(hub, [taking(id_, server, whole, None) for id_ in rivals_on(hub, whole)])
    assert ["ck_gpus_not_overbooked" in each for each in refusals] == [True] * (RIVALS - 1)
    assert held(hub, whole) == (1000, 1000)

    share = GpuShare(thousandths=300, memory_mib=1000)
    refusals = race(hub, [taking(id_, server, shared, share) for id_ in rivals_on(hub, shared)])
    assert ["ck_gpus_not_overbooked" in each for each in refusals] == [True] * (RIVALS - 3)
    assert held(hub, shared) == (900, 900)

    hub.write(lambda db: db.execute(update(Gpu).where(Gpu.uuid == split).values(mode="mig")))
    eighths = [MigPlacement(profile="1g.10gb", slice_start=n % 2, slice_count=1) for n in range(RIVALS)]
    ids = rivals_on(hub, split)
    refusals = race(hub, [taking(id_, server, split, part) for id_, part in zip(ids, eighths, strict=True)])
    assert ["mig_slices" in each for each in refusals] == [True] * (RIVALS - 2)
    assert held(hub, split) == (250, 250)
    assert hub.write(lambda db: sorted(db.scalars(select(MigSlice.slice)))) == [0, 1]


def test_a_gpu_that_many_release_at_once_is_given_back_once(hub):
    hub.server()
    (uuid,) = hub.run()["gpu_uuids"]
    attempt_id = hub.write(lambda db: db.scalar(select(Attempt.id)))
    assert race(hub, [lambda db, meet: (meet(), release(db, attempt_id))] * RIVALS) == []
    assert held(hub, uuid) == (0, None)
