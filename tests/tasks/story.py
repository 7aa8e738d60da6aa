"""Tasks on scripted servers."""

from sqlalchemy import update

from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt
from tests.hub.harness import ok
from tests.lab import wait_until


def submit(client, path="/tasks", **fields):
    return ok(client.post(path, json={"image": "busybox", **fields}))


def once(hub, task, state, attempt=None):
    def reached():
        seen = ok(hub.admin.get(f"/tasks/{task['id']}"))
        return seen["state"] == state and attempt in (None, seen["attempt"]) and seen

    return wait_until(reached, f"the task to be {state}")


def begin(hub, server, task, attempt=1):
    """Its order, once it runs."""
    order = server.order(once(hub, task, "starting", attempt)["runs"][-1])
    server.begin(order)
    once(hub, task, "running")
    return order


def began_ago(hub, order, span):
    """No start is believed that is before its placing."""
    at = now() - span
    hub.write(lambda db: db.execute(update(Attempt).filter_by(id=order.attempt_id).values(placed_at=at, started_at=at)))
    return at


def finish(hub, server, task, exit_code=0, attempt=1, **fields):
    server.tell(begin(hub, server, task, attempt), "exited", exit_code=exit_code, **fields)


def placed(hub, servers, task, attempt=1):
    """Each server's order."""
    runs = [run for run in once(hub, task, "starting", attempt)["runs"] if run["attempt"] == attempt]
    return [server.order(next(run for run in runs if run["server_id"] == server.id)) for server in servers]
