"""NVIDIA's binding over the test library, and nvidia-smi where that cannot be loaded or trusted."""

import os
import pwd
import subprocess
import sys

import pytest
from msgspec.structs import replace

from gpuyard.gpu import GpuProcess, SamplerProcess, read_report
from gpuyard.gpu.processes import described

NOT_SUPPORTED, NO_PERMISSION, INSUFFICIENT_SIZE, UNKNOWN = 3, 4, 7, 999
FUNCTION_NOT_FOUND, OPERATING_SYSTEM, DEPRECATED = 13, 17, 26
GONE_PID = 2**22 + 1  # above the kernel's largest


def untimed(gpus):
    return [replace(gpu, sampled_at=None) for gpu in gpus]


async def test_nvml_gives_each_figure(driver, sampler):
    driver.set(1, gpu_percent=55, encoder_percent=2, decoder_percent=3, memory_used_mib=1024, temperature_c=66)
    gpus = await sampler.read()
    assert [(gpu.index, gpu.minor, gpu.uuid) for gpu in gpus] == list(
        zip(range(3), driver.minors, driver.uuids, strict=True)
    )
    gpu = gpus[1]
    assert (gpu.name, gpu.driver, gpu.cuda, gpu.health) == ("NVIDIA A100-SXM4-40GB", "550.54.15", "12.4", "ok")
    assert (gpu.gpu_percent, gpu.encoder_percent, gpu.decoder_percent, gpu.temperature_c) == (55, 2, 3, 66)
    assert (gpu.memory_total_mib, gpu.memory_reserved_mib, gpu.memory_used_mib) == (40960, 500, 1024)
    assert (gpu.power_w, gpu.power_limit_w, gpu.processes, gpu.throttles) == (61.25, 400, (), ())


async def test_both_sources_give_the_same_readings(make_driver, make_sampler):
    driver = make_driver(board=["A100", "RTX4090", "A10", "A10", "A10", "A10", "A10"])
    driver.add_process(0, os.getpid(), 700, type="C+G", name="/usr/bin/python3")
    driver.add_process(1, GONE_PID, None, type="M+C", name="<b>&")
    driver.set(1, throttle_reasons=0x24)
    driver.set(2, ecc_uncorrectable=2)
    driver.set(3, remap_failed=1)
    driver.set(4, remap_pending=1)
    driver.set(5, recovery_action=2)
    driver.set(6, retirement_pending=1)
    through_nvml = await make_sampler(driver).read()
    driver.remove_library()
    assert untimed(await make_sampler(driver).read()) == untimed(through_nvml)
    assert [gpu.fault and gpu.fault.code for gpu in through_nvml] == [
        None, None, "ecc-uncorrectable", "row-remap-failed", None, "reboot-needed", "page-retirement-pending",
    ]  # fmt: skip
    assert through_nvml[1].throttles == ("thermal", "power")
    assert [warning.code for warning in through_nvml[4].warnings] == ["row-remap-pending"]


@pytest.mark.parametrize("version", ["470.82.01", "535.54.03"])
async def test_a_driver_whose_process_list_cannot_be_trusted_is_read_through_nvidia_smi(
    make_driver, make_sampler, version
):
    driver = make_driver(driver=version)
    for pid in (GONE_PID, GONE_PID + 1):
        driver.add_process(0, pid, 100)
    gpus = await make_sampler(driver).read()
    assert [(each.pid, each.used_memory_mib) for each in gpus[0].processes] == [(GONE_PID, 100), (GONE_PID + 1, 100)]


async def test_an_old_driver_without_nvidia_smi_gives_what_it_can(make_driver, make_sampler):
    driver = make_driver(driver="470.82.01")
    (driver.folder / "nvidia-smi").unlink()
    gpu = (await make_sampler(driver).read())[0]
    assert (gpu.memory_total_mib, gpu.memory_reserved_mib, gpu.memory_used_mib) == (40960, None, 500)
    assert (gpu.processes, gpu.health) == (None, "ok")


async def test_a_gpu_that_shares_system_memory_has_no_total_and_keeps_its_processes(make_driver, make_sampler):
    driver = make_driver(gpus=1, board="GB10")
    driver.add_process(0, GONE_PID, 2048)
    (gpu,) = await make_sampler(driver).read()
    assert (gpu.health, gpu.memory_total_mib, gpu.processes[0].used_memory_mib) == ("ok", None, 2048)


