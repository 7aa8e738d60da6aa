"""Gives each request that a pass has left waiting its likely start, or the reason why that cannot be known."""

from gpuyard.scheduler.backlog import Backlog
from gpuyard.scheduler.bookings import Bookings
from gpuyard.scheduler.entries import Entry
from gpuyard.scheduler.fairness import Turns
from gpuyard.scheduler.forecast import Forecast
from gpuyard.scheduler.model import Context, Estimate, Plan
from gpuyard.scheduler.rooms import Room
from gpuyard.scheduler.tenants import Tenants

NEVER = Estimate(None, "It cannot start as it is.")


def add_estimates(
    result: Plan,
    entries: dict[str, Entry],
    turns: Turns,
    rooms: dict[str, Room],
    tenants: Tenants,
    bookings: Bookings,
    context: Context,
) -> None:
    estimates, holds = result.estimates, result.holds
    waiting = [entries[each].request for each in result.waits if each not in estimates]
    # Held servers go to their holders first, and work at its quota or cap keeps nobody else waiting.
    holders: list[Entry] = []
    others: list[Entry] = []
    at_limit: list[Entry] = []
    for request in turns.through(waiting):
        entry = entries[request.id]
        turns.charge(request.owner, 0 if entry.at_limit else entry.size)
        estimates[request.id] = NEVER  # which also gives it its place in the order of turns
        if not result.waits[request.id].never:
            (holders if request.id in holds else at_limit if entry.at_limit else others).append(entry)
    if not (order := holders + others + at_limit):
        return
    forecast, played = Forecast(rooms, tenants, bookings, context), 0
    while played < min(len(order), context.policy.forecast_depth) and forecast.effort > 0:
        entry, played = order[played], played + 1
        hold = holds.get(entry.request.id)
        estimates[entry.request.id] = forecast.place(entry, hold.server_ids if hold else ())
    result.forecast.extend(forecast.slots)
    backlog = Backlog(rooms, forecast, bookings)
    for entry in order[played:]:
        estimates[entry.request.id] = backlog.place(entry)
