import signal

from gpuyard.protocol.link import Hello, Inventory, Report, Statuses
from tests.agent.orders import remove, start, stop
from tests.lab import wait_until


def test_stopping_the_agent_disturbs_no_container_and_an_exit_meanwhile_is_recovered(rig, hub):
    lasting, brief = start(), start("until [ -e /tmp/go ]; do sleep 0.1; done; exit 7")
    hub.order(lasting, brief)
    before, ending = hub.status(lasting, "running"), hub.status(brief, "running")
    assert rig.agent.stop() == 0
    wait_until(lambda: not hub.sockets)
    rig.engine.docker("exec", "-d", ending.docker_id, "touch", "/tmp/go")
    rig.engine.docker("wait", ending.docker_id)

    hub.orders.clear()  # a hub that has forgotten them both
    rig.start()
    assert hub.status(brief, "exited").exit_code == 7
    assert hub.status(lasting, "running") == before


def test_a_kill_in_the_middle_of_many_starts_runs_each_exactly_once(rig, hub):
    orders = [start("echo run") for _ in range(6)]
    hub.order(*orders)
    hub.latest(Statuses, lambda message: any(status.docker_id for status in message.workloads))
    rig.agent.kill()
    wait_until(lambda: not hub.sockets)
    rig.start()
    for order in orders:
        assert hub.status(order, "exited").exit_code == 0
        assert (hub.log(order).text, len(rig.containers(order))) == ("run\n", 1)


def test_while_docker_is_away_nothing_ends_and_afterwards_all_goes_on(make_rig, make_engine):
    rig = make_rig(make_engine(live_restore=True))
    hub = rig.hub
    assert hub.latest(Inventory).docker.live_restore
    lasting, stopped, waiting, unseen = start(), start(), start(), start()
    hub.order(lasting, stopped)
    before = hub.status(lasting, "running")
    hub.status(stopped, "running")

    rig.engine.stop()
    assert hub.latest(Inventory, lambda m: m.docker is None).docker_problem.code == "docker-unreachable"
    hub.order(stop(stopped), waiting, remove(unseen))
    hub.status(remove(unseen), "removed")
    hub.status(waiting, "starting", lambda status: status.problem)
    hub.status(stop(stopped), "running", lambda status: status.problem)

    rig.engine.start()
    hub.status(stop(stopped), "exited")
    assert hub.status(waiting, "running").problem is None
    assert hub.status(lasting, "running", lambda status: status.problem is None) == before


def test_a_journal_that_cannot_be_written_starts_nothing_but_still_removes(rig, hub):
    hub.carry_out(old := start(), "running")
    (rig.data / "journal").rename(rig.data / "elsewhere")
    (rig.data / "journal").write_text("")
    assert hub.carry_out(new := start(), "failed").problem.code == "journal-unwritable"
    hub.carry_out(remove(old), "removed")
    assert rig.containers(old) + rig.containers(new) == []


def test_the_link_comes_back_with_the_hub_and_tells_everything_again(rig, hub):
    status = hub.carry_out(start(), "running")
    [hello] = hub.all(Hello)
    hub.stop()
    rig.agent.wait_for("No link")
    hub.heard.clear()
    hub.start()
    assert hub.latest(Statuses).workloads == (status,)
    assert hub.latest(Hello).instance_id == hello.instance_id
    assert (hello.ip_address, hello.host.simulated) == ("127.0.0.1", False)


def test_a_broken_driver_keeps_the_rows_and_loses_the_figures(rig, hub):
    first = hub.all(Report)[0]
    assert [gpu.uuid for gpu in first.gpus] == list(rig.driver.uuids)
    rig.driver.mismatch()
    report = hub.latest(Report, lambda report: report.gpu_problem)
    assert report.gpu_problem.code == "driver-mismatch"
    assert [(gpu.uuid, gpu.health, gpu.memory_used_mib) for gpu in report.gpus] == [
        (uuid, "faulty", None) for uuid in rig.driver.uuids
    ]


def test_an_interrupt_is_a_clean_exit(rig):
    rig.agent.signal(signal.SIGINT)
    assert rig.agent.wait() == 0