async def test_a_refused_getter_costs_only_its_own_figure(driver, sampler):
    driver.fail(0, "nvmlDeviceGetTemperature", UNKNOWN)
    driver.fail(0, "nvmlDeviceGetComputeRunningProcesses_v3", INSUFFICIENT_SIZE)
    driver.fail(1, "nvmlDeviceGetMPSComputeRunningProcesses_v3", NOT_SUPPORTED)
    driver.fail(2, "nvmlDeviceGetHandleByIndex_v2", NO_PERMISSION)
    first, second, hidden = await sampler.read()
    assert (first.health, first.temperature_c, first.processes, first.gpu_percent) == ("ok", None, None, 0)
    assert second.processes == ()
    assert (hidden.uuid, hidden.warnings[0].code) == (None, "no-permission")


async def test_a_getter_that_a_driver_has_dropped_gives_way_and_a_gpu_that_a_cgroup_hides_is_not_lost(driver, sampler):
    driver.set(0, temperature_c=66, throttle_reasons=0x04)
    driver.fail(0, "nvmlDeviceGetTemperature", FUNCTION_NOT_FOUND)
    driver.fail(0, "nvmlDeviceGetCurrentClocksThrottleReasons", DEPRECATED)
    driver.fail(1, "nvmlDeviceGetHandleByIndex_v2", OPERATING_SYSTEM)
    first, hidden, _ = await sampler.read()
    assert (first.temperature_c, first.throttles) == (66, ("power",))
    assert (hidden.fault, hidden.warnings[0].code) == (None, "no-permission")


async def test_a_process_has_its_user_and_command_and_one_that_has_exited_keeps_its_row(driver, sampler):
    arguments = [sys.executable, "-c", "print(flush=True); input()", "--token=secret"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:  # noqa: ASYNC220
        program.stdout.readline()
        driver.add_process(0, program.pid, 300, type="C+G")
        driver.add_process(0, GONE_PID, name="bad\udcffname --password=secret")
        live, gone = (await sampler.read())[0].processes
        program.kill()
    assert (live.type, live.used_memory_mib, live.name) == ("C+G", 300, sys.executable)
    assert (live.command, live.user) == (" ".join(arguments), pwd.getpwuid(os.getuid()).pw_name)
    assert (gone.name, gone.user, gone.container_id) == ("bad\ufffdname", None, None)


@pytest.mark.parametrize(
    ("cgroup", "is_found"),
    [
        ("0::/system.slice/docker-{}.scope", True),
        ("12:pids:/docker/{}\n0::/", True),
        ("4:memory:/own-parent/{}/inner", True),
        ("0::/kubepods.slice/kubepods-pod2c48913c_b29f_11e7_9350_020968147796.slice/cri-containerd-{}.scope", True),
        ("0::/../../pod2c48913c-b29f-11e7-9350-020968147796/{}", True),
        ("0::/../../kubepods-burstable-pod2c48913c_b29f_11e7_9350_020968147796.slice/crio-{}.scope/container", True),
        ("5:cpu:/system.slice/containerd.service/kubepods-pod2c48913c_b29f.slice:cri-containerd:{}", True),
        ("0::/machine.slice/libpod-{}.scope", False),
        ("0::/user.slice/session-4.scope", False),
    ],
)
def test_the_container_is_found_in_the_cgroup(tmp_path, cgroup, is_found):
    container_id = "ab" * 32
    (tmp_path / "7").mkdir()
    (tmp_path / "7/cgroup").write_text(cgroup.format(container_id) + "\n")
    (tmp_path / "7/status").write_text("Name:\tx\nUid:\t61234\t61234\t61234\t61234\n")
    process = described(GpuProcess(pid=7), str(tmp_path))
    assert (process.container_id, process.user) == (container_id if is_found else None, "61234")


@pytest.mark.gpu
@pytest.mark.skipif(not os.access("/dev/nvidiactl", os.R_OK), reason="needs a real NVIDIA GPU")
async def test_both_sources_agree_on_a_real_gpu():
    sampler = SamplerProcess()
    try:
        through_nvml = await sampler.read()
    finally:
        await sampler.close()
    reported = read_report(subprocess.check_output(["nvidia-smi", "-q", "-x"]))  # noqa: ASYNC221
    for ours, theirs in zip(through_nvml, reported, strict=True):
        for field in ("minor", "uuid", "name", "driver", "cuda", "health", "mig_enabled", "power_limit_w"):
            assert getattr(ours, field) == getattr(theirs, field), field
        for field in ("memory_total_mib", "memory_reserved_mib", "temperature_c"):
            assert getattr(ours, field) == pytest.approx(getattr(theirs, field), abs=3), field
