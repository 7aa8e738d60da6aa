from collections.abc import Mapping, Sequence

from msgspec import Struct
from sqlalchemy import bindparam, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import GpuReading, Health
from gpuyard.hub.errors import Conflict
from gpuyard.hub.ledger.tables import MOST_MIG_SLICES, Allocation, Gpu, MigSlice, Mode
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import among, announce
from gpuyard.protocol.workloads import GpuShare, MigPlacement
from gpuyard.scheduler.model import WHOLE
from gpuyard.scheduler.slices import memory_slices

Part = MigPlacement | GpuShare | None  # of each GPU; None is all of it
_GPU = select(Gpu).where(Gpu.server_id == bindparam("server_id"), Gpu.uuid == bindparam("uuid"))
_NAMED = (Gpu.server_id == bindparam("server"), among(Gpu.uuid, "uuids"), Gpu.mode == bindparam("in_mode"))
_FITTING = select(func.count()).where(
    *_NAMED,
    Gpu.allocated + bindparam("thousandths") <= Gpu.capacity,
    ~exists().where(MigSlice.gpu_id == Gpu.id, among(MigSlice.slice, "slices")),
)
# Summed by the database, whose check then has the last word.
_ADD = update(Gpu).values(allocated=Gpu.allocated + bindparam("thousandths"))
_TAKE, _GIVE_BACK = _ADD.where(*_NAMED).returning(Gpu.id), _ADD.where(Gpu.id == bindparam("gpu_id"))
_ALLOCATE = insert(Allocation)
_FREE = (
    delete(Allocation)
    .where(Allocation.attempt_id == bindparam("attempt_id"))
    .returning(Allocation.gpu_id, Allocation.thousandths)
)
_FREE_SLICES = delete(MigSlice).where(MigSlice.attempt_id == bindparam("attempt_id"))


class GpuIdentity(Struct, frozen=True, gc=False):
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


def match_slots(db: Session, slots: Mapping[str, Sequence[GpuIdentity]]) -> None:
    """`take_stock` for nodes, by server. A slot is only a count, so one that has gone stays only while it is held."""
    wanted = {(server_id, each.uuid): each for server_id, some in slots.items() for each in some}
    for gpu in db.scalars(select(Gpu).where(among(Gpu.server_id, slots))).all():
        if slot := wanted.pop((gpu.server_id, gpu.uuid), None):
            gpu.index, gpu.name, gpu.memory_total_mib, gpu.health = (
                slot.position,
                slot.name,
                slot.memory_total_mib,
                "ok",
            )
        elif gpu.allocated:
            gpu.health = "lost"
        else:
            db.delete(gpu)
    if wanted:
        alike = ("uuid", "name", "memory_total_mib", "health", "mode")
        rows = [
            {"server_id": server_id, "index": each.position, **{name: getattr(each, name) for name in alike}}
            for (server_id, _), each in wanted.items()
        ]
        db.connection().execute(insert(Gpu), rows)
    announce(db, *(Topic("server", server_id) for server_id in slots))


def forget(db: Session, server_id: str, uuid: str) -> None:
    db.delete(db.scalars(_GPU, {"server_id": server_id, "uuid": uuid}).one())


def has_room(db: Session, server_id: str, gpu_uuids: Sequence[str], part: Part) -> bool:
    wanted = _wanted(server_id, gpu_uuids, part) | {"slices": _slices(part)}
    return db.connection().scalar(_FITTING, wanted) == len(gpu_uuids)


def allocate(db: Session, attempt_id: str, server_id: str, gpu_uuids: Sequence[str], part: Part = None) -> None:
    """Flush the attempt first. A change to it is what announces this, and `release` too."""
    connection = db.connection()
    gpu_ids = connection.scalars(_TAKE, _wanted(server_id, gpu_uuids, part)).all()
    if len(gpu_ids) < len(gpu_uuids):
        raise Conflict("gpu-mode-changed", "The GPU's MIG mode changed just now; try again.")
    for held in ({"attempt_id": attempt_id, "gpu_id": gpu_id} for gpu_id in gpu_ids):
        connection.execute(_ALLOCATE, held | {"thousandths": _thousandths(part)})
        if slices := _slices(part):
            connection.execute(insert(MigSlice), [held | {"slice": each} for each in slices])


def release(db: Session, attempt_id: str) -> None:
    connection, attempt = db.connection(), {"attempt_id": attempt_id}
    if freed := connection.execute(_FREE, attempt).all():
        connection.execute(_GIVE_BACK, [{"gpu_id": gpu_id, "thousandths": -held} for gpu_id, held in freed])
        connection.execute(_FREE_SLICES, attempt)


def _wanted(server_id: str, gpu_uuids: Sequence[str], part: Part) -> dict[str, object]:
    return {"server": server_id, "uuids": gpu_uuids, "in_mode": _mode(part), "thousandths": _thousandths(part)}


def _mode(part: Part) -> Mode:
    return "mig" if isinstance(part, MigPlacement) else "whole"


def _thousandths(part: Part) -> int:
    if isinstance(part, MigPlacement):
        return part.slice_count * WHOLE // MOST_MIG_SLICES
    return part.thousandths if part else WHOLE


def _slices(part: Part) -> list[int]:
    return list(memory_slices(part)) if isinstance(part, MigPlacement) else []
