import asyncio
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from gpuyard.agent.edges import Container
from gpuyard.agent.workloads.journal import Launch
from gpuyard.sim.blueprint import PYTORCH
from tests.agent.bare import Bare
from tests.agent.orders import start

DAY_S = 86_400


def test_a_clock_that_is_set_ahead_uses_up_no_time_limit():
    launch = Launch.of(Container(id="1", name="job", image="busybox", image_id="2", state="created"), "boot-1")
    started_at = datetime.now(UTC)
    tomorrow = started_at + timedelta(days=1)

    assert launch.run_s(started_at, tomorrow, "boot-1") < 3600
    assert replace(launch, uptime_s=launch.uptime_s - 10**6).run_s(started_at, tomorrow, "boot-1") == 86_400
    assert launch.run_s(started_at, tomorrow, "boot-2") == 86_400


def test_a_line_that_docker_dates_after_its_runs_end_is_not_the_next_runs():
    new, dated_at = Container(id="1", name="job", image="busybox", image_id="2", state="created"), datetime.now(UTC)
    ended = replace(new, state="exited", ended_at=dated_at - timedelta(seconds=1))

    assert Launch.of(new, "boot-1").log_after is None
    assert Launch.of(ended, "boot-1").log_after >= dated_at


async def test_a_start_that_a_reboot_put_off_is_timed_by_the_new_uptime(tmp_path):
    agent, order, asked = Bare(tmp_path), start(image=PYTORCH, time_limit_s=3600), asyncio.Event()

    async def never(_):
        asked.set()
        await asyncio.Future()

    agent.engine.start = never
    agent.reconciler.hear([order])
    await asked.wait()
    del agent.engine.start
    agent.boot_id, agent.behind_s = "boot-2", DAY_S  # as if the clock were set ahead right after the start
    agent.restart()

    assert (await agent.hear(order)).phase == "running"


async def test_a_run_that_a_reboot_ends_is_not_out_of_time_for_a_clock_that_was_set_ahead(tmp_path):
    agent, order = Bare(tmp_path), start(image=PYTORCH, time_limit_s=3600)
    agent.behind_s = DAY_S
    docker_id = (await agent.hear(order)).docker_id
    agent.boot_id, agent.behind_s = "boot-2", 0
    await agent.engine.stop(docker_id)
    agent.restart()

    status = await agent.hear(order)
    assert (status.phase, status.exit_code, status.problem.code) == ("exited", 143, "server-switched")
    assert status.problem.detail == "Its server was restarted or lost power, and its command ended with exit code 143."
