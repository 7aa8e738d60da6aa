"""One site lives through each real fault in turn, and has then kept its promises. bench/crashes.py mixes them.

It has one server, with neither live-restore nor a partial partition.
"""

import contextlib
import shutil

import pytest

from tests.crashes.promises import breaches
from tests.crashes.site import Site
from tests.crashes.work import DISK_FULL, Work
from tests.lab import BUSYBOX, free_port, gpuyard, wait_until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Site(stack, tmp_path_factory.mktemp("crashes"))


@pytest.fixture(scope="module")
def work(site):
    return Work(site)


def once(site, asked, state):
    def reached():
        return (row := site.get(asked.path).json())["state"] == state and row

    return wait_until(reached, f"{asked.name} to be {state}", timeout_s=120)


def waiting_task(site, work, lines, exit_code):
    """With a function that lets it print, and returns once it has ended."""
    task, docker = work.task(lines, exit_code, gpus=2), site.servers[0].engine.docker
    docker_id = once(site, task, "running")["docker_id"]
    wait_until(lambda: site.get(f"{task.path}/logs").text == "began\n", timeout_s=120)
    return task, lambda: (docker("exec", "--detach", docker_id, "touch", "/tmp/go"), docker("wait", docker_id))


def has_whole_log(site, task):
    wait_until(lambda: site.get(f"{task.path}/logs", tail=1).headers["X-Log-Complete"] == "true", timeout_s=120)
    return site.get(f"{task.path}/logs").text.removesuffix("saved\n") == task.whole_log()


def test_a_task_that_ends_while_hub_and_agent_are_dead_keeps_its_exit_code_and_32_mb_of_log_past_a_full_hub(site, work):
    def refusal():
        answer = site.api.post("/join-tokens", json={})  # SQLite may have room left in its own files
        return answer.is_error and (answer.status_code, answer.json()["code"])

    server = site.servers[0]
    task, finish = waiting_task(site, work, lines=64_000, exit_code=3)
    (site.data / "gateway/ports.json").unlink()  # as at the gateway's first start
    with site.disk.full():
        with site.hub.killed(), server.agent.killed():
            finish()
        server.await_status("online")
        assert wait_until(refusal, timeout_s=120) == (DISK_FULL, "hub-disk-full")
        assert site.api.post("/tasks/none/cancel").json()["code"] == "no-such-task"  # though it cannot be logged
    assert once(site, task, "failed")["exit_code"] == 3
    assert has_whole_log(site, task)


def test_a_task_that_ends_on_a_server_with_a_full_disk_still_gets_its_whole_log(site, work):
    task, finish = waiting_task(site, work, lines=5000, exit_code=0)
    with site.servers[0].disk_full():
        finish()
        once(site, task, "succeeded")
        assert has_whole_log(site, task)
        wait_until(lambda: not list(site.servers[0].data.glob("runs/*")), "the run to be removed", timeout_s=120)
        wait_until(lambda: not list(site.servers[0].data.glob("journal/*.json")), "its entry to go", timeout_s=120)


def test_behind_a_silent_partition_gpus_stay_held_and_what_was_asked_is_done_afterwards(site, work):
    server, container = site.servers[0], work.container(gpus=4)
    once(site, container, "running")
    with server.cut_off():
        site.kill_gateway()
        assert work.ask(container, "stop").is_success
        task = work.task(lines=10, exit_code=0, pause=":", gpus=1)
        server.await_status("offline")
        assert len(site.get(container.path).json()["gpu_uuids"]) == 4
    once(site, task, "succeeded")


def test_a_container_that_dockers_restart_stops_is_not_started_again(site, work):
    container = work.container(command=["sleep", "600"])
    once(site, container, "running")
    with site.servers[0].docker_down():
        pass
    assert once(site, container, "failed")["exit_code"] in (137, 143)


def test_a_second_hub_and_a_cloned_agent_are_refused_and_the_admin_is_told_of_the_clone(site, tmp_path):
    second = gpuyard("hub", "--data", site.data, "--port", free_port(), wrap=site.namespace.wrap)
    assert (second.returncode, "Another hub is running" in second.stderr) == (1, True)

    server = site.servers[0]
    shutil.copy(server.data / "membership.json", tmp_path)
    env = server.env | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    clone = gpuyard("agent", "--data", tmp_path, env=env, wrap=server.engine.namespace.wrap)
    assert (clone.returncode, "is a copy of the one on gpu-01" in clone.stderr) == (3, True)
    refused = [entry["target"] for entry in site.listed("/log") if entry["action"] == "server.connect"]
    notices = [notice["title"] for notice in site.listed("/notices") if notice["code"] == "cloned-agent"]
    assert refused == notices == ["gpu-01"]


def test_after_all_that_the_six_promises_hold(site, work):
    assert breaches(site, work) == {}


def test_the_checks_notice_a_stray_start_on_a_held_gpu_and_a_touch_of_an_outside_container(site):
    server = site.servers[0]
    held = f"--gpus=device={server.driver.uuids[-1]}"
    server.engine.docker("rm", server.outside_ids[1])
    server.engine.docker("run", "--network=none", held, BUSYBOX, "true")
    wait_until(lambda: ("start", None) in [(event.action, event.workload_id) for event in server.witness.events()])
    broken = breaches(site, Work(site), patience_s=0)
    assert broken.keys() >= {"No GPU was double-booked", "No attempt started twice", "No outside container was touched"}
