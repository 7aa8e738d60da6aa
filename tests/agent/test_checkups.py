"""The doctor and the memory of Xids, in a real agent on a real engine."""

import asyncio
import os
import subprocess

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.gpus.xids import RememberingSampler
from gpuyard.protocol.calls import RunChecks, SetDrill, ShutDown
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.link import Checkup, Hello, Report
from tests.agent.orders import remove, start
from tests.lab import need_root, run

MIB = 2**20


def finding(hub, check, code):
    def find(checkup):
        return [each for each in checkup.findings if (each.check, each.code) == (check, code)]

    return find(hub.latest(Checkup, find))[0]


def test_a_real_agent_offers_no_drill_and_no_power_and_tells_of_a_mismatch(rig, hub):
    assert hub.call(RunChecks(), Checkup).drills is None
    assert hub.call(SetDrill(drill=Drill(fault="full-disk"), active=True), None).code == "no-drills"
    assert not hub.latest(Hello).allows_power
    assert "--allow-power" in hub.call(ShutDown(reboot=True), None).detail
    rig.driver.mismatch()
    assert finding(hub, "driver", "driver-mismatch").blocks == "gpu-work"
    gpus = hub.latest(Report, lambda report: report.gpu_problem).gpus
    assert [(gpu.uuid, gpu.fault.command) for gpu in gpus] == [(uuid, "sudo reboot") for uuid in rig.driver.uuids]


def test_a_missing_toolkit_is_a_warning_until_docker_refuses_and_a_fault_until_docker_restarts(make_rig, make_engine):
    engine = make_engine(nvidia_hook=False)
    rig = make_rig(engine)
    hub = rig.hub
    assert not any(each.blocks for each in hub.latest(Checkup).findings if each.check == "toolkit")
    hub.carry_out(start(gpu_uuids=(rig.driver.uuids[0],)), "failed")
    assert finding(hub, "toolkit", "no-nvidia-toolkit").blocks == "gpu-work"
    hub.carry_out(start("true"), "exited")
    assert "no-nvidia-toolkit" in [each.code for each in hub.call(RunChecks(), Checkup).findings]
    engine.stop()
    assert finding(hub, "docker", "docker-unreachable").blocks == "all-work"
    engine.start()
    finding(hub, "docker", "docker")
    assert not any(each.blocks for each in hub.latest(Checkup).findings if each.check == "toolkit")


def test_a_full_disk_blocks_all_work_names_its_filler_and_clears(cleanup, make_rig, shared_engine, tmp_path):
    need_root("mount a small file system")
    run("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", tmp_path)
    cleanup.callback(run, "umount", "--lazy", tmp_path)
    hub, home = make_rig(shared_engine).hub, tmp_path / "home/member1"
    home.mkdir(parents=True)
    os.chown(home, 20001, 20001)
    (home / "checkpoint").write_bytes(bytes(37 * MIB))
    assert finding(hub, "disk", "disk-full").blocks == "all-work"

    def small_disk(checkup):
        return next(disk for disk in checkup.disks if disk.path == str(tmp_path))

    largest = small_disk(hub.latest(Checkup, lambda checkup: small_disk(checkup).users)).users[0]
    assert (largest.name, largest.owner, largest.size_bytes) == (str(home), "20001", 37 * MIB)
    (home / "checkpoint").unlink()
    assert small_disk(hub.latest(Checkup, lambda checkup: small_disk(checkup).percent < 50)).users == ()


async def test_docker_tells_what_takes_its_space(rig, hub, shared_engine):
    order = start("head -c 3000000 /dev/zero >/tmp/output")
    status = hub.carry_out(order, "exited")
    engine = DockerEngine(shared_engine.docker_host)
    stored, setup = await engine.stored(), await engine.setup()
    await engine.close()
    hub.carry_out(remove(order), "removed")
    assert [each.size_bytes // 10**6 for each in stored if each.container_id == status.docker_id] == [3]
    assert "lab/busybox:1" in [each.name for each in stored if each.kind == "image"]
    assert setup.root == str(shared_engine.folder / "data")


def test_a_fatal_xid_outlasts_the_agent_until_a_reboot_or_a_reset_that_worked(rig, hub):
    def after_restart():
        rig.agent.stop()
        rig.start()
        return [gpu.fault and gpu.fault.code for gpu in hub.latest(Report).gpus]

    async def faults_after_a_reboot():
        sampler = RememberingSampler(rig.data, "another boot", env=rig.driver.env)
        gpus = await sampler.read()
        await sampler.close()
        return [gpu.fault for gpu in gpus]

    def cure(command, reset_status):
        # Only the `rm` is real.
        stand_ins = f'sudo() {{ case $1 in rm) "$@";; nvidia-smi) return {reset_status};; esac; }}; '
        subprocess.run(["sh", "-c", stand_ins + command], check=True)

    rig.driver.xid(1, 119)
    command = hub.latest(Report, lambda report: report.gpus[1].fault).gpus[1].fault.command
    cure(command, reset_status=1)
    assert after_restart() == [None, "xid-119", None, None]
    assert asyncio.run(faults_after_a_reboot()) == [None] * 4
    cure(command, reset_status=0)
    assert after_restart() == [None] * 4
