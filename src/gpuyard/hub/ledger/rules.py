from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import GpuReading, Health
from gpuyard.hub.errors import Conflict
from gpuyard.hub.ledger.tables import MOST_MIG_SLICES, WHOLE_GPU, Allocation, Gpu, MigSlice, Mode
from gpuyard.protocol.workloads import GpuShare, MigPlacement
from gpuyard.scheduler.slices import memory_slices

Part = MigPlacement | GpuShare | None  # of each GPU; None is all of it
# These run for each task, and building a statement costs more than running it.
_ALLOCATIONS = select(Allocation).where(Allocation.attempt_id == bindparam("attempt_id"))
_FREE_SLICES = delete(MigSlice).where(MigSlice.attempt_id == bindparam("attempt_id"))
_GPU = select(Gpu).where(Gpu.server_id == bindparam("server_id"), Gpu.uuid == bindparam("uuid"))


class GpuIdentity(NamedTuple):
    """The part of a reading that the ledger keeps."""

    uuid: str
    position: int
    name: str | None
    memory_total_mib: int | None
    health: Health
    mode: Mode


def identities(readings: Sequence[GpuReading]) -> list[GpuIdentity]:
    return [
        GpuIdentity(
            gpu.uuid, gpu.index, gpu.name, gpu.memory_total_mib, gpu.health, "mig" if gpu.mig_enabled else "whole"
        )
        for gpu in readings
        if gpu.uuid
    ]


def take_stock(db: Session, server_id: str, reported: Sequence[GpuIdentity]) -> None:
    """Match a server's rows to its report. A GPU that has gone keeps its row, as lost, unless a new one replaces it."""
    rows = {gpu.uuid: gpu for gpu in db.scalars(select(Gpu).where(Gpu.server_id == server_id))}
    present = {identity.uuid: identity for identity in reported}
    new_count = len(present.keys() - rows.keys())
    for identity in present.values():
        gpu = rows.pop(identity.uuid, None) or Gpu(server_id=server_id, uuid=identity.uuid)
        gpu.index, gpu.health, gpu.mode = identity.position, identity.health, identity.mode
        gpu.name = identity.name or gpu.name
        gpu.memory_total_mib = identity.memory_total_mib or gpu.memory_total_mib
        db.add(gpu)
    for gpu in rows.values():
        gpu.health = "lost"
    for gpu in [gpu for gpu in rows.values() if not gpu.allocated][:new_count]:
        db.delete(gpu)


def forget(db: Session, server_id: str, uuid: str) -> None:
    db.delete(_gpu(db, server_id, uuid))


def has_room(db: Session, server_id: str, gpu_uuids: Sequence[str], part: Part) -> bool:
    fitting = select(Gpu.id).where(
        Gpu.server_id == server_id,
        Gpu.uuid.in_(gpu_uuids),
        Gpu.mode == _mode(part),
        Gpu.allocated + _thousandths(part) <= Gpu.capacity,
        Gpu.id.not_in(select(MigSlice.gpu_id).where(MigSlice.slice.in_(_slices(part)))),
    )
    return len(db.scalars(fitting).all()) == len(gpu_uuids)


def allocate(db: Session, attempt_id: str, server_id: str, gpu_uuids: Sequence[str], part: Part = None) -> None:
    thousandths = _thousandths(part)
    for uuid in gpu_uuids:
        gpu = _gpu(db, server_id, uuid)
        if gpu.mode != _mode(part):
            raise Conflict("gpu-mode-changed", "The GPU's MIG mode changed just now; try again.")
        gpu.allocated = Gpu.allocated + thousandths  # summed by the database, whose check then has the last word
        db.add(Allocation(attempt_id=attempt_id, gpu=gpu, thousandths=thousandths))
        db.add_all(MigSlice(gpu_id=gpu.id, slice=each, attempt_id=attempt_id) for each in _slices(part))
    db.flush()


def release(db: Session, attempt_id: str) -> None:
    for allocation in db.scalars(_ALLOCATIONS, {"attempt_id": attempt_id}):
        allocation.gpu.allocated = Gpu.allocated - allocation.thousandths
        db.delete(allocation)
    db.connection().execute(_FREE_SLICES, {"attempt_id": attempt_id})
    db.flush()


def _mode(part: Part) -> Mode:
    return "mig" if isinstance(part, MigPlacement) else "whole"


def _thousandths(part: Part) -> int:
    if isinstance(part, MigPlacement):
        return part.slice_count * WHOLE_GPU // MOST_MIG_SLICES
    return part.thousandths if part else WHOLE_GPU


def _slices(part: Part) -> list[int]:
    return list(memory_slices(part)) if isinstance(part, MigPlacement) else []


def _gpu(db: Session, server_id: str, uuid: str) -> Gpu:
    return db.scalars(_GPU, {"server_id": server_id, "uuid": uuid}).one()
