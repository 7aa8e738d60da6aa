from tests.hub.harness import ok
from tests.lab import wait_until


def notices(client):
    return {notice["code"]: notice["detail"] for notice in ok(client.get("/notices"))["items"]}


def host_pids(real, container):
    rows = real.server.engine.docker("top", container["docker_id"], "-o", "pid,args").splitlines()[1:]
    return {args: int(pid) for pid, args in (row.split(None, 1) for row in rows)}


def test_one_greedy_process_is_ended_and_its_neighbours_go_on(real):
    ok(real.hub.admin.patch("/settings/shares", json={"grace_s": 1}))
    owner, other = real.hub.user("greedy"), real.hub.user("modest")
    command = ["sh", "-c", "sleep 601 & sleep 602 & exec sleep 603"]
    greedy, modest = (real.running(each, gpus=1, gpu_share=0.25, command=command) for each in (owner, other))
    assert greedy["gpu_uuids"] == modest["gpu_uuids"]
    assert real.server.engine.docker("exec", greedy["docker_id"], "sh", "-c", "echo $GPUYARD_GPU_SHARE") == "0.25"
    driver = real.server.driver
    gpu, pids = driver.uuids.index(greedy["gpu_uuids"][0]), host_pids(real, greedy)
    driver.add_process(gpu, host_pids(real, modest)["sleep 601"], 10_000)
    driver.add_process(gpu, pids["sleep 601"], 3000)
    driver.add_process(gpu, pids["sleep 602"], 9000)

    wait_until(lambda: "sleep 602" not in host_pids(real, greedy))
    wait_until(lambda: set(notices(owner)) == {"over-share", "share-exceeded"})
    assert "sleep 601" in host_pids(real, greedy).keys() & host_pids(real, modest).keys()
    assert notices(other) == {}
    series = ok(other.get(f"/containers/{modest['id']}/load"))
    assert series["limits"]["gpu_memory_mib"] == modest["share"]["memory_mib"]
    wait_until(
        lambda: ok(other.get(f"/containers/{modest['id']}/load"))["samples"][-1]["load"]["gpu_memory_mib"] == 10_000
    )


def test_use_is_measured_and_a_process_that_the_kernel_ends_is_reported(real):
    owner = real.hub.user("hungry")
    script = "head -c 20000000 /dev/zero >/dev/shm/batch; tail /dev/zero; while :; do :; done"
    container = real.running(owner, cpus=0.2, memory_mib=64, command=["sh", "-c", script])

    def measured():
        loads = [sample["load"] for sample in ok(owner.get(f"/containers/{container['id']}/load"))["samples"]]
        return any(0.05 < (load["cpus"] or 0) < 0.4 and 19 < load["memory_mib"] < 30 for load in loads)

    wait_until(measured)
    assert "ran out of memory" in wait_until(lambda: notices(owner).get("process-out-of-memory"))
    ok(owner.post(f"/containers/{container['id']}/stop"))
    assert real.hub.await_state(container, "stopped")["reason"] is None


def test_a_failure_is_explained_by_that_run_alone(real):
    script = "test -e /tmp/ran && exit 3; touch /tmp/ran; echo 'RuntimeError: CUDA out of memory.' >&2; exit 1"
    container = real.hub.run(image="lab/busybox:1", gpus=0, command=["sh", "-c", script])
    assert real.hub.await_state(container, "failed")["reason"].startswith("It ran out of GPU memory")
    ok(real.hub.admin.post(f"/containers/{container['id']}/start"))
    assert real.hub.await_state(container, "failed")["reason"] == "Its command ended with exit code 3."


def test_work_is_stopped_at_its_time_limit(real):
    container = real.hub.run(image="lab/busybox:1", gpus=0, command=["sleep", "600"], time_limit_s=1)
    assert real.hub.await_state(container, "stopped")["reason"] == "It was stopped at its time limit of 0:00:01."
