"""The commands for health, maintenance, MIG and tokens, on a simulated server."""

import json
import re
from datetime import timedelta

import pytest

from gpuyard.client import Client, Settings
from gpuyard.sim.blueprint import PYTORCH
from tests.lab import wait_until
from tests.sim.yard import PASSWORD, Yard, failure

SERVER = "sim-001"


@pytest.fixture(scope="module")
def running_yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard")) as yard:
        yard.simulate(1, "--gpus", 2, "--idle")
        yield yard


@pytest.fixture
def yard(running_yard):
    yield running_yard
    running_yard.clear()


def servers(yard, command, *args):
    done = yard.cli("servers", command, SERVER, *args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def row(yard):
    return yard.admin.servers.get(SERVER)


def test_an_injected_fault_is_listed_with_its_cure_until_it_is_ended(yard):
    assert servers(yard, "inject", "lost-gpu", "--gpu", 2) == "Began lost-gpu on GPU 2 of sim-001.\n"
    [trouble] = wait_until(lambda: row(yard).troubles)
    advice = f"GPU 2 of sim-001: {trouble.cause}\n  {trouble.cure}\n  $ {trouble.command}\n"
    listing = yard.cli("servers")
    assert "online (in trouble)" in listing.stdout
    assert advice in listing.stderr
    table = servers(yard, "gpus")
    assert re.search(r"^ +1 .* ok +free .*\n +2 .* lost ", table, re.MULTILINE)
    assert advice in table
    assert "gone" in failure(yard.cli("servers", "forget-gpu", SERVER, 1, "--yes"))
    assert re.search("lost-gpu +GPU 2 of sim-001", servers(yard, "inject"))
    assert servers(yard, "inject", "--end") == "Ended lost-gpu on GPU 2 of sim-001.\n"
    wait_until(lambda: all(gpu.availability == "free" for gpu in row(yard).gpus))


def test_checks_fail_on_a_full_disk_and_say_what_fills_it(yard):
    assert re.search("driver +ok", servers(yard, "checks"))
    yard.admin.upkeep.inject(SERVER, "full-disk")
    done = yard.cli("servers", "checks", SERVER, "--again")
    assert failure(done) == "sim-001 has 1 fault."
    assert yard.admin.upkeep.checkup(SERVER).disks[0].users[0].name in done.stdout.partition("What fills")[2]
    yard.admin.upkeep.inject(SERVER, "full-disk", active=False)
    wait_until(lambda: row(yard).closed is None)


def test_a_note_and_a_cordon_leave_each_other_alone_and_opening_ends_both(yard):
    assert servers(yard, "note", "[b]Fans[/b]\x1b").endswith(" Note: [b]Fans[/b]\\x1b\n")
    assert re.match(r"sim-001 is cordoned .* Note: \[b\]Fans", servers(yard, "cordon"))
    assert yard.admin.upkeep.set_note(SERVER, "").maintenance.state == "cordoned"
    assert servers(yard, "open") == "sim-001 is open.\n"


def test_a_drain_stops_work_only_once_that_is_confirmed(yard):
    container = yard.admin.containers.wait_until_started(yard.admin.containers.run(PYTORCH, name="train"))
    [uuid] = container.gpu_uuids
    task = yard.admin.tasks.submit(PYTORCH, ["sleep", "600"], name="tune")
    wait_until(lambda: len(yard.admin.upkeep.work(SERVER)) == 2)
    assert [each.name for each in yard.admin.upkeep.work(SERVER, gpu=uuid)] == ["train"]
    unasked = yard.cli("servers", "drain", SERVER, "--stop-after", "0")
    assert (unasked.returncode, "admin/train" in unasked.stderr, "admin/tune" in unasked.stderr) == (1, True, True)
    yard.admin.tasks.cancel(task)
    wait_until(lambda: len(yard.admin.upkeep.work(SERVER)) == 1)
    assert row(yard).maintenance is None

    servers(yard, "drain", "--gpu", uuid, "--stop-after", "1.5h", "--yes")
    noted = yard.admin.upkeep.set_note(SERVER, "New fan", gpu=uuid).gpu(uuid).maintenance
    assert round((noted.stop_at - noted.set_at) / timedelta(minutes=10)) == 9
    assert yard.admin.upkeep.drain(SERVER, gpu=uuid).gpu(uuid).maintenance.stop_at is None

    yard.admin.upkeep.drain(SERVER, gpu=uuid, grace_s=0)
    assert "drained" in yard.admin.containers.wait_until_ended(container, timeout_s=30).reason
    yard.admin.upkeep.open(SERVER, gpu=uuid)


def test_mig_is_turned_on_and_a_profile_is_run_and_drawn(yard):
    assert servers(yard, "mig", "on", "--gpu", 1) == "MIG is on for GPU 1 of sim-001.\n"
    assert re.search("1g.5gb +7", wait_until(lambda: yard.cli("run", "--mig-profile", "list").stdout))
    container = json.loads(yard.cli("run", PYTORCH, "--mig-profile", "4g.20gb", "--name", "tune", "--json").stdout)
    assert container["mig_uuid"] in yard.cli("containers", "show", "tune").stdout
    assert re.search(r"1 +on +\[AAAA\.\.\.\.\] .*1 x 3g.20gb\n(.*\n)+.* A +4g.20gb +admin/tune", servers(yard, "mig"))
    assert "not idle" in failure(yard.cli("servers", "mig", SERVER, "off", "--gpu", 1))
    yard.clear()
    wait_until(lambda: yard.admin.mig.list(SERVER)[0].busy is None)
    assert yard.admin.mig.set_mode(SERVER, 1, enabled=False).outcome == "done"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("cordon sim-001 --gpu 0", "from 1 to 2"),
        ("drain sim-001 --stop-after 30", "with its unit"),
        ("inject sim-001 full-disk --gpu 1", "whole server"),
        ("mig sim-001 on", "--gpu 1"),
    ],
)
def test_bad_input_gets_one_sentence_and_changes_nothing(yard, args, cause):
    assert cause in failure(yard.cli("servers", *args.split()))
    assert [gpu.availability for gpu in row(yard).gpus] == ["free", "free"]


def test_a_scraper_gets_a_long_lived_token_that_an_admin_can_revoke(yard):
    yard.admin.users.create("scraper", PASSWORD, role="viewer")
    made = yard.cli("tokens", "create", "-u", "scraper", "--expires-in", "2y", "--password-stdin", stdin=PASSWORD)
    with Client.from_settings(Settings(url=yard.url, token=made.stdout.strip())) as scraper:
        [token] = scraper.tokens.list()
    assert round((token.expires_at - token.created_at) / timedelta(days=1)) == 730
    assert token.id in made.stderr
    theirs = {"GPUYARD_URL": yard.url, "GPUYARD_TOKEN": made.stdout.strip()}
    assert token.id in yard.cli("tokens", env=theirs).stdout
    assert yard.cli("tokens", "revoke", token.id).returncode == 0
    failure(yard.cli("tokens", env=theirs))
