"""One queue and one quota over a Docker engine and a Kubernetes pool, through a failover."""

from tests.failover.pair import PairedHub
from tests.hub.harness import ok
from tests.lab import BUSYBOX, GPUYARD, free_port, wait_until
from tests.lab.database import new_postgres
from tests.lab.node import Nodes
from tests.lab.nvml import FakeDriver
from tests.pools.site import Site


def until_told(exit_code):
    return ["sh", "-c", f"trap 'echo after; exit {exit_code}' TERM; echo before; sleep 600 & wait"]


def test_tasks_on_an_agent_and_in_a_pool_outlive_their_hub_and_end_once(spawn, cleanup, tmp_path, engine, cluster):
    def hub(name):
        port = free_port()
        started = PairedHub(spawn, tmp_path / name, database, "--gateway-ports", f"{port}-{port}")
        for each in (port, started.port):
            engine.namespace.reach(each)
        return started

    def log_of(task):
        return site.hub.admin.get(f"/tasks/{task['id']}/logs").raise_for_status().text

    database, nodes = new_postgres(), cleanup.enter_context(Nodes(cluster, tmp_path / "nodes"))
    one = hub("one").sign_in()
    two = hub("two").beside(one)
    flags = ["--hub", one.url, "--hub", two.url, "--token", ok(one.admin.post("/join-tokens"))["token"]]
    argv = engine.wrap([*GPUYARD, "agent", *flags, "--data", tmp_path / "agent"])
    spawn(argv, env=FakeDriver(tmp_path / "driver", gpus=2).env)
    nodes.add("n1", gpus=2)
    site = Site(one, cluster).add()
    one.await_online(2)
    ok(one.admin.patch(f"/users/{site.get('/me')['user']['id']}", json={"quota_gpus": 2}))

    on_agent = site.until(site.submit(image=BUSYBOX, command=until_told(3), pool_id="agents"), "running")
    in_pool, pod = site.running(command=until_told(4), pool_id=site.pool["id"])
    third = site.submit(image=BUSYBOX, command=["echo", "third"])
    wait_until(lambda: site.now(third)["reason_code"] == "user-quota", "two free GPUs to be over its quota")
    wait_until(lambda: log_of(on_agent) == log_of(in_pool) == "before\n")

    one.process.kill()
    site.hub = two.once("active")
    two.await_online(2)
    assert [site.now(task)["runs"] for task in (on_agent, in_pool)] == [on_agent["runs"], in_pool["runs"]]
    wait_until(lambda: site.now(third)["reason_code"] == "user-quota", "the quota to count both still")

    engine.docker("kill", "--signal=TERM", on_agent["docker_id"])
    site.until(third, "succeeded")
    nodes.main_of(pod).terminate()
    for task, exit_code in ((on_agent, 3), (in_pool, 4)):
        assert [(run["attempt"], run["exit_code"]) for run in site.until(task, "failed")["runs"]] == [(1, exit_code)]
        assert log_of(task) == "before\nafter\n"
    assert log_of(third) == "third\n"
    wait_until(lambda: not cluster.list("jobs") and not engine.docker("ps", "--all", "--quiet"), "nothing to be left")
    assert [name for name, container in nodes.sandboxes if container == "main" and in_pool["id"] in name] == [
        pod["metadata"]["name"]
    ]
    assert "Traceback" not in two.process.output()
