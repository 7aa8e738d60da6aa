"""Bookings on a hub whose chores can be shown another time of day."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.hub.harness import ok

HOUR, MINUTE, DAY = timedelta(hours=1), timedelta(minutes=1), timedelta(days=1)
SOON = datetime.now(UTC).replace(hour=9, minute=0, second=0, microsecond=0) + 2 * DAY


def body(start=SOON, hours=2, **fields):
    return {"start": start.isoformat(), "end": (start + hours * HOUR).isoformat(), **fields}


def ask(client, start=SOON, hours=2, **fields):
    return client.post("/bookings", json=body(start, hours, **fields))


def book(client, start=SOON, hours=2, **fields):
    return ok(ask(client, start, hours, **fields))


def weeks(hub, booking):
    return ok(hub.admin.get(f"/bookings/{booking['id']}"))["occurrences"]


def gpus_of(occurrence):
    return {uuid for server in occurrence["servers"] for uuid in server["gpu_uuids"]}


def until(count, start=SOON):
    """The last day of that many weeks."""
    return str((start + (count - 1) * 7 * DAY).date())


def look(hub, chore, *times):
    """They queue for the chore's lock together, so its own look at the real time cannot come between them."""

    async def in_a_row():
        await asyncio.gather(*map(hub.inside.service(chore).look, times))

    asyncio.run_coroutine_threadsafe(in_a_row(), hub._loop).result()


def notices(client):
    return {each["code"]: each["detail"] for each in ok(client.get("/notices"))["items"]}
