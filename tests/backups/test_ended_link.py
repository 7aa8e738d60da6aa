import asyncio
from unittest.mock import MagicMock, Mock

from gpuyard.hub.results.collector import Collector


async def test_work_that_is_adopted_after_its_link_has_ended_leaves_no_job_on_that_link():
    collector, before = Collector(MagicMock(), "server"), asyncio.all_tasks()
    collector.close()
    collector.follow((Mock(has_log=True, awaits_code=None, left=None),))
    assert asyncio.all_tasks() == before
