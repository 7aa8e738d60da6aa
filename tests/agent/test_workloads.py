import os
import socket

import pytest
from msgspec.structs import replace

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.protocol.link import Inventory, Statuses
from tests.agent.orders import again, remove, start, stop
from tests.lab import BUSYBOX, Registry, free_port, wait_until
from tests.lab.folders import holding


@pytest.fixture
def rig(lasting_rig):
    return lasting_rig


def test_a_container_holds_its_own_gpu_under_every_restriction(rig, hub):
    changes = ["ENV NVIDIA_VISIBLE_DEVICES=all", "ENV NVIDIA_MIG_CONFIG_DEVICES=all", "ENV HOME=/root", "USER root"]
    rig.engine.make_image("lab/greedy:1", changes=changes)
    uuid = rig.driver.uuids[2]
    order = start(image="lab/greedy:1", gpu_uuids=(uuid,), cpus=0.5, memory_mib=256, env={"SEED": "1"}, name="<b>é /")
    status = hub.carry_out(order, "running")

    assert rig.sh(status, "id -u; echo $SEED; touch ~/file; env | grep NVIDIA").split() == [
        "20001",
        "1",
        f"NVIDIA_VISIBLE_DEVICES={uuid}",
    ]
    process = dict(
        line.split(":\t") for line in rig.sh(status, "grep -E 'CapBnd|NoNewPrivs' /proc/1/status").split("\n")
    )
    assert process == {"CapBnd": "0" * 16, "NoNewPrivs": "1"}
    host = rig.engine.inspect(status.docker_id)["HostConfig"]
    assert [(r["DeviceIDs"], r["Count"]) for r in host["DeviceRequests"]] == [([uuid], 0)]
    assert (host["NanoCpus"], host["Memory"], host["ShmSize"], host["PidsLimit"]) == (5e8, 2**28, 2**27, 16384)
    assert (host["RestartPolicy"]["Name"], host["Init"], host["LogConfig"]["Config"]["max-size"]) == ("no", True, "10m")
    seen = (status.docker_id, order.workload_id, (uuid,), True)
    hub.latest(Inventory, lambda m: seen in [(c.id, c.workload_id, c.gpu_uuids, c.running) for c in m.containers])


def test_a_shell_image_with_no_command_stays_up_and_sees_no_gpu(rig, hub):
    status = hub.carry_out(start(command=None), "running")
    assert rig.sh(status, "echo $NVIDIA_VISIBLE_DEVICES; pidof sh | wc -w").split()[0] == "void"
    config = rig.engine.inspect(status.docker_id)["Config"]
    assert (config["Tty"], config["OpenStdin"], config["Cmd"]) == (True, True, ["sh"])


def test_each_way_to_fail_has_its_own_code_and_one_sentence(rig, hub, cleanup):
    registry = cleanup.enter_context(Registry(rig.engine))
    expected = {
        "image-not-found": start(image=f"{registry.address}/nothing:1"),
        "registry-unreachable": start(image=f"127.0.0.1:{free_port()}/app:1"),
        "command-not-found": start(command=("pyhton", "train.py")),
        "command-not-runnable": start(command=("/tmp",)),
        "reserved-env": start(env={"NVIDIA_VISIBLE_DEVICES": "all"}),
        "invalid-spec": start(gpu_uuids=("all",)),
        "start-failed": start(cpus=4096.0),
    }
    hub.order(*expected.values())
    problems = [hub.status(order, "failed").problem for order in expected.values()]
    assert [problem.code for problem in problems] == list(expected)
    assert all(problem.detail.endswith(".") and "\n" not in problem.detail for problem in problems)
    assert problems[2].detail == "The image has no program pyhton."


def test_an_exit_keeps_its_code_and_names_a_lack_of_memory(hub):
    own, hungry = start("exit 127"), start(command=("tail", "/dev/zero"), memory_mib=16)
    hub.order(own, hungry)
    status = hub.status(own, "exited")
    assert (status.exit_code, status.problem) == (127, None)
    assert status.started_at <= status.ended_at
    status = hub.status(hungry, "exited")
    assert (status.exit_code, status.problem.code) == (137, "out-of-memory")


def test_without_the_toolkit_a_gpu_container_fails_with_the_cure(make_rig, make_engine):
    rig = make_rig(make_engine(nvidia_hook=False))
    order = start(gpu_uuids=(rig.driver.uuids[0],))
    assert rig.hub.carry_out(order, "failed").problem.code == "no-nvidia-toolkit"
    rig.hub.carry_out(order := again(order, gpu_uuids=()), "running")
    rig.hub.carry_out(remove(order), "removed")
    assert rig.containers(order) == []


def test_an_absent_image_is_pulled_and_a_present_one_is_not(rig, hub):
    with Registry(rig.engine) as registry:
        image = registry.publish("team/app:1")
        hub.carry_out(first := start(image=image), "running")
    hub.carry_out(second := start(image=image), "running")
    assert "pulling" in [status.phase for status in hub.history(first)]
    assert "pulling" not in [status.phase for status in hub.history(second)]


