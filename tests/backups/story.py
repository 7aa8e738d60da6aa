"""Going back in time, with scripted servers that remember as an agent does."""

import itertools
import shutil

import msgspec

from gpuyard.hub.backups.making import make_backup
from gpuyard.hub.backups.restoring import restore
from gpuyard.hub.store.folder import database_url
from gpuyard.protocol.mounts import Storage
from gpuyard.protocol.recall import Recalled, Recollection
from gpuyard.protocol.results import Left
from tests.hub.harness import ok
from tests.lab import wait_until

_numbers = itertools.count()


def back_up(hub):
    file = hub.data.parent / f"backup-{next(_numbers)}.zip"
    make_backup(hub.data, database_url(hub.data, None), file)
    return file


def go_back(hub, file, *servers, afresh=False, **options):
    """The servers stay away until they `come_back`."""
    if hub._thread.is_alive():
        hub.stop()
    for server in servers:
        server.close()
    if afresh:
        shutil.rmtree(hub.data)
    restore(hub.data, None, file, **options)
    hub.start()


def held(hub):
    return ok(hub.admin.get("/restore"))


def released(hub):
    wait_until(lambda: not held(hub)["holding"], "the hold to end")


def set_maintenance(hub, state, *servers, **fields):
    for server in servers:
        ok(hub.admin.put(f"/servers/{server.id}/maintenance", json={"state": state, **fields}))


def witness(hub, name="gpu-01", **options):
    server = hub.puppet(name, **options)
    journal, stopped, tell = {}, set(), server.tell

    def tell_and_remember(order, phase, **fields):
        if order.want == "stopped":
            stopped.add(order.workload_id)
        tell(order, phase, **fields)
        journal[order.workload_id] = order, server.statuses[order.workload_id]

    def recall(_request):
        told = (
            Recollection(order=msgspec.Raw(msgspec.json.encode(order)), status=status, stopped=id_ in stopped)
            for id_, (order, status) in sorted(journal.items(), key=lambda each: each[1][1].phase != "removed")
        )
        return Recalled(workloads=tuple(told), deeds=server.deeds)

    server.tell, server.answers["recall"] = tell_and_remember, recall
    server.connect()
    hub.await_status(server, "online")
    return server


def come_back(hub, server):
    """Until it has told, and has its first orders."""
    server.statuses = {id_: status for id_, status in server.statuses.items() if status.phase != "removed"}
    server.orders = None
    server.connect()
    wait_until(lambda: server.orders is not None, "its first orders")


def put_home(hub, username, server):
    """Until the server has the deed."""
    server.set_inventory(storage=Storage(local_homes=(*server.inventory.storage.local_homes, username)))
    server.answers["make-home"], before = lambda _request: None, server.deeds.get(username)
    wait_until(lambda: hub.admin.post(f"/homes/{username}/accept", json={"server_id": server.id}).is_success)
    wait_until(lambda: server.deeds.get(username) != before, "the deed")


def run_to_its_end(server, order, exit_code, **fields):
    """As far as its removal, after which only its agent's journal knows of it."""
    server.tell(order, "exited", exit_code=exit_code, left=Left(), **fields)
    server.tell(server.order({"id": order.workload_id}, "removed"), "removed", exit_code=exit_code, **fields)
