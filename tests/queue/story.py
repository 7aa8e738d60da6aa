from datetime import UTC, datetime

from tests.hub.harness import ok
from tests.lab import wait_until


def queue(client, **wanted):
    return ok(client.get("/queue", params=wanted))


def waiting_for(hub, task, code):
    def reached():
        now = ok(hub.admin.get(f"/tasks/{task['id']}"))
        return (now["state"], now["reason_code"]) == ("queued", code) and now

    return wait_until(reached, f"the task to wait with {code}")


def set_quota(hub, client, gpus):
    return ok(hub.admin.patch(f"/users/{ok(client.get('/me'))['user']['id']}", json={"quota_gpus": gpus}))


def new_orders(server, count):
    """Those that it has told nothing of yet, once there are this many."""

    def given():
        orders = [order for id_, order in server.orders.items() if id_ not in server.statuses]
        return len(orders) == count and orders

    return wait_until(given, f"{count} new orders")


def minutes_to(moment):
    return round((datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds() / 60)