async def test_a_pull_counts_its_bytes_up_to_the_whole(shared_engine, cleanup):
    image = cleanup.enter_context(Registry(shared_engine)).publish("team/big:1", files={"/big": os.urandom(4 * 2**20)})
    engine, steps = DockerEngine(shared_engine.docker_host), []
    await engine.pull(image, steps.append)
    await engine.close()
    assert steps[0].done_bytes < steps[-1].done_bytes == steps[-1].total_bytes > 4 * 2**20


@pytest.mark.parametrize(("withdraw", "phase"), [(stop, "exited"), (remove, "removed")])
def test_a_stuck_pull_delays_nobody_and_ends_when_withdrawn(rig, hub, withdraw, phase):
    with rig.engine.namespace.call(lambda: socket.create_server(("127.0.0.1", 0))) as silent_registry:
        stuck = start(image=f"127.0.0.1:{silent_registry.getsockname()[1]}/app:1")
        hub.carry_out(stuck, "pulling")
        hub.carry_out(start(), "running")
        status = hub.carry_out(withdraw(stuck), phase)
    assert (status.exit_code, status.problem, rig.containers(stuck)) == (None, None, [])


def test_starting_again_on_the_same_gpus_uses_the_same_container(rig, hub):
    order = start("echo run; sleep 600", gpu_uuids=(rig.driver.uuids[0],))
    first = hub.carry_out(order, "running")
    wait_until(lambda: hub.log(order).text)
    order = stop(order)
    assert hub.carry_out(order, "exited").exit_code == 143
    second = hub.carry_out(order := again(order), "running")
    assert (second.docker_id, second.attempt_id, second.exit_code) == (first.docker_id, order.attempt_id, None)
    wait_until(lambda: hub.log(order).text == "run\nrun\n")


def test_moving_to_other_gpus_keeps_files_volumes_and_log_and_removal_leaves_nothing(make_rig, shared_engine):
    hub = (rig := make_rig(shared_engine)).hub
    docker = rig.engine.docker
    rig.engine.make_image("lab/volume:1", changes=["VOLUME /tmp/volume"])
    before = sorted(docker("images", "-aq").split()), docker("volume", "ls", "-q")
    order = start("echo $NVIDIA_VISIBLE_DEVICES; sleep 600", image="lab/volume:1", env={"KEY": "hunter2"})
    status = hub.carry_out(order, "running")
    docker("exec", "-u", "0", status.docker_id, "sh", "-c", "echo volume >/tmp/volume/b")
    rig.sh(status, "echo layer >/tmp/a")
    for uuid in rig.driver.uuids[:2]:
        hub.carry_out(order := stop(order), "exited")
        status = hub.carry_out(order := again(order, gpu_uuids=(uuid,)), "running")
        assert rig.sh(status, "cat /tmp/a /tmp/volume/b; echo $KEY").split() == ["layer", "volume", "hunter2"]
    wait_until(lambda: hub.log(order).text.split() == ["void", *rig.driver.uuids[:2]])
    wait_until(lambda: rig.containers(order) == [status.docker_id])
    image_id = rig.engine.inspect(status.docker_id)["Image"]
    saved = str(rig.engine.inspect(image_id)["Config"])
    assert "hunter2" not in saved
    assert order.workload_id not in saved
    hub.latest(Inventory, lambda m: any(image.id == image_id and image.saved for image in m.images))

    hub.carry_out(remove(order), "removed")
    assert (sorted(docker("images", "-aq").split()), docker("volume", "ls", "-q")) == before
    assert not holding("hunter2", rig.data.rglob("*.json"))


def test_a_container_starts_again_after_its_network_was_pruned(make_rig, shared_engine):
    hub = (rig := make_rig(shared_engine)).hub
    status = hub.carry_out(order := start(), "running")
    hub.carry_out(order := stop(order), "exited")
    rig.engine.docker("network", "rm", rig.engine.inspect(status.docker_id)["HostConfig"]["NetworkMode"])
    assert hub.carry_out(again(order), "running").docker_id == status.docker_id


def test_a_new_attempt_whose_stop_was_never_heard_ends_the_old_one_first(rig, hub):
    order = start("echo run; sleep 600")
    hub.carry_out(order, "running")
    wait_until(lambda: hub.log(order).text)
    hub.order(later := again(stop(order)))
    hub.status(later, "running", lambda status: status.attempt_id == later.attempt_id)
    wait_until(lambda: hub.log(order).text == "run\nrun\n")


def test_old_orders_from_a_restored_hub_replay_nothing(rig, hub):
    first = start("echo run")
    hub.carry_out(first, "exited")
    hub.order(second := again(first))
    hub.status(second, "exited", lambda status: status.attempt_id == second.attempt_id)
    hub.order(first)
    assert hub.carry_out(replace(first, generation=7), "exited").attempt_id == second.attempt_id
    assert hub.log(first).text == "run\nrun\n"


