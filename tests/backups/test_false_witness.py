"""After a restore, a server is believed only about what became of the work and the homes that the hub gave it."""

import json
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import inspect as types
from msgspec.structs import replace

from gpuyard.agent.workloads.record import first_status
from gpuyard.hub.backups import adopting, asking
from gpuyard.hub.backups.hold import ALERT_AFTER, Hold
from gpuyard.hub.backups.signatures import Deed, Signatures
from gpuyard.hub.store.base import now
from gpuyard.hub.store.vault import Vault
from gpuyard.protocol.cuda import TOO_OLD, CudaNeed
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import VERSION, Statuses
from gpuyard.protocol.mounts import HomePlace
from gpuyard.protocol.workloads import ContainerSpec, Order, Owner, TaskRun
from tests.backups.story import (
    back_up,
    come_back,
    go_back,
    put_home,
    released,
    run_to_its_end,
    set_maintenance,
    witness,
)
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.tasks.story import begin, once, submit

AT = datetime(2026, 1, 5, 9, tzinfo=UTC)
OWNER = Owner(username="member1", uid=50_001, gid=50_001)
SPEC = ContainerSpec(
    name="thesis",
    owner=OWNER,
    image="busybox",
    command=("train",),
    env={"SEED": "7"},
    cpus=1.5,
    task=TaskRun(task_id="task", attempt=1),
    home=HomePlace(),
)
ORDER = Order(workload_id="run", generation=1, attempt_id="attempt", want="running", spec=SPEC)


@pytest.fixture
def signatures(tmp_path):
    (tmp_path / "secret.key").write_text("A" * 43 + "=")
    return Signatures(Vault(tmp_path), "digest")


def test_a_signature_stays_the_same_as_agents_keep_it_across_upgrades(signatures):
    assert (
        signatures.of_order(ORDER, AT)
        == "1767603600000000.7d6b0cfb92a9c32fad980341b2bc9853.ec093664b9c914b99a911328d203c155"
    )
    assert signatures.of_home("member1", Deed(50_001, AT)) == "50001.1767603600000000.58ada265adcbd01aa391f65f406a579d"


def shape_of(kind):
    if isinstance(kind, types.StructType):
        default = "required {0.required}, default {0.default!r}".format
        return {field.name: [default(field), shape_of(field.type)] for field in kind.fields}
    return [shape_of(each) for each in getattr(kind, "types", None) or filter(None, [getattr(kind, "item_type", None)])]


def test_a_spec_changes_only_with_the_protocols_version():
    shape = json.dumps(shape_of(types.type_info(ContainerSpec)), sort_keys=True)
    assert (VERSION, zlib.crc32(shape.encode())) == (1, 1122239212), ContainerSpec.__doc__


def test_a_signature_holds_for_one_order_on_one_server_of_one_hub(signatures, tmp_path_factory):
    order = replace(ORDER, signature=signatures.of_order(ORDER, AT))
    assert signatures.placing(later := replace(order, generation=7, want="stopped", docker_id="id")) == (later, AT)
    removed = signatures.placing(replace(order, want="removed", spec=replace(SPEC, command=("other",))))
    assert removed.order.spec == replace(SPEC, command=None, env={})

    changed = [replace(order, **{name: "other"}) for name in ("workload_id", "attempt_id", "project_id", "signature")]
    changed += [replace(order, signature=signature) for signature in (None, "", "é.é.é", "1" + order.signature)]
    changed += [replace(order, spec=replace(SPEC, **{name: "other"})) for name in SPEC.__struct_fields__]
    changed += [replace(order, spec=replace(SPEC, home=None))]
    assert [each for each in changed if signatures.placing(each)] == []
    deed = signatures.of_home("member1", Deed(50_001, AT))
    assert (signatures.deed("member1", deed), signatures.deed("member2", deed)) == ((50_001, AT), None)
    for other in (
        signatures._replace(credential_digest="other"),
        signatures._replace(vault=Vault(tmp_path_factory.mktemp("a"))),
    ):
        assert (other.placing(order), other.deed("member1", deed)) == (None, None)


