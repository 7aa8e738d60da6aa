"""The counts of what is open at once, at the gateway and on a server. Each is lowered to a few."""

import asyncio
import socket
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import aiohttp
import asyncssh
import msgspec
import pytest
from aiohttp.test_utils import make_mocked_request

from gpuyard.agent.edges import EdgeError
from gpuyard.agent.errands import desk
from gpuyard.agent.errands import runner as errands
from gpuyard.agent.files import errands as file_errands
from gpuyard.gateway.pages import door, upstream
from gpuyard.gateway.pages.visits import Visit
from gpuyard.gateway.ssh import connection
from gpuyard.gateway.ssh.connection import Connection, Counts
from gpuyard.protocol.connect import Connect
from tests.lab import eventually


@pytest.fixture
async def begin():
    """Starts a task that ends with the test."""
    tasks = []
    yield lambda work: tasks.append(asyncio.ensure_future(work)) or tasks[-1]
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def for_ever(*_, **__):
    await asyncio.Event().wait()


async def test_ssh_keeps_only_so_many_sockets_open_for_those_it_turns_away(monkeypatch):
    monkeypatch.setattr(connection, "MAX_STRANGERS", 2)
    counts = Counts(Counter(others=2), Counter(), set())
    with socket.socket() as own:
        conns = [Mock(get_extra_info={"socket": own}.get) for _ in range(3)]
        for conn in conns:
            Connection(Mock(), counts, Mock()).connection_made(conn)
        await asyncio.sleep(0)
    assert ([conn.disconnect.call_count for conn in conns], len(counts.lingering)) == ([1, 1, 1], 2)
    for each in counts.lingering:
        each.close()


async def test_one_address_cannot_take_all_the_places_of_those_who_sign_in_over_ssh(monkeypatch):
    monkeypatch.setattr(connection, "MAX_STRANGERS_OF_AN_ADDRESS", 2)
    counts, conns = Counts(Counter(), Counter(), set()), [Mock(get_extra_info={}.get) for _ in range(4)]
    for conn, address in zip(conns, "aaab", strict=True):
        Connection(Mock(), counts, Mock(), address=address).connection_made(conn)
    await asyncio.sleep(0)
    assert [conn.disconnect.call_count for conn in conns] == [0, 0, 1, 0]


async def test_a_users_ssh_channels_are_counted_over_their_connections_and_only_the_first_are_wide(monkeypatch):
    monkeypatch.setattr(connection, "MAX_CHANNELS_OF_A_USER", 2)
    monkeypatch.setattr(connection, "WIDE_CHANNELS_OF_A_USER", 1)
    counts = Counts(Counter(), Counter(), set())

    def session_of(user_id):
        server = Connection(Mock(), counts, Mock())
        server.connection_made(Mock(get_extra_info={}.get, create_server_channel=lambda window: window))
        server._user_id = user_id
        return server.session_requested()

    (wide, first), (narrow, _), (others, _) = map(session_of, "aab")
    assert (wide, narrow, others) == (connection.WIDE_WINDOW_BYTES, connection.NARROW_WINDOW_BYTES, wide)
    with pytest.raises(asyncssh.ChannelOpenError, match="You have 2 SSH channels open"):
        session_of("a")
    first.connection_lost(None)
    assert session_of("a")[0] == narrow


async def test_past_its_count_a_request_to_a_page_is_refused_until_another_has_ended(monkeypatch, begin):
    monkeypatch.setattr(door, "MAX_REQUESTS_OF_A_VISIT", 2)
    monkeypatch.setattr(door, "Proxy", lambda *_: Mock(forward=for_ever))
    monkeypatch.setattr(door, "trust", Mock())
    entrance, visit = door.Door(Mock(), Mock(scheme="http")), Visit(Mock(run=lambda work: work))
    entrance.visits.find = lambda *_: visit

    def ask():
        return begin(entrance.answer("owner", make_mocked_request("GET", f"/c/{'0' * 16}/80/", {"Host": "hub"})))

    first, _, refused = ask(), ask(), await ask()
    assert (refused.status, "2 requests to this page" in refused.text) == (429, True)
    first.cancel()
    await eventually(lambda: visit.requests == 1)
    ask()
    await eventually(lambda: visit.requests == 2)


async def test_past_its_count_a_request_to_a_port_waits_its_turn_and_holds_up_no_other_port(monkeypatch, begin):
    @asynccontextmanager
    async def tunnel_to(_gateway, _workload_id, port):
        dialled.append(port)
        yield await for_ever()

    dialled = []
    monkeypatch.setattr(upstream, "MAX_REQUESTS_TO_A_PORT", 2)
    monkeypatch.setattr(upstream, "tunnel_to", tunnel_to)
    async with aiohttp.ClientSession(connector=upstream.TunnelConnector(Mock())) as session:
        first, *_ = [begin(session.get(f"http://workload:{port}/")) for port in (1, 1, 1, 2)]
        await eventually(lambda: 2 in dialled)
        assert dialled == [1, 1, 2]
        first.cancel()
        await eventually(lambda: dialled == [1, 1, 2, 1])


def owned_by(uid):
    return SimpleNamespace(container_id="id", spec=Mock(owner=Mock(uid=int(uid))))


async def test_a_server_counts_each_owners_connections_and_all_of_them(monkeypatch, begin):
    monkeypatch.setattr(errands, "MAX_TUNNELS", 3)
    monkeypatch.setattr(errands, "MAX_TUNNELS_OF_AN_OWNER", 2)
    monkeypatch.setitem(errands.RUNNERS, Connect, for_ever)
    runner = errands.Errands(Mock(entry=lambda id_: Mock(order=owned_by(id_))), None, "", Mock(create_task=begin))
    runner._dial = AsyncMock(side_effect=lambda _: AsyncExitStack())

    async def outcome(uid):
        try:
            return await runner.begin(Mock(errand=msgspec.json.encode(Connect(workload_id=uid, port=80))))
        except EdgeError as error:
            return error.problem.code

    assert [await outcome(uid) for uid in "11123"] == [None, None, "too-many-open", None, "server-busy"]


async def test_a_server_counts_each_owners_copies_and_all_of_them(monkeypatch, begin):
    monkeypatch.setattr(desk, "MAX_FILE_WORKERS", 3)
    monkeypatch.setattr(desk, "MAX_FILE_WORKERS_OF_AN_OWNER", 2)
    monkeypatch.setattr(desk.Desk, "running", staticmethod(owned_by))
    monkeypatch.setattr(file_errands, "_join", for_ever)
    at_desk = desk.Desk(*[Mock()] * 8)
    copies = [begin(file_errands.in_container(Mock(workload_id=uid), None, at_desk)) for uid in "11123"]
    await asyncio.wait(copies[-1:])
    outcomes = [copy.exception().problem.code if copy.done() else None for copy in copies]
    assert outcomes == [None, None, "too-many-open", None, "server-busy"]
