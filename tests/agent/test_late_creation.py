import asyncio

import pytest
from msgspec.structs import replace

from gpuyard.agent.edges import EngineUnreachable
from gpuyard.sim.blueprint import PYTORCH
from tests.agent.bare import Bare
from tests.agent.orders import remove, start


def resized(order):
    return replace(order, generation=order.generation + 1, attempt_id="next", spec=replace(order.spec, memory_mib=777))


@pytest.mark.parametrize(("next_order", "left"), [(remove, 0), (resized, 1)])
async def test_a_creation_that_outlives_its_agent_leaves_no_container_behind(tmp_path, next_order, left):
    agent, order, asked = Bare(tmp_path), start(image=PYTORCH), asyncio.Future()
    create = agent.engine.create

    async def lost(new):
        asked.set_result(new)
        await asyncio.Future()

    async def after_the_lost_one(new):
        """Docker holds the name while it is at work."""
        if new.name == asked.result().name:
            await create(under_way.pop())
            agent.reconciler.recheck(())
            raise EngineUnreachable("docker-busy", "Docker is still creating the container.")
        return await create(new)

    agent.engine.create = lost
    agent.reconciler.hear([order])
    under_way = [await asked]
    agent.engine.create = after_the_lost_one
    agent.restart()
    await agent.hear(next_order(order))
    for new in under_way:
        await create(new)

    assert len(await agent.engine.containers()) == left
