"""Real processes under RLIMIT_DATA. The long form, with TLS and times, is bench/limits.py."""

import asyncio
import random
import selectors
from contextlib import ExitStack

import asyncssh
import pytest
from asyncssh.packet import String, UInt32, UInt64

from gpuyard.gateway.ssh.connection import MAX_KEYS_TRIED
from gpuyard.gateway.stalls import MAX_STALLED_OF_A_USER
from gpuyard.gateway.state import MAX_ADDRESS_BYTES
from gpuyard.gateway.tickets import MAX_CLIENT_FRAME_BYTES
from gpuyard.hub.live.link import MAX_OPEN_LOG_READS
from gpuyard.shared.guests import MAX_HELD_BYTES
from tests.fuzz.ids import try_ids
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.limits.capped import ROOM_MIB, CappedHub
from tests.limits.wire import MIB, UPGRADE, answer, ask, frame_head, once_level, rest, upgraded


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with ExitStack() as stack:
        yield CappedHub(stack, tmp_path_factory.mktemp("capped"))


def is_unharmed(capped):
    capped.serves_the_bystander()
    assert "Traceback" not in capped.process.output()
    assert max(capped.growth_mib().values()) < ROOM_MIB * 0.6
    return True


def test_oversize_inputs_all_at_once_are_refused_under_a_memory_cap(capped):
    told = capped.send_oversize(each_bytes=16 * MIB)
    assert (told["many values"], told["deep values"]) == ({413}, {422})
    # Whoever still sends some seconds after a refusal is cut, and may lose it.
    for names, status in (("a header,headers,a trailer", 431), ("a stranger's body,a body,a file", 413)):
        assert all(told[name] <= {status, None} for name in names.split(",")), told
    assert told["a body"] == told["a file"] == {413}
    assert told["a frame to the stream"] <= {1009, None}
    assert told["a header to the gateway"] | told["headers to the gateway"] <= {400, None}
    assert is_unharmed(capped)


def test_heads_that_never_end_cannot_add_up_to_the_cap(capped):
    capped.leave_unfinished(count=ROOM_MIB * 2 // 3)
    assert is_unharmed(capped)


def test_a_browser_that_stops_reading_holds_back_its_own_data_and_nobody_elses(capped):
    capped.stop_reading_streams(5)
    capped.stop_reading_logs(MAX_HELD_BYTES // MIB + 10)
    assert capped.stop_reading_tunnels(2) < 4 * 48 * MIB  # most of it lies in the kernel's buffers
    assert is_unharmed(capped)


def test_past_a_count_a_user_loses_their_own_stalled_connections(capped):
    theirs = capped.begin_download(capped.bystander, capped.theirs)
    own = [capped.begin_download(capped.member, capped.own) for _ in range(MAX_STALLED_OF_A_USER + 2)]
    wait_until(lambda: sum(map(capped.is_served, own)) <= MAX_STALLED_OF_A_USER, "two to be cut")
    assert capped.is_served(theirs)
    assert any(map(capped.is_served, own))
    for sock in (theirs, *own):
        sock.close()
    assert is_unharmed(capped)


def test_false_ids_a_long_address_and_a_large_frame_are_refused_by_the_gateway(capped):
    assert try_ids(capped, random.Random(0), 0)[0] == []
    with ask(f"{capped.gateway_url}/{'x' * MAX_ADDRESS_BYTES}") as sock:
        assert answer(sock)[0] == 400
    with upgraded(ask(capped.ticket(capped.member, capped.own), headers=UPGRADE)) as sock:
        assert b"ready" in sock.recv(100)
        sock.sendall(frame_head(MAX_CLIENT_FRAME_BYTES + 1))
        assert b"\x88\x02" + (1009).to_bytes(2) in rest(sock)
    assert is_unharmed(capped)


@pytest.fixture(scope="module")
def ssh(capped):
    """Connects as the member, to their container."""
    key, port = asyncssh.generate_private_key("ssh-ed25519"), ok(capped.member.get("/ssh"))["port"]
    ok(capped.member.post("/ssh-keys", json={"public_key": key.export_public_key().decode()}))
    options = {"username": capped.own, "known_hosts": None, "config": None, "agent_path": None, "encoding": None}
    return lambda keys=(key,): asyncssh.connect("127.0.0.1", port, client_keys=list(keys), **options)


async def test_an_ssh_client_that_reads_nothing_holds_back_a_command_and_sftp_whatever_its_window(capped, ssh):
    def packet(kind, *fields):
        return String(bytes([kind]) + b"".join(fields))

    async def next_packet(reader):
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))

    def sent_since(before):
        return asyncio.to_thread(once_level, lambda: capped.tunnels.sent_bytes - before, "the server to be held back")

    async with ssh() as conn:
        writer, reader, _ = await conn.open_session(subsystem="sftp")
        writer.write(packet(1, UInt32(3)) + packet(3, UInt32(1), String("a"), UInt32(1), UInt32(0)))
        handle = [await next_packet(reader) for _ in range(2)][1][5:]
        before = capped.tunnels.sent_bytes
        writer.write(b"".join(packet(5, UInt32(n), handle, UInt64(n * MIB), UInt32(MIB)) for n in range(ROOM_MIB)))
        assert await sent_since(before) < 48 * MIB
        before = capped.tunnels.sent_bytes
        await conn.open_session("yes", window=2**31)
        conn._transport.pause_reading()
        assert await sent_since(before) < 96 * MIB  # most of it lies in the kernel's buffers
        conn.abort()
    assert await asyncio.to_thread(is_unharmed, capped)


@pytest.mark.parametrize("kind", ["ssh-rsa", "ecdsa-sha2-nistp384"])
async def test_a_key_after_many_wrong_ones_signs_in_and_has_more_sessions_than_sshd_allows(capped, ssh, kind):
    key = asyncssh.generate_private_key(kind)
    ok(capped.member.post("/ssh-keys", json={"public_key": key.export_public_key().decode()}))
    async with ssh([*(asyncssh.generate_private_key("ssh-ed25519") for _ in range(20)), key]) as conn:
        files = [await (await conn.start_sftp_client()).open("a", "rb") for _ in range(12)]
        assert [len(await file.read(10, 0)) for file in files] == [10] * 12


async def test_ssh_tells_why_it_refuses_too_many_keys(capped, ssh):
    with pytest.raises(asyncssh.Error, match="Too many keys"):
        await ssh([asyncssh.generate_private_key("ssh-ed25519") for _ in range(MAX_KEYS_TRIED + 1)])


def test_an_agent_that_stops_reading_or_answering_holds_up_only_those_who_wait_for_it(capped):
    assert capped.type_at_a_program_that_reads_nothing() < 96 * MIB
    waiting = capped.ask_a_server_that_has_stopped_answering(MAX_OPEN_LOG_READS + 1)
    with selectors.DefaultSelector() as selector:
        for sock in waiting:
            selector.register(sock, selectors.EVENT_READ)
        status, text = answer(selector.select(60)[0][0].fileobj)
    assert (status, "server-busy" in text) == (429, True)
    assert is_unharmed(capped)
