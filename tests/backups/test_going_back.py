"""What a hub makes of an old backup."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace
from sqlalchemy import update

from gpuyard.hub.backups.restoring import restore
from gpuyard.hub.backups.tables import AFTERMATH, Restore
from gpuyard.hub.store.base import now
from gpuyard.protocol.mounts import Storage
from tests.backups.story import (
    back_up,
    come_back,
    go_back,
    held,
    put_home,
    released,
    run_to_its_end,
    set_maintenance,
    witness,
)
from tests.hub.harness import PASSWORD, ok, refused
from tests.lab import wait_until
from tests.tasks.story import begin, once, submit


def reason_code(hub, path, item):
    return ok(hub.admin.get(f"/{path}/{item['id']}"))["reason_code"]


@pytest.mark.parametrize("told_first", [0, 1])
def test_a_task_that_failed_here_and_succeeded_there_does_not_run_again_whichever_tells_first(hub, told_first):
    first, second = servers = witness(hub, "first", gpus=1), witness(hub, "second", gpus=1)
    set_maintenance(hub, "cordoned", *servers)
    task = submit(hub.admin, retries=3)
    later = submit(hub.admin, after=[task["id"]])
    file = back_up(hub)
    set_maintenance(hub, "open", first)
    order = begin(hub, first, task)
    set_maintenance(hub, "cordoned", first)
    run_to_its_end(first, order, 1)
    set_maintenance(hub, "open", second)
    order = begin(hub, second, task, attempt=2)
    set_maintenance(hub, "cordoned", second)
    run_to_its_end(second, order, 0)

    go_back(hub, file, *servers, afresh=True)
    set_maintenance(hub, "open", *servers)
    come_back(hub, servers[told_first])
    assert held(hub)["awaited_servers"] == [servers[1 - told_first].name]
    come_back(hub, servers[1 - told_first])
    hub.admin.post("/restore/release")  # or it waits some seconds for servers that the backup may lack

    ended = once(hub, task, "succeeded", attempt=2)
    assert [(run["server_name"], run["exit_code"]) for run in ended["runs"]] == [("first", 1), ("second", 0)]
    waiting = once(hub, later, "starting")["runs"][0]
    wait_until(lambda: [*first.orders, *second.orders] == [waiting["id"]])


def test_the_old_queue_waits_for_a_silent_server_until_an_admin_goes_on_and_new_work_does_not(hub):
    here, silent = witness(hub, "here"), witness(hub, "silent")
    set_maintenance(hub, "cordoned", here, silent)
    old = submit(hub.admin, home=False)
    go_back(hub, back_up(hub), here, silent)
    set_maintenance(hub, "open", here)
    come_back(hub, here)
    once(hub, submit(hub.admin, home=False), "starting")
    wait_until(lambda: reason_code(hub, "tasks", old) == "hub-restored")

    hub.stop()
    hub.start()
    come_back(hub, here)
    assert (held(hub)["holding"], held(hub)["awaited_servers"]) == (True, ["silent"])
    ok(hub.admin.post("/restore/release"))
    once(hub, old, "starting")
    assert hub.log("restore.release")[0]["detail"] == "Not heard: silent."
    refused(hub.admin.post("/restore/release"), 409, "not-held")


def test_a_task_that_was_cancelled_since_gets_no_retry(hub):
    server = witness(hub, gpus=1)
    running, waiting = submit(hub.admin, retries=3), submit(hub.admin)
    order = begin(hub, server, running)
    file = back_up(hub)
    for task in (waiting, running):
        ok(hub.admin.post(f"/tasks/{task['id']}/cancel"))
    run_to_its_end(server, server.order({"id": order.workload_id}, "stopped"), 143)

    go_back(hub, file, server)
    come_back(hub, server)
    released(hub)
    assert once(hub, running, "cancelled")["attempt"] == 1
    assert once(hub, waiting, "cancelled")["reason_code"] == "ended-before-restore"
    assert hub.row(server)["gpus"][0]["availability"] == "free"


def test_an_old_order_to_stop_spares_the_run_that_came_after_it(hub):
    server = witness(hub)
    container, deleted = hub.running(server, time_limit_s=60), hub.running(server)
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    file = back_up(hub)
    server.tell(server.order(container, "stopped"), "exited")
    hub.await_state(container, "stopped")
    ok(hub.admin.delete(f"/containers/{deleted['id']}"))
    server.tell(server.order(deleted, "removed"), "removed")
    wait_until(lambda: len(ok(hub.admin.get("/containers"))["items"]) == 1)
    ok(hub.admin.post(f"/containers/{container['id']}/start", json={"gpus": 2, "time_limit_s": 86_400}))
    server.tell(again := server.order(container), "running")
    hub.await_state(container, "running")

    go_back(hub, file, server)
    come_back(hub, server)
    assert [replace(order, generation=0, docker_id=None, signature=None) for order in server.orders.values()] == [
        replace(again, generation=0, docker_id=None, signature=None)
    ]
    assert [(each["id"], each["state"]) for each in ok(hub.admin.get("/containers"))["items"]] == [
        (container["id"], "running")
    ]
    refused(hub.ask_for_one(), 409, "no-free-gpus")


def test_a_gang_is_adopted_one_member_at_a_time_and_fails_if_its_last_member_did(hub):
    servers = witness(hub, "first"), witness(hub, "second")
    file = back_up(hub)
    task = submit(hub.admin, servers=2)
    runs = {run["server_name"]: run for run in once(hub, task, "starting")["runs"]}
    orders = [server.order(runs[server.name]) for server in servers]
    hub.stop()
    for server, order, exit_code in zip(servers, orders, (0, 3), strict=True):
        server.tell(order, "exited", exit_code=exit_code)
    hub.start()

    go_back(hub, file, *servers)
    for server in servers:
        come_back(hub, server)
    ended = once(hub, task, "failed")
    assert (ended["exit_code"], len(ended["runs"])) == (3, 2)


def test_no_second_home_is_made_while_the_server_that_has_the_first_is_away(hub):
    hub.user("member1")
    here, away = witness(hub, "here"), witness(hub, "away")
    for server in (here, away):
        server.set_inventory(storage=Storage())
    file = back_up(hub)
    hub.user("member2")
    for name in ("member1", "member2"):
        put_home(hub, name, away)

    go_back(hub, file, here, away)
    come_back(hub, here)
    container = hub.run(hub.sign_in("member1"))
    assert (container["state"], container["reason_code"]) == ("queued", "hub-restored")
    come_back(hub, away)
    assert hub.await_state(container, "starting")["server_name"] == "away"
    released(hub)
    homes = {home["owner"]: home["server_name"] for home in ok(hub.admin.get("/homes"))["items"]}
    assert (homes["member1"], homes["member2"]) == ("away", "away")


def test_a_server_and_a_user_that_came_after_the_backup_are_taken_in_and_the_uid_is_not_given_out_again(
    hub, monkeypatch
):
    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 3600)  # however long the server takes to call
    file = back_up(hub)
    server = witness(hub)
    container = hub.running(server, hub.user("member1"), name="thesis")
    uid = server.order(container).spec.owner.uid

    go_back(hub, file, server, afresh=True)
    assert ok(hub.admin.post("/users", json={"username": "member2", "password": PASSWORD}))["uid"] > uid
    server.connect()
    wait_until(lambda: server.refusal)
    assert held(hub)["unknown_agents"] == ["127.0.0.1"]
    ok(server.join(hub.invite()["token"]))
    come_back(hub, server)
    adopted = hub.await_state(container, "running")
    assert (adopted["name"], adopted["owner"], adopted["gpu_uuids"]) == ("thesis", "member1", container["gpu_uuids"])
    assert adopted["server_id"] == server.id
    assert held(hub)["unknown_agents"] == held(hub)["awaited_servers"] == []
    assert hub.client().post("/tokens", json={"username": "member1", "password": PASSWORD}).status_code == 401


def test_a_server_that_is_deleted_in_the_backup_and_joined_again_is_waited_for_and_believed(hub, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 3600)
    (server := witness(hub)).close()
    hub.await_status(server, "offline")
    ok(hub.admin.delete(f"/servers/{server.id}"))
    file = back_up(hub)
    ok(server.join(hub.invite()["token"]))
    come_back(hub, server)
    hub.await_status(server, "online")
    container = hub.running(server)

    go_back(hub, file, server, afresh=True)
    server.connect()
    assert wait_until(lambda: server.refusal).code == "server-deleted"
    assert held(hub)["unknown_agents"] == ["127.0.0.1"]
    ok(server.join(hub.invite()["token"]))
    come_back(hub, server)
    assert hub.await_state(container, "running")["server_id"] == server.id
    assert held(hub)["unknown_agents"] == held(hub)["awaited_servers"] == []


def test_neither_a_container_nor_a_home_is_given_to_someone_else_who_has_taken_its_owners_name(hub):
    server = witness(hub, gpus=1)
    file = back_up(hub)
    member = hub.user("member1")
    put_home(hub, "member1", server)
    hub.running(server, member)
    go_back(hub, file, server)
    hub.user("member1")
    come_back(hub, server)
    released(hub)
    assert hub.log("home.adopted") == []
    assert (server.orders, ok(hub.admin.get("/containers"))["items"]) == ({}, [])
    assert "now no user has both" in hub.log("restore.left-alone")[0]["detail"]
    assert hub.row(server)["gpus"][0]["availability"] == "outside"


def test_a_sites_high_uid_does_not_use_up_the_hubs_own(hub):
    ok(hub.admin.post("/users", json={"username": "member1", "password": PASSWORD, "uid": 99_999}))
    go_back(hub, back_up(hub))
    assert ok(hub.admin.post("/users", json={"username": "member2", "password": PASSWORD}))["uid"] < 60_000


def test_a_server_that_joins_long_after_a_restore_brings_no_accounts(hub, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 3600)
    file, server = back_up(hub), witness(hub, "late")
    hub.user("member1")
    put_home(hub, "member1", server)
    go_back(hub, file, server, afresh=True)
    ok(hub.admin.post("/restore/release"))
    hub.write(lambda db: db.execute(update(Restore).values(restored_at=now() - AFTERMATH)))
    hub.stop()
    hub.start()
    ok(server.join(hub.invite()["token"]))
    come_back(hub, server)
    assert (hub.log("user.recovered"), held(hub)["awaited_servers"]) == ([], [])


@pytest.mark.on_both_databases
def test_over_the_later_database_what_was_revoked_stays_revoked_and_a_later_server_stays_in(hub):
    leaked, expelled = hub.user("member1"), hub.user("member2")
    invitation, stolen = hub.invite()["token"], hub.puppet("stolen")
    file = back_up(hub)
    ok(hub.admin.delete(f"/servers/{stolen.id}"))
    ok(leaked.delete(f"/tokens/{ok(leaked.get('/tokens'))['items'][0]['id']}"))
    ok(hub.admin.patch(f"/users/{ok(expelled.get('/me'))['user']['id']}", json={"disabled": True}))
    server = witness(hub)

    go_back(hub, file, server)
    assert [client.get("/me").status_code for client in (leaked, expelled, hub.admin)] == [401, 401, 200]
    assert not hub.client().post("/tokens", json={"username": "member2", "password": PASSWORD}).is_success
    assert held(hub)["awaited_servers"] == [server.name]
    come_back(hub, server)
    released(hub)
    server.credential = "another" * 8
    refused(server.join(invitation), 401, "wrong-join-token")

    go_back(hub, file, server, afresh=True, revoke_tokens=True)
    assert [client.get("/me").status_code for client in (leaked, hub.admin)] == [401, 401]


@pytest.mark.parametrize("afresh", [False, True])
def test_a_newer_backup_after_an_older_one_brings_back_the_tokens_between_them(hub, afresh):
    old = back_up(hub)
    kept, revoked = hub.user("member1"), hub.user("member2")
    newer = back_up(hub)
    ok(revoked.delete("/tokens/current"))
    go_back(hub, old, afresh=afresh)
    assert kept.get("/me").status_code == 401
    go_back(hub, newer)
    assert [client.get("/me").status_code for client in (kept, revoked)] == [200, 200 if afresh else 401]
    ok(kept.delete("/tokens/current"))
    hub.stop()
    restore(hub.data, None, old)  # and no hub starts on it
    go_back(hub, newer)
    assert kept.get("/me").status_code == 401


@pytest.mark.on_sqlite
def test_an_old_turn_of_a_schedule_an_old_drain_and_an_old_reboot_are_not_carried_out(hub):
    server = witness(hub)
    container = hub.running(server)
    bmc = {"protocol": "redfish", "host": "127.0.0.1", "port": hub.port, "username": "root", "password": "unused"}
    ok(hub.admin.put(f"/servers/{server.id}/bmc", json=bmc))
    operation = ok(hub.admin.post(f"/servers/{server.id}/power", json={"action": "reboot", "when_drained": True}))
    set_maintenance(hub, "draining", server, grace_s=3600)
    submit(hub.admin, "/schedules", cron="0 3 1 1 *")
    hub.stop()  # or its clock could take the turn
    with closing(sqlite3.connect(hub.data / "gpuyard.db")) as db, db:
        db.execute("UPDATE schedules SET next_at = '2020-01-01 03:00:00.000000'")

    go_back(hub, back_up(hub), server)
    come_back(hub, server)
    released(hub)
    assert ok(hub.admin.get(f"/power-operations/{operation['id']}"))["state"] == "cancelled"
    assert hub.row(server)["maintenance"]["state"] == "cordoned"
    assert ok(hub.admin.get("/schedules"))["items"][0]["next_at"] > now().isoformat()
    assert ok(hub.admin.get("/tasks"))["items"] == []
    assert server.order(container).want == "running"