def test_a_workload_withdrawn_before_it_was_heard_of_never_starts(make_rig, shared_engine):
    hub = (rig := make_rig(shared_engine)).hub
    stopped, removed = start(), start()
    hub.order(stop(stopped), remove(removed))
    hub.status(stop(stopped), "exited")
    hub.status(remove(removed), "removed")
    del hub.orders[removed.workload_id]
    hub.order()
    hub.latest(Statuses, lambda message: len(message.workloads) == 1)

    rig.agent.kill()
    hub.order(stopped, removed)
    rig.start()
    hub.carry_out(start(), "running")
    hub.status(stop(stopped), "exited")
    hub.status(remove(removed), "removed")
    assert rig.containers(stopped) + rig.containers(removed) == []


def test_a_container_removed_by_hand_is_reported_and_can_start_afresh(make_rig, shared_engine):
    hub = (rig := make_rig(shared_engine)).hub
    status = hub.carry_out(order := start(), "running")
    rig.agent.stop()
    rig.engine.docker("rm", "--force", status.docker_id)
    rig.start()
    assert hub.status(order, "failed").problem.code == "container-removed"
    assert hub.carry_out(again(order), "running").docker_id != status.docker_id


def test_a_container_removed_while_stopped_is_not_replaced_without_a_word(rig, hub):
    status = hub.carry_out(order := start(), "running")
    hub.carry_out(order := stop(order), "exited")
    rig.engine.docker("rm", status.docker_id)
    order = again(order)
    assert hub.carry_out(order, "failed").problem.code == "container-removed"
    assert hub.carry_out(again(order), "running").docker_id != status.docker_id


def test_an_agent_that_lost_its_journal_starts_no_second_container(rig, hub, make_rig):
    docker_id = hub.carry_out(order := start(), "running").docker_id
    forgetful = make_rig(rig.engine).hub
    assert forgetful.carry_out(replace(order, docker_id=docker_id), "failed").problem.code == "container-forgotten"
    running = rig.engine.docker("ps", "--quiet", "--no-trunc", f"--filter=label=gpuyard.workload={order.workload_id}")
    assert running.split() == [docker_id]


def test_nobody_can_run_the_saved_files_of_another_container(rig, hub):
    hub.carry_out(order := start(), "running")
    hub.carry_out(order := stop(order), "exited")
    moved = hub.carry_out(again(order, gpu_uuids=(rig.driver.uuids[3],)), "running")
    saved = rig.engine.inspect(moved.docker_id)["Image"]
    for name in (saved, saved.removeprefix("sha256:")[:12]):
        assert hub.carry_out(start(image=name), "failed").problem.code == "image-private"


def test_an_ended_attempt_started_by_hand_is_stopped_as_its_gpus_were_given_back(rig, hub):
    status = hub.carry_out(order := start(), "running")
    ended = hub.carry_out(stop(order), "exited")
    rig.engine.docker("start", status.docker_id)
    wait_until(lambda: not rig.engine.inspect(status.docker_id)["State"]["Running"])
    assert hub.history(order)[-1] == ended


def test_containers_of_others_are_neither_claimed_nor_touched_whatever_their_labels(make_rig, shared_engine):
    hub = (rig := make_rig(shared_engine)).hub
    order = start()
    label = f"gpuyard.workload={order.workload_id}"
    by_hand = rig.engine.docker("run", "-d", "--network=none", "--label", label, BUSYBOX, "sleep", "600")
    theirs = make_rig(rig.engine).hub.carry_out(order, "running").docker_id
    ours = hub.carry_out(order, "running").docker_id
    inventory = hub.latest(Inventory, lambda m: any(c.workload_id for c in m.containers))
    assert [c.id for c in inventory.containers if c.workload_id] == [ours]
    hub.carry_out(remove(order), "removed")
    assert [rig.engine.inspect(each)["State"]["Running"] for each in (by_hand, theirs)] == [True, True]


def test_gpus_of_hand_started_containers_are_found_however_they_were_asked_for(rig, hub):
    uuids = tuple(rig.driver.uuids)
    wanted = {"all": uuids, "2": uuids[:2], "device=3": uuids[3:], f"device={uuids[1]}": uuids[1:2]}
    made = {rig.engine.docker("create", "--gpus", gpus, BUSYBOX): seen for gpus, seen in wanted.items()}
    made[rig.engine.docker("create", "--device", f"/dev/nvidia{rig.driver.minors[2]}", BUSYBOX)] = uuids[2:3]
    made[rig.engine.docker("create", "--env", "NVIDIA_VISIBLE_DEVICES=all", BUSYBOX)] = ()
    hub.latest(Inventory, lambda m: {c.id: c.gpu_uuids for c in m.containers if c.id in made} == made)
