"""The driver that each image needs: as a server reported it, or else as the catalogue has it."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.images.catalogue import CATALOGUE
from gpuyard.hub.images.tables import Need
from gpuyard.hub.store.statements import among
from gpuyard.protocol.cuda import CudaNeed

MAX_REMEMBERED = 20_000  # or servers that keep reporting new names would fill the table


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


def forget_unheld(db: Session, held_names: Collection[str]) -> None:
    """Only when there are too many. At worst, a server then pulls an image once more to learn that it cannot run it."""
    if db.scalars(select(func.count()).select_from(Need)).one() > MAX_REMEMBERED:
        db.execute(delete(Need).where(~among(Need.name, held_names)), execution_options={"synchronize_session": False})


def _rows(db: Session, names: Collection[str]) -> list[Need]:
    return list(db.scalars(select(Need).where(among(Need.name, names))))
