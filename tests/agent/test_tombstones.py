import asyncio
from unittest.mock import AsyncMock, Mock

from gpuyard.agent.journal import Journal
from gpuyard.agent.reconciler import Reconciler
from tests.agent.orders import remove, start


async def test_an_old_order_starts_nothing_whose_tombstone_could_not_be_written(tmp_path):
    context = AsyncMock(journal=Journal(tmp_path), spawn=asyncio.create_task, runs=AsyncMock(follow=Mock()))
    context.journal.tombstone = lambda _id: None
    (tmp_path / "removed").touch()  # no folder, so each write there fails
    reconciler, order = Reconciler(context, lambda: None), start()

    for orders in ([remove(order)], [], [order]):
        reconciler.hear(orders)
        await reconciler.settle(30)

    assert reconciler.entry(order.workload_id).status.phase == "removed"
    assert reconciler.unended() == []
