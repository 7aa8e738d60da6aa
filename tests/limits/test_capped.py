"""Real processes under RLIMIT_DATA. The long form, with TLS and times, is bench/limits.py."""

import selectors
from contextlib import ExitStack

import pytest

from gpuyard.hub.live.link import MAX_OPEN_LOG_READS
from gpuyard.shared.guests import MAX_HELD_BYTES
from tests.limits.capped import ROOM_MIB, CappedHub
from tests.limits.wire import MIB, answer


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


def test_an_agent_that_stops_reading_or_answering_holds_up_only_those_who_wait_for_it(capped):
    assert capped.type_at_a_program_that_reads_nothing() < 96 * MIB
    waiting = capped.ask_a_server_that_has_stopped_answering(MAX_OPEN_LOG_READS + 1)
    with selectors.DefaultSelector() as selector:
        for sock in waiting:
            selector.register(sock, selectors.EVENT_READ)
        status, text = answer(selector.select(60)[0][0].fileobj)
    assert (status, "server-busy" in text) == (429, True)
    assert is_unharmed(capped)
