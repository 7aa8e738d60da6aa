from datetime import UTC, datetime, timedelta

import pytest

from gpuyard.gpu.health import LOST, xid_event
from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.hub.agents.intake import Intake
from gpuyard.hub.health.troubles import troubles_of
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.health import Disk, DiskUser, Finding
from gpuyard.protocol.link import Checkup
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def troubles(hub, puppet):
    return wait_until(lambda: hub.row(puppet)["troubles"])


def notices(client):
    return [notice["detail"] for notice in ok(client.get("/notices"))["items"]]


def fault(check, blocks):
    return Finding(check=check, code=check, verdict="fault", detail="Bad.", cure="Mend.", command="mend", blocks=blocks)


def test_a_bad_gpu_keeps_its_row_and_says_what_to_do_while_its_neighbour_works(hub):
    puppet = hub.server()
    puppet.set_gpu(0, health="lost", fault=LOST)
    [trouble] = troubles(hub, puppet)
    assert (trouble["kind"], trouble["gpu_ordinal"], trouble["cure"]) == ("gpu-fault", 1, LOST.cure)
    assert hub.run()["gpu_uuids"] == [puppet.gpus[1].uuid]
    assert "1 out of service" in refused(hub.ask_for_one(), 409, "no-free-gpus")


def test_a_gpu_that_is_gone_after_a_reboot_is_lost_until_it_is_forgotten(hub):
    puppet = hub.server()
    path = f"/servers/{puppet.id}/gpus/{puppet.gpus[0].uuid}"
    refused(hub.admin.delete(path), 409, "gpu-still-there")
    del puppet.gpus[0]
    puppet.report()
    assert troubles(hub, puppet)[0]["cause"] == "The driver no longer lists this GPU."
    assert [gpu["health"] for gpu in hub.row(puppet)["gpus"]] == ["lost", "ok"]
    ok(hub.admin.delete(path))
    assert (len(hub.row(puppet)["gpus"]), hub.row(puppet)["troubles"]) == (1, [])


def test_a_replaced_gpu_leaves_no_lost_row(hub):
    puppet = hub.server()
    puppet.set_gpu(0, uuid="GPU-new")
    wait_until(lambda: [gpu["uuid"] for gpu in hub.row(puppet)["gpus"]] == ["GPU-new", puppet.gpus[1].uuid])


def test_a_gpu_that_was_lost_before_its_agent_started_has_one_row(hub):
    puppet = hub.server()
    known = puppet.gpus[0].uuid
    puppet.gpus[0] = GpuReading(index=0, sampled_at=datetime.now(UTC), health="lost", fault=LOST)
    puppet.report()
    wait_until(lambda: (known, "lost") in [(gpu["uuid"], gpu["health"]) for gpu in hub.row(puppet)["gpus"]])
    assert len(hub.row(puppet)["gpus"]) == 2


def test_a_driver_mismatch_is_one_trouble_and_keeps_the_rows(hub):
    puppet = hub.server()
    puppet.gpu_problem, puppet.gpus = Problem(code="driver-mismatch", detail="Reboot needed."), []
    puppet.report()
    wait_until(lambda: [trouble["kind"] for trouble in hub.row(puppet)["troubles"]] == ["driver-mismatch"])
    assert [gpu["availability"] for gpu in hub.row(puppet)["gpus"]] == ["unavailable"] * 2


@pytest.mark.parametrize("fields", [{"temperature_c": 90}, {"temperature_c": 84, "throttles": ("thermal",)}])
def test_a_hot_gpu_is_a_trouble_and_stays_in_use(hub, fields):
    puppet = hub.server(gpus=1)
    puppet.set_gpu(0, **fields)
    assert troubles(hub, puppet)[0]["kind"] == "heat"
    ok(hub.ask_for_one())


