"""A simulated fleet under a scripted hub: checkups, drills, power and MIG, through the real agent."""

import asyncio
import gc
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import uvloop

from gpuyard.agent.settings import Settings
from gpuyard.protocol.calls import (
    ClearedImages,
    ClearImages,
    MigModeSet,
    RunChecks,
    SetDrill,
    SetMigMode,
    ShutDown,
    Wake,
)
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.link import Checkup, Hello, Inventory, Report, Statuses
from gpuyard.protocol.workloads import MigPlacement
from gpuyard.sim.blueprint import idle_fleet
from gpuyard.sim.hardware import H100_NODE
from gpuyard.sim.server import SimServer
from tests.agent.orders import again, start, stop
from tests.agent.scripted_hub import ScriptedHub
from tests.lab import wait_until

IDLE = idle_fleet(1, 2)[0]
CUT_S = 2.5


class Rack:
    """One simulated server on a thread. It boots at once after a reboot, and after a shutdown stays off."""

    def __init__(self, folder, blueprint):
        self.hub = hub = ScriptedHub()
        settings = Settings(data=folder / "agent", hub=hub.url, token=hub.invite())
        self._leave = threading.Event()

        async def live():
            while True:
                self.server = SimServer(blueprint, "fleet", folder, cut_network_s=CUT_S)
                await self.server.run(settings)
                if not self.server.will_reboot:
                    return

        async def run():
            life = asyncio.create_task(live())
            await asyncio.to_thread(self._leave.wait)
            life.cancel()
            with suppress(asyncio.CancelledError):
                await life

        self._thread = threading.Thread(target=uvloop.run, args=[run()])
        self._thread.start()

    def close(self):
        self._leave.set()
        self._thread.join()
        self.hub.close()

    def gpu(self, index=0):
        return self.hub.all(Report)[-1].gpus[index]

    def drill(self, fault, active=True, gpu=0):
        return self.hub.call(SetDrill(drill=Drill(fault=fault, gpu_uuid=self.gpu(gpu).uuid), active=active), None)

    def troubles(self):
        return [(f.code, f.blocks) for f in self.hub.all(Checkup)[-1].findings if f.verdict != "ok"]

    def reboot(self):
        hellos = len(self.hub.all(Hello))
        assert self.hub.call(ShutDown(reboot=True), None) is None
        wait_until(lambda: len(self.hub.all(Hello)) > hellos)
        del self.hub.heard[: self.hub.heard.index(self.hub.all(Hello)[-1])]
        self.hub.wait_online()


