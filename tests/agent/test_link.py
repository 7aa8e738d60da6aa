import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from gpuyard.agent.link.dialler import Link, LinkDown
from gpuyard.protocol.tunnel import Tunnel, TunnelCut
from gpuyard.shared.dialling import open_socket
from tests.lab.waiting import eventually


class ClosedAfterAPing:
    def get_extra_info(self, _name):
        return None

    async def receive(self):
        raise aiohttp.ClientConnectionResetError("Cannot write to closing transport")


@pytest.mark.parametrize(("end", "error"), [(Link, LinkDown), (Tunnel, TunnelCut)])
async def test_a_ping_that_cannot_be_answered_ends_the_connection_and_not_the_agent(end, error):
    with pytest.raises(error):
        await end(ClosedAfterAPing()).receive()


async def test_a_connection_that_is_cut_with_its_handshake_is_only_a_lost_connection():
    async def accept_and_cut(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        request.transport.close()
        return socket

    async def once_it_is_cut(request, send):
        response = await send(request)
        await eventually(lambda: response.connection.transport is None)
        return response

    async with RawTestServer(accept_and_cut) as server, aiohttp.ClientSession(middlewares=[once_it_is_cut]) as session:
        with pytest.raises(aiohttp.ServerDisconnectedError):
            await open_socket(session, str(server.make_url("/")))
