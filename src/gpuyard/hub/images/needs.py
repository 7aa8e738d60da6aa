"""The driver that each image needs: as a server reported it, or else as the catalogue has it."""

from collections.abc import Collection, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.images.catalogue import CATALOGUE
from gpuyard.hub.images.tables import Need
from gpuyard.hub.store.statements import among
from gpuyard.protocol.cuda import CudaNeed


def needs_of(db: Session, names: Collection[str]) -> dict[str, CudaNeed]:
    listed = {name: entry.cuda for name, entry in CATALOGUE.items() if entry.cuda}
    return listed | {row.name: row.cuda for row in _rows(db, names)}


def remember(db: Session, needs: Mapping[str, CudaNeed | None]) -> None:
    rows = {row.name: row for row in _rows(db, needs)}
    for name, need in needs.items():
        if name not in rows:
            db.add_all([Need(name=name, cuda=need)] if need else [])
        elif need:
            rows[name].cuda = need
        else:
            db.delete(rows[name])


def _rows(db: Session, names: Collection[str]) -> list[Need]:
    return list(db.scalars(select(Need).where(among(Need.name, names))))
