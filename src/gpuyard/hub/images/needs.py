"""The driver that each image needs: as servers reported it, or else as the catalogue has it.

One server's word binds only itself, or a faulty one could keep any image off the whole fleet. It takes two to bind all.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.images.catalogue import CATALOGUE
from gpuyard.hub.images.tables import Need
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.statements import among
from gpuyard.protocol.cuda import CudaNeed

MAX_REMEMBERED = 20_000  # or servers that keep reporting new names would fill the table
WITNESSES = 2
_KEPT_CLAIMS = WITNESSES + 1  # enough, even if one of them is false

Claims = Mapping[str, CudaNeed | None]  # by server id


class Known(NamedTuple):
    common: CudaNeed | None = None
    own: tuple[tuple[str, CudaNeed], ...] = ()  # the servers that have said otherwise, by id


def needs_of(db: Session, names: Collection[str]) -> dict[str, Known]:
    known = {name: Known(entry.cuda) for name, entry in CATALOGUE.items()}
    rows = _rows(db, names)
    ids = {server_id for row in rows for server_id in row.claims}
    # A server that was deleted and has joined again would count twice.
    undeleted = select(Server.id).where(among(Server.id, ids), Server.deleted_at.is_(None))
    present = set(db.scalars(undeleted)) if ids else ids
    for row in rows:
        claims = {server_id: need for server_id, need in row.claims.items() if server_id in present}
        common = _witnessed(claims.values()) or known.get(row.name, Known()).common
        known[row.name] = Known(common, tuple((id_, need) for id_, need in claims.items() if need != common))
    return known


def remember_held(db: Session, held: Mapping[str, Claims]) -> None:
    """By name, from all that hold it. Where those suffice, older claims go, as a tag can move to another image."""
    rows = {row.name: row for row in _rows(db, held)}
    for name, claims in held.items():
        row = rows.get(name)
        _store(db, name, row, _highest({**row.claims, **claims} if row and len(claims) < WITNESSES else claims))


def remember_refusal(db: Session, name: str, server_id: str, need: CudaNeed) -> None:
    row = db.get(Need, name)
    _store(db, name, row, _highest(row.claims if row else {}) | {server_id: need})


def forget_unheld(db: Session, held_names: Collection[str]) -> None:
    """Only when there are too many. At worst, a server then pulls an image once more to learn that it cannot run it."""
    if db.scalars(select(func.count()).select_from(Need)).one() > MAX_REMEMBERED:
        db.execute(delete(Need).where(~among(Need.name, held_names)), execution_options={"synchronize_session": False})


def _witnessed(claims: Collection[CudaNeed]) -> CudaNeed | None:
    """It rules out only a driver that is too old by the word of enough servers."""
    if len(claims) < WITNESSES:
        return None
    version = sorted(need.version for need in claims)[-WITNESSES]
    high = [need for need in claims if need.version >= version]
    accepting = Counter(branch for need in high for branch in set(need.branches))
    branches = sorted(branch for branch, count in accepting.items() if len(high) - count < WITNESSES)
    return CudaNeed(version=version, branches=tuple(branches))


def _highest(claims: Claims) -> dict[str, CudaNeed]:
    made = [(server_id, need) for server_id, need in claims.items() if need]
    return dict(sorted(made, key=lambda claim: (claim[1].version, claim[0]))[-_KEPT_CLAIMS:])


def _store(db: Session, name: str, row: Need | None, claims: dict[str, CudaNeed]) -> None:
    if row is None:
        db.add_all([Need(name=name, claims=claims)] if claims else [])
    elif not claims:
        db.delete(row)
    elif claims != row.claims:
        row.claims = claims


def _rows(db: Session, names: Collection[str]) -> list[Need]:
    return list(db.scalars(select(Need).where(among(Need.name, names))))