def test_a_server_cannot_end_a_task_add_an_account_or_claim_work_that_it_was_not_given(hub):
    liar, sound = servers = witness(hub, "liar"), witness(hub, "sound")
    set_maintenance(hub, "cordoned", *servers)
    goes_on, waits = submit(hub.admin, server_id=sound.id), submit(hub.admin, gpus=2, server_id=sound.id)
    file = back_up(hub)
    set_maintenance(hub, "open", *servers)
    theirs, own = begin(hub, sound, goes_on), liar.order(hub.running(liar, server_id=liar.id))

    go_back(hub, file, *servers)
    forged = {
        "ends": {"task": TaskRun(task_id=waits["id"], attempt=1)},
        "overtakes": {"task": TaskRun(task_id=goes_on["id"], attempt=2)},
        "adds": {"owner": OWNER},
        "claims": {},
    }
    for id_, fields in forged.items():
        liar.tell(
            replace(own, workload_id=id_, attempt_id=id_, spec=replace(own.spec, **fields)), "exited", exit_code=0
        )
    liar.tell(theirs, "exited", exit_code=0, started_at=now())  # with a true signature, which is another server's
    liar.deeds = {"member1": "50001.1.0"}
    for server in servers:
        come_back(hub, server)
    released(hub)
    assert ["hub's signature" in entry["detail"] for entry in hub.log("restore.left-alone")] == [True] * 5
    assert once(hub, goes_on, "running", attempt=1)["server_name"] == "sound"
    assert once(hub, waits, "queued", attempt=1)["runs"][0]["server_id"] is None
    assert [each["id"] for each in ok(hub.admin.get("/containers"))["items"]] == [own.workload_id]
    assert hub.log("user.recovered") == hub.log("task.ran-twice") == []


@pytest.mark.parametrize("lie", ["running", "stopped"])
def test_the_server_of_an_earlier_attempt_cannot_overrule_that_of_a_later_one(hub, lie):
    liar, sound = servers = witness(hub, "liar"), witness(hub, "sound")
    set_maintenance(hub, "cordoned", sound)
    first = begin(hub, liar, task := submit(hub.admin, retries=1))
    file = back_up(hub)
    set_maintenance(hub, "cordoned", liar)
    set_maintenance(hub, "open", sound)
    run_to_its_end(liar, first, 1)
    later = begin(hub, sound, task, attempt=2)

    go_back(hub, file, *servers)
    if lie == "stopped":  # once the hub has queued the retry
        liar.tell(replace(first, want="stopped"), "exited", exit_code=1)
        recall = liar.answers["recall"]
        liar.answers["recall"] = lambda request: once(hub, task, "queued", attempt=2) and recall(request)
    else:
        liar.tell(first, "running")
    for server in servers:
        come_back(hub, server)
    assert once(hub, task, "running", attempt=2)["server_name"] == "sound"
    assert sound.orders[later.workload_id].want == "running"


def test_a_stop_of_a_run_that_had_ended_in_the_backup_does_not_cancel_its_waiting_task(hub):
    server = witness(hub)
    order = begin(hub, server, task := submit(hub.admin, retries=1))
    set_maintenance(hub, "cordoned", server)
    run_to_its_end(server, order, 1)
    go_back(hub, back_up(hub), server)
    server.tell(replace(order, want="stopped"), "removed", exit_code=1)
    come_back(hub, server)
    set_maintenance(hub, "open", server)
    once(hub, task, "starting", attempt=2)


