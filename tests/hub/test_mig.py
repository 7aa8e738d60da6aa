import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError

from gpuyard.gpu.reading import MigInstance
from gpuyard.hub.ledger.rules import allocate
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.calls import MigModeSet
from gpuyard.protocol.workloads import MigPlacement
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.scheduler.boards import A100_PROFILES


def mig_server(hub, enabled=True, **fields):
    puppet = hub.server(gpus=1)
    puppet.set_gpu(0, mig_enabled=enabled, mig_pending=enabled, **fields)
    puppet.set_inventory(mig_profiles={puppet.gpus[0].uuid: A100_PROFILES})
    wait_until(lambda: any(gpu["offers"] for gpu in pictures(hub, puppet)))
    return puppet


def pictures(hub, puppet):
    return ok(hub.admin.get(f"/servers/{puppet.id}/mig"))["items"]


def set_mode(hub, puppet, enabled):
    return hub.admin.put(f"/servers/{puppet.id}/gpus/{puppet.gpus[0].uuid}/mig", json={"enabled": enabled})


def test_requests_at_once_get_disjoint_slices(hub):
    puppet = mig_server(hub)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: hub.ask_for_one(mig_profile="1g.5gb"), range(12)))
    placed = [puppet.order(answer.json()).spec.mig for answer in answers if answer.is_success]
    assert sorted(placement.slice_start for placement in placed) == list(range(7))
    assert {answer.json()["code"] for answer in answers if not answer.is_success} == {"no-free-slices"}
    assert "1 in MIG mode" in refused(hub.ask_for_one(), 409, "no-free-gpus")


def test_the_database_itself_refuses_overlapping_slices(hub):
    puppet = mig_server(hub)
    taken = puppet.order(hub.run(mig_profile="4g.20gb")).spec.mig
    other = hub.run(gpus=0)

    def overlap(db):
        attempt_id = db.scalar(select(Attempt.id).where(Attempt.workload_id == other["id"]))
        inside = MigPlacement(profile="1g.5gb", slice_start=taken.slice_start + 1, slice_count=1)
        allocate(db, attempt_id, puppet.id, [puppet.gpus[0].uuid], inside)

    with pytest.raises(IntegrityError, match="mig_slices"):
        hub.write(overlap)


def test_the_picture_has_owners_instances_made_by_hand_and_what_is_left(hub):
    by_hand = MigInstance(uuid="MIG-1", profile="4g.20gb", slice_start=0, slice_count=4)
    puppet = mig_server(hub, mig_instances=(by_hand,))
    hub.run(hub.user("member1"), mig_profile="2G.10GB")
    [picture] = pictures(hub, puppet)
    held = [(each["slice_start"], each["work"] and each["work"]["owner"]) for each in picture["instances"]]
    assert held == [(0, None), (4, "member1")]
    assert {offer["profile"]: offer["free_starts"] for offer in picture["offers"] if offer["count"]} == {
        "1g.5gb": [6],
        "1g.5gb+me": [6],
        "1g.10gb": [6],
    }


def test_slices_are_free_again_as_soon_as_the_agent_confirms_the_end(hub):
    puppet = mig_server(hub)
    container = hub.run(mig_profile="7g.40gb")
    order = puppet.order(container)
    puppet.tell(order, "running", mig_uuid="MIG-1")
    puppet.set_gpu(0, mig_instances=(MigInstance(uuid="MIG-1", profile="7g.40gb", slice_start=0, slice_count=8),))
    assert hub.await_state(container, "running")["mig_uuid"] == "MIG-1"
    puppet.tell(order, "exited", exit_code=0)
    hub.await_state(container, "stopped")
    ok(hub.ask_for_one(mig_profile="7g.40gb"))


def test_the_mode_changes_only_on_an_idle_gpu(hub):
    puppet = mig_server(hub, enabled=False)
    hub.run()
    assert "A container holds it" in refused(set_mode(hub, puppet, True), 409, "gpu-in-use")


def test_a_gpu_gets_no_work_while_its_mode_changes_and_a_needed_reset_is_named(hub):
    puppet, asked, done = mig_server(hub, enabled=False), threading.Event(), threading.Event()
    puppet.answers["set-mig-mode"] = lambda _: (asked.set(), done.wait(30), MigModeSet(outcome="reset-needed"))[-1]
    with ThreadPoolExecutor() as pool:
        change = pool.submit(set_mode, hub, puppet, True)
        assert asked.wait(30)
        refused(hub.ask_for_one(), 409, "no-free-gpus")
        done.set()
        outcome = ok(change.result())
    assert outcome["detail"] == "MIG will be on for GPU 1 of gpu-01 once the GPU is reset."
    assert f"--gpu-reset -i {puppet.gpus[0].uuid}" in outcome["command"]
    ok(hub.ask_for_one())


def test_a_change_of_mode_that_the_database_fails_leaves_the_gpu_in_use(hub):
    puppet = mig_server(hub, enabled=False)
    server = hub.inside.fleet.get(puppet.id)

    def fill_the_disk(_db):
        if server.changing_mode:
            raise OSError("disk full")

    event.listen(hub.inside.store._writing, "before_commit", fill_the_disk)
    path = f"/servers/{puppet.id}/gpus/{puppet.gpus[0].uuid}/mig"
    assert hub.admin.put(path, json={"enabled": True}, headers={"Connection": "close"}).is_server_error
    assert pictures(hub, puppet)[0]["busy"] is None
    ok(hub.ask_for_one())


def test_a_gpu_that_cannot_do_mig_says_so(hub):
    refused(set_mode(hub, hub.server(), True), 409, "no-mig")
    refused(hub.ask_for_one(mig_profile="1g.5gb"), 409, "no-such-mig-profile")
    refused(hub.ask_for_one(mig_profile="1g.5gb", gpus=2), 422, "invalid")
