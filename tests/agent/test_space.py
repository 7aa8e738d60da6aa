import asyncio

from gpuyard.agent.host.space import Space


async def test_callers_that_ask_for_the_disks_at_once_all_get_them(tmp_path):
    space, paths = Space(), [str(tmp_path)]
    answers = await asyncio.gather(*(space.disks(paths) for _ in range(3)))
    assert [list(answer) for answer in answers] == [paths] * 3