@pytest.fixture
def make_rack(tmp_path, cleanup, caplog):
    def make(blueprint=IDLE):
        rack = Rack(tmp_path, blueprint)
        cleanup.callback(rack.close)
        rack.hub.wait_online()
        return rack

    gc.collect()  # or asyncio may tell of an earlier test's tasks during this one
    yield make
    assert [record for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture
def rack(make_rack):
    return make_rack()


def test_an_idle_server_passes_every_check_and_says_so_before_it_asks_for_work(rack):
    kinds = [type(message) for message in rack.hub.heard]
    assert kinds.index(Checkup) < kinds.index(Statuses)
    checkup = rack.hub.call(RunChecks(), Checkup)
    checks = ["driver", "docker", "live-restore", "toolkit", "disk", "proxy", "isolation"]
    assert [(f.check, f.verdict) for f in checkup.findings] == [(check, "ok") for check in checks]
    assert (checkup.drills, len(rack.hub.all(Checkup))) == ((), 1)


def test_each_gpu_drill_shows_before_its_answer_spares_the_neighbour_and_can_be_undone(rack):
    for fault, health, code in [
        ("lost-gpu", "lost", "lost"),
        ("hang", "unresponsive", "unresponsive"),
        ("xid-79", "lost", "xid-79"),
        ("ecc", "faulty", "ecc-uncorrectable"),
    ]:
        rack.drill(fault)
        assert (rack.gpu().health, rack.gpu().fault.code, rack.gpu(1).health) == (health, code, "ok")
        assert [drill.fault for drill in rack.hub.all(Checkup)[-1].drills] == [fault]
        rack.drill(fault, active=False)
        assert (rack.gpu().health, rack.hub.all(Checkup)[-1].drills) == ("ok", ())
    assert rack.hub.call(SetDrill(drill=Drill(fault="ecc"), active=True), None).code == "unknown-gpu"


def test_heat_and_a_programs_xid_leave_the_gpu_in_use(rack):
    status = rack.hub.carry_out(start(gpu_uuids=(rack.gpu().uuid,)), "running")
    rack.drill("heat")
    rack.drill("program-xid")
    gpu = rack.gpu()
    assert (gpu.health, gpu.temperature_c, gpu.throttles) == ("ok", 95, ("thermal",))
    assert [process.container_id for xid in gpu.xids for process in xid.suspects] == [status.docker_id]


def test_a_full_disk_names_who_fills_it_and_outlasts_the_reboot_that_cures_a_mismatch(rack):
    order = start()
    rack.hub.carry_out(order, "running")
    booted_at = rack.hub.all(Hello)[0].host.booted_at
    rack.drill("full-disk")
    rack.drill("driver-mismatch")
    assert rack.troubles() == [("driver-mismatch", "gpu-work"), ("disk-full", "all-work")]
    assert "reboot needed" in rack.gpu(1).fault.cause
    assert rack.hub.latest(Checkup, lambda checkup: checkup.disks[0].users).disks[0].users[0].owner == "student-17"
    rack.reboot()
    assert rack.hub.all(Hello)[0].host.booted_at > booted_at
    assert (rack.troubles(), rack.gpu().health) == ([("disk-full", "all-work")], "ok")
    assert rack.hub.status(order, "exited").exit_code == 143
    rack.drill("full-disk", active=False)
    assert (rack.troubles(), rack.hub.all(Checkup)[-1].disks[0].users) == ([], ())


def test_clearing_images_frees_a_full_disk_by_what_it_says_and_they_leave_the_list(rack):
    def images(checkup):
        return {user.name for user in checkup.disks[0].users if user.kind == "image"}

    rack.drill("full-disk")
    full = rack.hub.latest(Checkup, images)
    cleared = rack.hub.call(ClearImages(dry_run=False), ClearedImages)
    assert images(full) <= set(cleared.removed)
    assert rack.hub.all(Checkup)[-1].disks[0].free_bytes == full.disks[0].free_bytes + cleared.reclaimed_bytes
    assert rack.hub.latest(Checkup, lambda checkup: not images(checkup)).disks[0].users[0].owner == "student-17"


def test_a_cut_network_leaves_the_hubs_end_open_and_silent_until_it_mends(rack):
    [socket] = rack.hub.sockets
    asked_at = datetime.now(UTC)
    rack.drill("cut-network")
    answered_at = datetime.now(UTC)
    wait_until(lambda: socket.closed)
    assert datetime.now(UTC) - asked_at > timedelta(seconds=CUT_S - 0.1)
    before_the_cut = rack.hub.heard[: rack.hub.heard.index(wait_until(lambda: rack.hub.all(Hello)[1:])[0], 1)]
    last_report = [message for message in before_the_cut if isinstance(message, Report)][-1]
    assert last_report.at - answered_at < timedelta(seconds=CUT_S - 0.5)
    rack.hub.latest(Checkup, lambda checkup: checkup.drills == ())


def test_a_server_that_is_switched_off_closes_its_link_and_wakes_nobody(rack):
    assert rack.hub.all(Hello)[0].allows_power
    wake = Wake(mac_address="02:00:00:00:00:01", address="127.0.0.1", port=9)
    assert rack.hub.call(wake, None).code == "not-my-network"
    rack.hub.carry_out(start(), "running")
    assert rack.hub.call(ShutDown(reboot=False), None) is None
    wait_until(lambda: not rack.hub.sockets and not rack.server.edges.engine.jobs())


def test_an_h100_gets_its_mig_mode_back_after_a_reboot_and_the_container_a_new_instance(make_rack):
    rack = make_rack(replace(IDLE, machine=H100_NODE))
    hub, uuid = rack.hub, rack.gpu().uuid
    assert hub.call(SetMigMode(gpu_uuid=uuid, enabled=True), MigModeSet).outcome == "done"
    names = ["1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb", "1g.10gb+me", "1g.20gb"]
    assert [profile.name for profile in hub.all(Inventory)[-1].mig_profiles[uuid]] == names
    order = start(gpu_uuids=(uuid,), mig=MigPlacement(profile="3g.40gb", slice_start=4, slice_count=4))
    first = hub.carry_out(order, "running")
    assert [each.uuid for each in rack.gpu().mig_instances] == [first.mig_uuid]
    hub.latest(Report, lambda report: report.gpus[0].mig_instances[0].memory_used_mib)
    overlapping = start(gpu_uuids=(uuid,), mig=MigPlacement(profile="1g.10gb", slice_start=5, slice_count=1))
    assert hub.carry_out(overlapping, "failed").problem.code == "mig-refused"

    rack.reboot()
    hub.status(order, "exited")
    assert (rack.gpu().mig_enabled, rack.gpu(1).mig_enabled, rack.gpu().mig_instances) == (True, False, ())
    order = again(order)
    assert hub.carry_out(order, "running").mig_uuid not in (None, first.mig_uuid)
    hub.carry_out(stop(order), "exited")
    assert rack.gpu().mig_instances == ()


def test_a_gpu_that_cannot_be_reset_changes_its_mode_at_the_next_reboot(make_rack):
    rack = make_rack(replace(IDLE, resets_gpus=False))
    assert rack.hub.call(SetMigMode(gpu_uuid=rack.gpu().uuid, enabled=True), MigModeSet).outcome == "reset-needed"
    assert (rack.gpu().mig_enabled, rack.gpu().mig_pending) == (False, True)
    rack.reboot()
    assert rack.gpu().mig_enabled
