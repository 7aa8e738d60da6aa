"""A pod's log comes whole and once, however its stream is cut."""

import random
from datetime import UTC, datetime

from gpuyard.gateway.pods.lines import GAP, Lines, Place
from gpuyard.gateway.pods.terminal import Marked

BEGIN_NS = 1_700_000_000 * 10**9


def answer(log, place):
    since_ns = datetime.fromisoformat(since).timestamp() * 10**9 if (since := place.since().get("sinceTime")) else 0
    return b"".join(
        f"{datetime.fromtimestamp(at_ns // 10**9, UTC):%Y-%m-%dT%H:%M:%S}.{at_ns % 10**9:09}Z ".encode() + text
        for at_ns, text in log
        if at_ns >= since_ns
    )


def read(log, place):
    lines = Lines(place)
    return lines.take(answer(log, place)) + lines.take(b"")


def test_reads_that_are_cut_anywhere_add_up_to_the_log():
    chance = random.Random(1)
    for _ in range(100):
        log, clock_ns = [], BEGIN_NS
        for number in range(12):
            clock_ns += chance.choice([1000, 10**9, 5 * 10**9])
            at_ns = clock_ns - chance.choice([0, 1500 + number])  # two streams, each stamped on its own
            texts = [b"\n", b"same\n", "é€😀".encode() * 9 + b"\n", b"2024-01-01T00:00:00.000000000Z looks stamped\n"]
            log += [(at_ns, chance.choice(texts))] * chance.choice([1, 1, 3])
        log.append((clock_ns + 1, b"no end of line"))
        place, got = Place(), b""
        for _ in range(10):
            lines, data = Lines(place), answer(log, place)
            cut = chance.randrange(len(data))
            got += b"".join(lines.take(data[at : min(at + 17, cut)]) for at in range(0, cut, 17))
        assert got + read(log, place) + read(log, place) == b"".join(text for _, text in log)


def test_a_rotation_between_two_reads_is_marked_and_bytes_that_are_no_text_are_replaced():
    place = Place()
    assert read([(BEGIN_NS, b"one \xff\n")], place) == "one \ufffd\n".encode()
    assert read([(BEGIN_NS + 9, b"three\n")], place) == GAP + b"three\n"


def test_a_nodes_complaint_is_no_line_of_the_log():
    lines = Lines(Place())
    assert lines.take(b"unable to retrieve container logs for containerd://0123") + lines.take(b"") == b""
    assert lines.complaint == "unable to retrieve container logs for containerd://0123"


def test_the_mark_of_a_programs_end_is_found_wherever_it_is_split_and_nothing_else_is_lost():
    stream = b"a\x01\x01ma\x01markb\x01m"
    for cut in range(len(stream)):
        errors = Marked(b"\x01mark")
        assert (errors.without(stream[:cut]) + errors.without(stream[cut:]), errors.has_come) == (
            b"a\x01\x01mab\x01m",
            True,
        )