def test_a_full_disk_takes_no_work_until_it_has_room_and_says_who_fills_it(hub):
    puppet = hub.server()
    disk = Disk(path="/", used_bytes=93, free_bytes=7, users=(DiskUser(kind="folder", name="/home/a", size_bytes=80),))
    puppet.send(Checkup(findings=(fault("disk", "all-work"),), disks=(disk,)))
    assert troubles(hub, puppet)[0]["kind"] == "disk"
    [shown] = ok(hub.admin.get(f"/servers/{puppet.id}/checkup"))["disks"]
    assert (shown["percent"], shown["users"][0]["name"]) == (93, "/home/a")
    assert hub.row(puppet)["disk_percent"] == 93
    waiting = hub.run(gpus=0, wait=True)
    assert waiting["reason"] == hub.row(puppet)["closed"] == "gpu-01 has a disk that is nearly full."
    puppet.send(Checkup(findings=()))
    hub.await_state(waiting, "starting")


def test_a_server_is_not_said_to_be_silent_as_it_first_comes_online(hub, monkeypatch):
    store_hello, seen = Intake._store_hello, []

    async def store_and_look(intake):
        await store_hello(intake)
        seen.append((bool(intake.server.record.last_online_at), troubles_of(intake.server)))

    monkeypatch.setattr(Intake, "_store_hello", store_and_look)
    hub.server()
    assert seen == [(True, [])]


def test_a_refused_toolkit_blocks_gpu_work_alone(hub):
    puppet = hub.server()
    puppet.send(Checkup(findings=(fault("toolkit", "gpu-work"),)))
    troubles(hub, puppet)
    refused(hub.ask_for_one(), 409, "no-free-gpus")
    ok(hub.ask_for_one(gpus=0))


def test_a_drifting_clock_is_a_warning(hub):
    puppet = hub.puppet()
    puppet.clock_ahead = timedelta(hours=1)
    puppet.connect()
    hub.await_status(puppet, "online")
    [finding] = ok(hub.admin.get(f"/servers/{puppet.id}/checkup"))["findings"]
    assert (finding["verdict"], finding["command"]) == ("warning", "sudo timedatectl set-ntp true")
    assert "ahead of the hub's" in finding["detail"]
    ok(hub.ask_for_one())


def test_a_programs_xid_is_told_once_to_its_owner_and_the_gpu_stays_in_use(hub):
    puppet, owner, other = hub.server(), hub.user("member1"), hub.user("member2")
    container, _neighbour = hub.running(puppet, owner), hub.running(puppet, other)
    puppet.tell(puppet.order(container), "exited", exit_code=1)
    hub.await_state(container, "failed")
    suspect = GpuProcess(pid=5, container_id=container["docker_id"])
    puppet.set_gpu(0, xids=tuple(xid_event(31, datetime.now(UTC), (suspect,)) for _ in range(3)))
    [told] = wait_until(lambda: notices(owner))
    assert told.startswith("Xid 31 on GPU 1 of gpu-01: A program used")
    assert notices(other) == []
    [notice] = ok(owner.get("/notices"))["items"]
    refused(other.delete(f"/notices/{notice['id']}"), 404, "no-such-notice")
    ok(owner.delete(f"/notices/{notice['id']}"))
    puppet.set_gpu(0, gpu_percent=7)
    wait_until(lambda: hub.row(puppet)["gpus"][0]["gpu_percent"])
    assert (notices(owner), len(hub.log("container.notice"))) == ([], 1)
    ok(hub.ask_for_one())


def test_the_xid_of_an_outside_program_is_logged_with_its_user(hub):
    puppet = hub.server()
    puppet.set_gpu(0, xids=(xid_event(13, datetime.now(UTC), (GpuProcess(pid=5, name="python", user="lab"),)),))
    assert "python 5 of lab" in wait_until(lambda: hub.log("gpu.xid"))[0]["detail"]


def test_a_real_server_acts_out_no_fault(hub):
    refused(hub.admin.put(f"/servers/{hub.server().id}/drills", json={"fault": "full-disk"}), 409, "not-simulated")
