"""What a listener keeps for those whom it turns away."""

import asyncio
import socket
from collections import Counter
from unittest.mock import Mock

from gpuyard.gateway.ssh import connection
from gpuyard.gateway.ssh.connection import Connection, Counts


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
