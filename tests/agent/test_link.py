import aiohttp
import pytest

from gpuyard.agent.link import Link, LinkDown
from gpuyard.protocol.tunnel import Tunnel, TunnelCut


class ClosedAfterAPing:
    def get_extra_info(self, _name):
        return None

    async def receive(self):
        raise aiohttp.ClientConnectionResetError("Cannot write to closing transport")


@pytest.mark.parametrize(("end", "error"), [(Link, LinkDown), (Tunnel, TunnelCut)])
async def test_a_ping_that_cannot_be_answered_ends_the_connection_and_not_the_agent(end, error):
    with pytest.raises(error):
        await end(ClosedAfterAPing()).receive()
