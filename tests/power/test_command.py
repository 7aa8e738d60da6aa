"""`gpuyard power`, on simulated servers."""

import json

import pytest

from tests.lab.bmc import PASSWORD, USERNAME
from tests.sim.yard import Yard, failure


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard")) as yard:
        yard.simulate(3, "--idle", "--gpus", 1, "--shared-homes")
        yield yard


def test_a_bmc_is_set_up_and_tested_and_a_failure_is_one_sentence(yard, make_redfish):
    bmc = make_redfish()
    command = ["power", "bmc", "set", "sim-001", "--protocol", "redfish", "--host", f"https://127.0.0.1:{bmc.port}/"]
    command += ["--username", USERNAME, "--password-stdin"]
    assert "The BMC answers" in yard.cli(*command, "--dry-run", stdin=f"{PASSWORD}\n").stdout
    assert yard.admin.power.setup("sim-001").bmc is None
    assert "check the username and password" in failure(yard.cli(*command, stdin="wrong\n"))
    assert yard.cli(*command, stdin=f"{PASSWORD}\r\n").stdout.endswith("The BMC answers, and the server is on.\n")
    (operation,) = json.loads(yard.cli("power", "off", "sim-001", "--force", "--yes", "--json").stdout)
    assert (operation["state"], bmc.commands()) == ("succeeded", ["ForceOff"])
    assert yard.cli("power").stdout.splitlines()[1].split()[:2] == ["sim-001", "off"]


def test_the_question_names_the_work_and_the_danger_and_no_changes_nothing(yard):
    yard.admin.containers.run("busybox", name="train", server="sim-002")
    status, shown = yard.on_terminal("power", "off", "sim-002", "--force", answers=[("sim-002, by force?", "n")])
    assert status == 1
    assert "it has no BMC, so it goes down gracefully" in shown
    assert "stops train of admin" in shown
    assert "nothing could switch it on again" in shown
    assert "Work runs on sim-002: train of admin" in failure(yard.cli("power", "off", "sim-002", "--yes"))
    assert yard.admin.power.operations("sim-002") == []

    assert "Waiting for train" in yard.cli("power", "off", "sim-002", "--when-drained", "--yes", "--detach").stdout
    assert yard.cli("power", "cancel", "sim-002").stdout == "sim-002: admin cancelled it. Nothing was sent.\n"


def test_a_reboot_shows_its_progress_until_the_server_is_back(yard):
    before = yard.admin.servers.get("sim-003").host.booted_at
    status, shown = yard.on_terminal("power", "reboot", "sim-003", answers=[("Reboot sim-003?", "y")])
    assert (status, "sim-003: It has rebooted." in shown) == (0, True)
    assert yard.admin.servers.get("sim-003").host.booted_at > before
