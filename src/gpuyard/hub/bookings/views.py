from collections.abc import Iterable, Sequence

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.bookings import schemas
from gpuyard.hub.bookings.rules import may_change
from gpuyard.hub.bookings.tables import BookedGpu, Booking, Occurrence
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.projects.rules import managed_by, projects_of


def servers_of(fleet: Fleet, gpus: Iterable[BookedGpu]) -> list[schemas.BookedServer]:
    servers: dict[str, schemas.BookedServer] = {}
    for server_id, uuid in gpus:
        if server_id not in servers:
            server = fleet.find(server_id)
            name = server.name if server else None
            servers[server_id] = schemas.BookedServer(server_id=server_id, server_name=name, gpu_uuids=[])
        servers[server_id].gpu_uuids.append(uuid)
    return list(servers.values())


class Views:
    """As one person sees them."""

    def __init__(self, db: Session, fleet: Fleet, actor: Actor) -> None:
        self._fleet, self._actor = fleet, actor
        self._projects = db.scalars(projects_of(actor.user_id)).all()
        self._managed = db.scalars(managed_by(actor)).all()

    def occurrence(self, row: Occurrence) -> schemas.Occurrence:
        booking = row.booking
        return schemas.Occurrence(
            id=row.id,
            booking_id=booking.id,
            name=booking.name,
            holder=booking.holder,
            project_id=booking.project_id,
            for_class=booking.for_class,
            weekly=booking.weekly_until is not None,
            day=row.day,
            holds_from=row.holds_from,
            starts_at=row.starts_at,
            ends_at=row.ends_at,
            state=row.state,
            gpus=len(row.gpus),
            servers=servers_of(self._fleet, row.gpus),
            problem=row.problem,
            yours=booking.user_id == self._actor.user_id or booking.project_id in self._projects,
            may_change=booking.cancelled_at is None and may_change(booking, self._actor, self._managed),
        )

    def booking(self, row: Booking, notes: Sequence[str] = ()) -> schemas.Booking:
        shown = sorted((each for each in row.occurrences if each.state != "cancelled"), key=lambda each: each.starts_at)
        derived = {"made_by": row.maker.username, "occurrences": list(map(self.occurrence, shown)), "notes": notes}
        stored = {name: getattr(row, name) for name in schemas.Booking.model_fields.keys() - derived.keys()}
        return schemas.Booking.model_validate(stored | derived)
