import asyncio
import os

import pytest

from gpuyard.client.settings import Settings
from gpuyard.client.tunnels import open_tunnel
from gpuyard.gateway.tunnels import job
from gpuyard.hub.auth.rules import authenticate
from gpuyard.hub.gateway.tickets import Tickets
from gpuyard.protocol.errands import Connect
from gpuyard.protocol.tunnel import EndOfData, TunnelError
from tests.hub.harness import ok
from tests.lab import wait_until


@pytest.fixture(scope="module")
def echo(real):
    container = real.running(command=["nc", "-ll", "-p", "7000", "-e", "cat"])
    wait_until(lambda: ":7000" in real.server.engine.docker("exec", container["docker_id"], "netstat", "-ltn"))
    return container


def ticket(real, container, port=7000, client=None):
    async def issue(hub):
        actor = await hub.store.read(lambda db: authenticate(db, real.env(client)["GPUYARD_TOKEN"]))
        errand = Connect(workload_id=container["id"], port=port)
        return hub.service(Tickets).issue(actor, job(real.server.id, errand), lambda db, actor: None)

    return f"http://127.0.0.1:{real.gateway_port}/tickets/{real.within(issue)}"


def through(real, url):
    return open_tunnel(Settings(url=real.hub.url), url)


async def test_what_is_sent_before_the_end_comes_back_whole(real, echo):
    sent = os.urandom(3_000_000)
    async with through(real, ticket(real, echo)) as tunnel:

        async def send():
            await tunnel.send(sent)
            await tunnel.tell(EndOfData())

        sending = asyncio.create_task(send())
        assert b"".join([chunk async for chunk in tunnel.chunks()]) == sent
        await sending


async def test_a_ticket_works_once(real, echo):
    url = ticket(real, echo)
    async with through(real, url) as first:
        with pytest.raises(TunnelError, match="used already"):
            await through(real, url).__aenter__()
        await first.send(b"still open")
        assert await first.receive() == b"still open"
    with pytest.raises(TunnelError, match="used"):
        await through(real, url).__aenter__()


async def test_a_closed_port_is_named(real, echo):
    with pytest.raises(TunnelError, match="Nothing in the container listens on port 7001"):
        await through(real, ticket(real, echo, 7001)).__aenter__()


async def test_revoking_a_token_closes_its_tunnel(real, echo):
    client = real.hub.sign_in("admin")
    async with through(real, ticket(real, echo, client=client)) as tunnel:
        ok(client.delete("/tokens/current"))
        with pytest.raises(TunnelError, match="was revoked"):
            await tunnel.receive()