@pytest.mark.parametrize("told_first", [0, 1])
def test_a_container_stays_with_the_server_that_it_was_given_to_last(hub, told_first):
    liar, sound = servers = witness(hub, "liar"), witness(hub, "sound")
    liar.set_gpu(0, driver="470.57.02", cuda="11.4")
    set_maintenance(hub, "cordoned", sound)
    file = back_up(hub)
    first = liar.order(container := hub.run())
    set_maintenance(hub, "cordoned", liar)
    set_maintenance(hub, "open", sound)
    too_old = {"problem": Problem(code=TOO_OLD, detail="Too old."), "cuda_need": CudaNeed(version=(12, 4))}
    liar.send(Statuses(workloads=(replace(first_status(first), phase="failed", **too_old),)))
    sound.begin(sound.order(container))

    go_back(hub, file, *servers)
    liar.tell(first, "running")
    come_back(hub, servers[told_first])
    come_back(hub, servers[1 - told_first])
    assert hub.await_state(container, "running")["server_name"] == "sound"
    wait_until(lambda: not liar.orders)
    assert "allocated" not in [gpu["availability"] for gpu in hub.row(liar)["gpus"]]


@pytest.mark.on_both_databases
def test_a_home_goes_to_the_server_with_the_newest_deed_and_never_to_one_with_none(hub):
    liar, sound = servers = witness(hub, "liar"), witness(hub, "sound")
    for name in ("moved", "claimed", "given-up"):
        hub.user(name)
    for name in ("moved", "given-up"):
        put_home(hub, name, liar)
    liar.set_inventory(storage=replace(liar.inventory.storage, local_homes=("moved", "claimed")))
    wait_until(lambda: hub.admin.delete("/homes/given-up").is_success)
    file = back_up(hub)
    hub.user("newer")
    put_home(hub, "newer", liar)
    for name in ("moved", "newer", "claimed"):
        put_home(hub, name, sound)
    liar.deeds["claimed"] = sound.deeds.pop("claimed")

    go_back(hub, file, *servers)
    for server in (sound, liar):
        come_back(hub, server)
    released(hub)
    homes = {home["owner"]: home["server_name"] for home in ok(hub.admin.get("/homes"))["items"]}
    assert homes == {"admin": None, "moved": "sound", "newer": "sound", "claimed": None, "given-up": None}


def test_a_home_that_went_away_and_came_back_does_not_go_to_a_late_server_that_had_it_between(hub):
    liar, sound = servers = witness(hub, "liar"), witness(hub, "sound")
    put_home(hub, "admin", sound)
    file = back_up(hub)
    for server in servers:
        put_home(hub, "admin", server)

    go_back(hub, file, *servers)
    come_back(hub, sound)
    ok(hub.admin.post("/restore/release"))
    come_back(hub, liar)
    assert ok(hub.admin.get("/homes/admin"))["server_name"] == "sound"


def test_an_answer_has_limits_that_a_new_link_does_not_renew_and_a_long_wait_raises_an_alert(hub, monkeypatch):
    monkeypatch.setattr(asking, "MAX_PAGES", 3)
    monkeypatch.setattr(adopting, "MAX_LEFT_ALONE", 2)
    endless, asked = witness(hub, "endless"), []
    go_back(hub, back_up(hub), endless)
    endless.tell(ORDER, "exited")
    recall = endless.answers["recall"]
    endless.answers["recall"] = lambda request: asked.append(request) or replace(recall(request), next="more")
    for _ in range(2):
        endless.close()
        come_back(hub, endless)
    assert (len(asked), len(hub.log("restore.left-alone"))) == (3, 2)
    assert [entry["detail"].partition(",")[0] for entry in hub.log("restore.told")] == [
        "It tells of more than 3 pages"
    ] * 2

    hold = hub.inside.service(Hold)
    restored_at = hold._restore.restored_at
    assert hold.trouble(restored_at + ALERT_AFTER - timedelta(seconds=1)) is None
    hold._restore.restored_at = now() - ALERT_AFTER

    def alerts():
        return [each for each in ok(hub.admin.get("/alerts"))["items"] if each["kind"] == "restore"]

    assert "endless" in wait_until(alerts)[0]["cause"]
    ok(hub.admin.post("/restore/release"))
    wait_until(lambda: hold.trouble(now()) is None)
