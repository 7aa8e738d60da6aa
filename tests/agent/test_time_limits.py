from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from gpuyard.agent.edges import Container
from gpuyard.agent.journal import Launch


def test_a_clock_that_is_set_ahead_uses_up_no_time_limit():
    launch = Launch.of(Container(id="1", name="job", image="busybox", image_id="2", state="created"), "boot-1")
    started_at = datetime.now(UTC)
    tomorrow = started_at + timedelta(days=1)

    assert launch.run_s(started_at, tomorrow, "boot-1") < 3600
    assert replace(launch, uptime_s=launch.uptime_s - 10**6).run_s(started_at, tomorrow, "boot-1") == 86_400
    assert launch.run_s(started_at, tomorrow, "boot-2") == 86_400
