from contextlib import contextmanager

import pytest

from gpuyard.agent import folder
from gpuyard.sim.blueprint import PYTORCH
from tests.agent.bare import Bare
from tests.agent.orders import remove, start


@contextmanager
def full_disk():
    def refuse(*_):
        raise OSError(28, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "write_whole", refuse)
        yield


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_old_order_starts_nothing_that_was_removed_on_a_full_disk(tmp_path, restarts):
    """A hub that is restored from a backup gives such orders."""
    agent, order = Bare(tmp_path), start(image=PYTORCH, env={"TOKEN": "SECRET"})
    assert (await agent.hear(order)).phase == "running"

    with full_disk():
        await agent.hear(remove(order))
        await agent.hear()
        if restarts:
            agent.restart()
        assert (await agent.hear(order)).phase == "removed"
    assert agent.disk.containers == {}

    agent.reconciler.recheck(())
    await agent.hear()
    files = tmp_path.glob("*/*")
    assert [(path.parent.name, "SECRET" in path.read_text()) for path in files] == [("removed", False)]
