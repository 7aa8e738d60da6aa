"""Tasks on scripted servers."""

from tests.hub.harness import ok
from tests.lab import wait_until


def submit(client, path="/tasks", **fields):
    return ok(client.post(path, json={"image": "busybox", **fields}))


def once(hub, task, state, attempt=None):
    def reached():
        now = ok(hub.admin.get(f"/tasks/{task['id']}"))
        return now["state"] == state and attempt in (None, now["attempt"]) and now

    return wait_until(reached, f"the task to be {state}")


def begin(hub, server, task, attempt=1):
    """Its order, once it runs."""
    order = server.order(once(hub, task, "starting", attempt)["runs"][-1])
    server.begin(order)
    once(hub, task, "running")
    return order


def finish(hub, server, task, exit_code=0, attempt=1, **fields):
    server.tell(begin(hub, server, task, attempt), "exited", exit_code=exit_code, **fields)
