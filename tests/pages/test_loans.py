"""A class's notebook gives its port back, once the ports have run out."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import make_mocked_request

from gpuyard.gateway.messages import Setup
from gpuyard.gateway.pages import origins
from gpuyard.gateway.pages.messages import Layout, ListenFor, OpenPage
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.tunnel import TunnelError


class Unserved(Gateway):
    """Any program can take a port, so this one's are on paper."""

    async def serve(self, app, listener):
        self.apps[listener] = app
        return listener


@asynccontextmanager
async def gateway_in(folder):
    async def layout(*_):
        return Layout(domain=None, scheme="http", hub_url=None, hub_port=1)

    def listen(use):
        for port, holder in json.loads((folder / "ports.json").read_text()).items():
            if holder == use:
                return int(port)
        raise TunnelError("no-port", "No port is free.")

    setup = Setup(line_fd=0, folder=str(folder), host="", first_port=1, last_port=4, tls_cert=None, tls_key=None)
    async with AsyncExitStack() as closing:
        gateway = Unserved(setup, SimpleNamespace(ask=layout), closing)
        gateway.apps, gateway.ports.listen = {}, listen
        await origins.add_to(gateway)
        yield gateway


async def status_of_entering(gateway, port, owner_id):
    async def redeem(*_):
        page = OpenPage(token_id=None, owner_id=owner_id, workload_id="w", port=80, keep_prefix=False, path="")
        return SimpleNamespace(purpose=page, release=lambda: None)

    gateway.permits.redeem = redeem
    (route,) = gateway.apps[port].router.routes()
    return (await route.handler(make_mocked_request("GET", "/enter/ticket", {"Host": "hub"}))).status


async def test_only_a_long_unopened_notebooks_port_goes_to_another_and_the_oldest_first(tmp_path):
    today = datetime.now(UTC).date()
    days = {"old": 20, "oldest": 200, "recent": 7}
    uses = {port: f"pages of {name}" for port, name in enumerate(["member", *days], 1)}
    (tmp_path / "ports.json").write_text(json.dumps(uses))
    (tmp_path / "loans.json").write_text(json.dumps({name: str(today - timedelta(n)) for name, n in days.items()}))

    async with gateway_in(tmp_path) as gateway:
        assert await gateway.answerers[ListenFor](ListenFor("new", borrows=True)) == 3
        assert await status_of_entering(gateway, 3, "oldest") == 403
    async with gateway_in(tmp_path) as gateway:
        port_for = gateway.answerers[ListenFor]
        assert [await port_for(ListenFor(name)) for name in ("new", "member2", "member")] == [3, 2, 1]
        with pytest.raises(TunnelError, match="No port is free"):
            await port_for(ListenFor("oldest", borrows=True))
    assert json.loads((tmp_path / "loans.json").read_text()).keys() == {"new", "recent"}
