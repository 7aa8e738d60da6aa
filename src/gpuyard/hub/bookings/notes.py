"""What the maker of a booking is told as it is made."""

from collections import Counter
from datetime import datetime

from sqlalchemy.orm import Session

from gpuyard.hub.bookings.fitting import Fit
from gpuyard.hub.bookings.limits import gpus_in_words
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.stock import Obstacle, Stock
from gpuyard.hub.bookings.tables import Booking
from gpuyard.hub.bookings.times import Times

_SWAP = "If that is still so shortly before the start, the booking takes other GPUs where there are any."
_ABOUT = {
    Obstacle.PREEMPTIBLE: "Preemptible work runs on {} of it now, and is queued again when the booking begins.",
    Obstacle.CONTAINER: "Others' containers run on {} of it now. They are warned, then stopped with their files kept.",
    Obstacle.TASK: "A task may still be running on {} of it, and a booking never stops a task. " + _SWAP,
    Obstacle.OUTSIDE: "Work from outside gpuyard runs on {} of it, and is never stopped. " + _SWAP,
    Obstacle.UNREACHABLE: "The server with {} of it takes no work now. " + _SWAP,
}


def notes_on(db: Session, booking: Booking, times: Times, fits: list[Fit], stock: Stock, now: datetime) -> list[str]:
    if not fits:
        return []
    first, settings = fits[0], BookingSettings.read(db)
    found = Counter(stock.candidates[gpu].obstacle(first.span.holds_from) for gpu in first.gpus)
    notes = [words.format(gpus_in_words(found[kind])) for kind, words in _ABOUT.items() if found[kind]]
    if found[Obstacle.CONTAINER] and (first.span.holds_from - now).total_seconds() < settings.warning_minutes * 60:
        notes.append(f"Their owners get {settings.warning_minutes} min of warning, so those GPUs are free only then.")
    if booking.user_id and (servers := len({gpu.server_id for gpu in first.gpus})) > 1:
        notes.append(f"Its GPUs are on {servers} servers, so no one container can have them all.")
    if other_weeks := sum(set(fit.gpus) != set(first.gpus) for fit in fits):
        notes.append(f"In {other_weeks} of its {len(fits)} weeks it has other GPUs than in the first.")
    notes += times.clock_changes([fit.span for fit in fits])
    if not booking.for_class:
        ending = (
            " While others wait, it starts no task that is longer than itself, and its containers stop at its end."
            * booking.limited
        )
        notes.append(f"It lapses if it is unused for {settings.lapse_minutes} min.{ending}")
    return notes
