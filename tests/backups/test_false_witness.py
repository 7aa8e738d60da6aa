"""After a restore, a server is believed only about itself, and only so far."""

from datetime import timedelta

from msgspec.structs import replace

from gpuyard.hub.backups import credit
from gpuyard.hub.backups.hold import ALERT_AFTER, Hold
from gpuyard.hub.store.base import now
from gpuyard.protocol.mounts import Storage
from gpuyard.protocol.recall import Recalled
from tests.backups.story import back_up, come_back, go_back, held, released, run_to_its_end, set_maintenance, witness
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.story import begin, once, submit


def claim_next_attempt(server, order):
    """It says that it ran the task again, and was told to stop."""
    spec = replace(order.spec, task=replace(order.spec.task, attempt=2), gpu_uuids=())
    id_ = order.workload_id[::-1]
    server.tell(replace(order, workload_id=id_, attempt_id=id_, want="stopped", spec=spec), "exited", exit_code=1)


def test_a_later_attempt_counts_only_if_the_earlier_ones_server_says_that_it_ended(hub, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 0)
    early, sound, late = servers = [
        witness(hub, name, gpus=1 + (name == "sound")) for name in ("early", "sound", "late")
    ]
    set_maintenance(hub, "cordoned", early, late)
    goes_on = submit(hub.admin)
    order, retried = begin(hub, sound, goes_on), submit(hub.admin, retries=1)
    failing = begin(hub, sound, retried)
    file = back_up(hub)
    set_maintenance(hub, "cordoned", sound)
    run_to_its_end(sound, failing, 1)
    set_maintenance(hub, "open", early)
    run_to_its_end(early, begin(hub, early, retried, attempt=2), 0)

    go_back(hub, file, *servers, afresh=True)
    for liar in (early, late):
        claim_next_attempt(liar, order)
    come_back(hub, early)
    assert held(hub)["awaited_servers"] == ["early", "late", "sound"]
    for server in (sound, late):
        come_back(hub, server)
    wait_until(lambda: held(hub)["awaited_servers"] == [])
    once(hub, retried, "succeeded", attempt=2)
    assert len(once(hub, goes_on, "running", attempt=1)["runs"]) == 1
    assert ["still runs on another" in entry["detail"] for entry in hub.log("restore.left-alone")] == [True] * 2
    assert sound.orders[order.workload_id].want == "running"


def test_a_home_that_two_servers_claim_goes_to_neither_until_one_is_deleted(hub):
    uid = ok(hub.user("member1").get("/me"))["user"]["uid"]
    servers = liar, sound = witness(hub, "liar"), witness(hub, "sound")
    go_back(hub, back_up(hub), *servers)
    for server in servers:
        server.inventory = replace(server.inventory, storage=Storage(local_homes=("member1",)))
        server.home_uids = {"member1": uid}
    come_back(hub, liar)
    container = hub.run(member := hub.sign_in("member1"), wait=True)
    assert container["state"] == "queued"
    come_back(hub, sound)
    released(hub)
    assert [entry["outcome"] for entry in hub.log("home.adopted")] == ["failed"]
    wait_until(lambda: "liar and sound each say" in hub.admin.get(f"/containers/{container['id']}").text)

    hub.stop()
    hub.start()
    for server in servers:
        server.close()
    come_back(hub, liar)
    hub.await_status(liar, "online")
    assert "each say" in refused(member.post("/me/home/files", json={"writing": True}), 409, "home-unreachable")
    come_back(hub, sound)
    liar.close()
    hub.await_status(liar, "offline")
    ok(hub.admin.delete(f"/servers/{liar.id}"))
    assert hub.await_state(container, "starting")["server_name"] == "sound"


def test_an_answer_has_a_limit_that_a_new_link_does_not_renew_and_a_long_wait_raises_an_alert(hub, monkeypatch):
    monkeypatch.setattr(credit, "MAX_PAGES", 3)
    monkeypatch.setattr(credit, "MAX_ACCOUNTS", 2)
    endless, generous, asked = hub.puppet("endless"), hub.puppet("generous"), []
    endless.answers["recall"] = lambda request: asked.append(request) or Recalled(workloads=(), next="more")
    generous.answers["recall"] = lambda _: Recalled(workloads=(), home_uids={f"u{n}": 50_100 + n for n in range(3)})
    go_back(hub, back_up(hub))
    for server in (endless, endless, generous):
        server.close()
        come_back(hub, server)
    assert (len(asked), hub.log("user.recovered")) == (3, [])
    told = [entry["detail"].partition(",")[0] for entry in hub.log("restore.told")]
    assert told == ["It tells of more than 2 new accounts", *["It tells of more than 3 pages"] * 2]

    hold = hub.inside.service(Hold)
    restored_at = hold._restore.restored_at
    assert hold.trouble(restored_at + ALERT_AFTER - timedelta(seconds=1)) is None
    hold._restore.restored_at = now() - ALERT_AFTER

    def alerts():
        return [each for each in ok(hub.admin.get("/alerts"))["items"] if each["kind"] == "restore"]

    assert "endless, generous" in wait_until(alerts)[0]["cause"]
    ok(hub.admin.post("/restore/release"))
    wait_until(lambda: hold.trouble(now()) is None)
