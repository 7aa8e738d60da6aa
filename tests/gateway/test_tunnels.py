"""How tunnels end, between the gateway's own route and a stand-in for the agent."""

import asyncio
import contextlib
import os
import signal
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from gpuyard.agent.edges import EdgeError
from gpuyard.agent.errands.allowance import Allowance
from gpuyard.client.tunnels import run_to_end
from gpuyard.gateway.messages import job
from gpuyard.gateway.tunnels import Tunnels
from gpuyard.protocol.tunnel import CHUNK_BYTES, EndOfData, Ready, Tunnel, carry_stream

TIMEOUT_S = 30


@contextlib.asynccontextmanager
async def agent_and_gateway():
    """`agent` is its end, `gateway` the other, and `leave()` ends the gateway's use of it."""
    ends = SimpleNamespace()

    async def dial(question, _):
        dialled = await client.ws_connect("/", headers={"Authorization": f"Bearer {question.secret}"})
        ends.agent = await stack.enter_async_context(Tunnel(dialled, keep_alive_s=0.1))
        await ends.agent.tell(Ready())

    app, tunnels = web.Application(), Tunnels(SimpleNamespace(ask=dial))
    app.router.add_get("/", tunnels.take)
    async with (
        asyncio.timeout(TIMEOUT_S),
        TestClient(TestServer(app)) as client,
        contextlib.AsyncExitStack() as stack,
        contextlib.AsyncExitStack() as using,
    ):
        ends.gateway = await using.enter_async_context(tunnels.open(job("server", Ready())))
        ends.leave = using.aclose
        yield ends


async def test_an_agent_that_has_stopped_reading_learns_that_its_client_has_gone():
    async with agent_and_gateway() as ends:
        with contextlib.suppress(TimeoutError):
            while True:
                async with asyncio.timeout(0.2):
                    await ends.gateway.send(bytes(CHUNK_BYTES))
        gone = asyncio.create_task(ends.agent.until_gone())
        assert not (await asyncio.wait([gone], timeout=0.3))[0]
        await ends.leave()
        await gone


async def test_a_stream_that_ends_second_stays_open_for_a_slow_reader():
    near, far = socket.socketpair()
    async with agent_and_gateway() as ends:
        carrying = asyncio.create_task(carry_stream(ends.agent, *await asyncio.open_connection(sock=far)))
        reader, writer = await asyncio.open_connection(sock=near)
        await ends.gateway.send(b"question")
        await ends.gateway.tell(EndOfData())
        assert await reader.read() == b"question"
        writer.write(answer := os.urandom(1_000_000))
        writer.close()
        assert b"".join([chunk async for chunk in ends.gateway.chunks()]) == answer
        assert not (await asyncio.wait([carrying], timeout=0.1))[0]
        await ends.leave()
        await carrying


def test_no_owner_takes_all_of_a_servers_places():
    places = Allowance("connections", most=3, most_of_an_owner=2)
    with places.taken(1), places.taken(1):
        with pytest.raises(EdgeError, match="One owner can have 2 connections"), places.taken(1):
            pass
        with places.taken(2), pytest.raises(EdgeError, match="The server has 3 connections"), places.taken(None):
            pass
    with places.taken(1), places.taken(1), places.taken(None):
        pass


def test_an_interrupt_in_a_notebook_cancels_the_work():
    cancelled = []

    async def work():
        await asyncio.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)
        try:
            await asyncio.sleep(TIMEOUT_S)
        except asyncio.CancelledError:
            cancelled.append(True)

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            run_to_end(work())

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(cell())
    assert cancelled
