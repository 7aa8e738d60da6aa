"""Faults while the sampler runs."""

import asyncio
import os
import signal
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest
from msgspec.structs import replace

from gpuyard.gpu import DriverMismatch, NoDriver
from gpuyard.gpu.health import Sample, Signs
from gpuyard.gpu.tracker import Tracker
from tests.gpu.waiting import read_until
from tests.lab import wait_until


def health(gpus):
    return [gpu.health for gpu in gpus]


def child_of(driver):
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    (child,) = [child for child in children if child.environ().get("PATH") == str(driver.folder)]
    return child


@pytest.mark.parametrize("source", ["nvml", "nvidia-smi"])
@pytest.mark.parametrize(("fault", "shown"), [("lose", "lost"), ("hang", "unresponsive")])
async def test_a_bad_gpu_keeps_its_row_while_its_neighbours_go_on_and_it_can_return(
    driver, sampler, source, fault, shown
):
    if source == "nvidia-smi":
        driver.remove_library()
    await sampler.read()
    getattr(driver, fault)(1)
    driver.set(2, temperature_c=50)
    gpus = await sampler.read()
    assert health(gpus) == ["ok", shown, "ok"]
    assert (gpus[1].uuid, gpus[1].minor, gpus[1].temperature_c) == (driver.uuids[1], driver.minors[1], None)
    assert gpus[2].temperature_c == 50
    getattr(driver, fault)(1, False)
    await read_until(sampler, lambda gpus: health(gpus) == ["ok"] * 3)


async def test_a_hung_gpu_is_asked_only_once(driver, sampler):
    driver.hang(0)
    await sampler.read()
    threads = child_of(driver).num_threads()
    async with asyncio.timeout(30):  # waiting for it each time would take 125 s
        for _ in range(50):
            assert health(await sampler.read()) == ["unresponsive", "ok", "ok"]
    assert child_of(driver).num_threads() == threads


async def test_a_gpu_that_answers_unknown_error_to_everything_is_lost(driver, sampler):
    driver.set(0, nvmlDeviceGetTemperature=999, nvmlDeviceGetUtilizationRates=999)
    driver.fail(1, "nvmlDeviceGetHandleByIndex_v2", 999)
    assert health(await sampler.read()) == ["lost", "lost", "ok"]


async def test_a_gpu_that_vanishes_from_the_count_keeps_its_row(driver, sampler):
    await sampler.read()
    driver.set(None, count=2)
    gpus = await sampler.read()
    assert ([gpu.uuid for gpu in gpus], health(gpus)) == (driver.uuids, ["ok", "ok", "lost"])


async def test_when_the_whole_driver_hangs_every_row_stays(driver, sampler):
    await sampler.read()
    driver.hang(None)
    gpus = await sampler.read()
    assert ([gpu.uuid for gpu in gpus], health(gpus)) == (driver.uuids, ["unresponsive"] * 3)
    driver.hang(None, False)
    await read_until(sampler, lambda gpus: health(gpus) == ["ok"] * 3)


async def test_xids_are_sorted_into_faults_warnings_and_programs_errors(make_driver, make_sampler):
    driver = make_driver(gpus=5)
    sampler = make_sampler(driver)
    driver.xid(4, 79)  # before registration, so never seen
    driver.add_process(2, 4242, name="train")
    await sampler.read()
    driver.clear_processes(2)
    for gpu, xid in enumerate([79, 48, 31, 63]):
        driver.xid(gpu, xid)
    await sampler.read()
    gpus = await sampler.read()
    assert health(gpus) == ["lost", "faulty", "ok", "ok", "ok"]
    assert (gpus[0].fault.code, gpus[0].fault.command) == ("xid-79", "sudo reboot")
    assert f"--gpu-reset -i {driver.uuids[1]}" in gpus[1].fault.command
    assert [(event.xid, [each.pid for each in event.suspects]) for event in gpus[2].xids] == [(31, [4242])]
    assert [warning.code for warning in gpus[3].warnings] == ["xid-63"]


async def test_a_contained_memory_error_keeps_the_gpu_in_use_and_another_does_not(driver, sampler):
    await sampler.read()
    driver.xid(0, 94)
    driver.set(0, ecc_uncorrectable=1)
    gpu = (await read_until(sampler, lambda gpus: gpus[0].warnings))[0]
    assert (gpu.health, gpu.warnings[0].code, gpu.xids[0].xid) == ("ok", "ecc-contained", 94)
    driver.set(0, ecc_uncorrectable=2)
    await read_until(sampler, lambda gpus: gpus[0].health == "faulty")


async def test_events_and_warnings_expire_and_faults_do_not(sampler):
    gpu, tracker = (await sampler.read())[0], Tracker()
    tracker.update([Sample(gpu, Signs(xids=(13, 92, 74)))])
    (later,) = tracker.update([Sample(replace(gpu, sampled_at=gpu.sampled_at + timedelta(days=2)))])
    assert (later.xids, later.warnings, later.fault.code) == ((), (), "xid-74")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
async def test_a_dead_or_stuck_child_is_replaced_and_nothing_is_forgotten(driver, sampler, blow):
    await sampler.read()
    driver.xid(0, 48)
    await sampler.read()
    driver.lose(1)
    first = child_of(driver)
    first.send_signal(blow)
    gpus = await read_until(sampler, lambda gpus: gpus[2].health == "ok")
    assert (health(gpus), gpus[1].uuid) == (["faulty", "lost", "ok"], driver.uuids[1])
    assert child_of(driver).pid != first.pid


async def test_a_cancelled_read_leaves_no_stale_answer(driver, sampler):
    await sampler.read()
    reading = asyncio.create_task(sampler.read())
    await asyncio.sleep(0)
    reading.cancel()
    await asyncio.wait([reading])
    driver.set(0, temperature_c=77)
    assert (await sampler.read())[0].temperature_c == 77


async def test_an_upgrade_under_a_running_sampler_is_noticed(driver, sampler):
    await sampler.read()
    driver.mismatch()
    with pytest.raises(DriverMismatch, match="reboot"):
        await sampler.read()
    driver.reboot()
    await read_until(sampler, lambda gpus: health(gpus) == ["ok"] * 3)


@pytest.mark.parametrize(("take", "give"), [("uninstall", "install"), ("unload", "reboot")])
async def test_a_driver_that_appears_later_is_found(driver, sampler, take, give):
    getattr(driver, take)()
    with pytest.raises(NoDriver):
        await sampler.read()
    getattr(driver, give)()
    await read_until(sampler, lambda gpus: health(gpus) == ["ok"] * 3)


def test_the_child_dies_with_its_parent_even_while_a_gpu_hangs(driver):
    script = (
        "import asyncio, gpuyard.gpu\n"
        "async def main(): s = gpuyard.gpu.SamplerProcess(); await s.read(); print(flush=True); input()\n"
        "asyncio.run(main())"
    )
    driver.hang(0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | driver.env, **pipes) as parent:
        parent.stdout.readline()
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(ended)


async def test_xids_are_heard_after_a_registration_that_failed_at_first(driver, sampler):
    driver.fail(0, "nvmlDeviceRegisterEvents", 999)
    await sampler.read()
    driver.fail(0, "nvmlDeviceRegisterEvents", 0)
    await sampler.read()
    driver.xid(0, 48)
    await read_until(sampler, lambda gpus: gpus[0].health == "faulty")
