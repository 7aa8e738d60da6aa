from contextlib import aclosing

import pytest

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.protocol.calls import MAX_LOG_BYTES, LogText
from tests.agent.orders import start
from tests.lab import BUSYBOX, wait_until

EURO_LINE = "i=0; while [ $i -lt 12000 ]; do printf €; i=$((i+1)); done"


def follow(hub, order, until):
    text, cursor = "", None

    def read_on():
        nonlocal text, cursor
        piece = hub.log(order, tail=10**6, after=cursor)
        text, cursor = text + piece.text, piece.cursor
        return until(text)

    wait_until(read_on)
    assert hub.log(order, after=cursor).text == ""
    return text


def test_following_both_streams_loses_and_repeats_nothing(hub):
    order = start("for i in $(seq 600); do echo out$i; echo err$i >&2; usleep 1000; done; sleep 600")
    hub.carry_out(order, "running")
    lines = follow(hub, order, lambda text: "out600" in text and "err600" in text).split()
    for stream in ("out", "err"):
        assert [line for line in lines if line.startswith(stream)] == [f"{stream}{i}" for i in range(1, 601)]
    assert len(hub.log(order, tail=5).text.split()) == 5


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_line_read_in_the_middle_of_a_character_comes_whole(rig, hub, terminal):
    script = f"{EURO_LINE}; until [ -e /tmp/go ]; do sleep 0.1; done; echo; echo end"
    if terminal:
        rig.engine.make_image("lab/euro:1", files={"/run.sh": script}, changes=['CMD ["sh", "/run.sh"]'])
    order = start(image="lab/euro:1", command=None) if terminal else start(script)
    status = hub.carry_out(order, "running")
    first = wait_until(lambda: (piece := hub.log(order)).text and piece)
    rig.engine.docker("exec", "-d", status.docker_id, "touch", "/tmp/go")
    hub.status(order, "exited")
    assert first.text + hub.log(order, after=first.cursor).text == "€" * 12000 + "\nend\n"


def test_a_huge_log_gives_its_newest_part_and_a_follower_gets_all_in_pieces(rig, hub):
    order = start('echo first; until [ -e /tmp/go ]; do sleep 0.1; done; seq -w 3000 | sed "s/$/$(printf %0999d 0)/"')
    status = hub.carry_out(order, "running")
    first = wait_until(lambda: (piece := hub.log(order)).text and piece)
    rig.engine.docker("exec", "-d", status.docker_id, "touch", "/tmp/go")
    hub.status(order, "exited")
    lines = [f"{i:04}{'0' * 999}\n" for i in range(1, 3001)]
    assert hub.log(order, tail=10**6).text == "".join(lines[-(MAX_LOG_BYTES // 1004) :])
    pieces = [first]
    while pieces[-1].text:
        pieces.append(hub.log(order, tail=10**6, after=pieces[-1].cursor))
    assert "".join(piece.text for piece in pieces[1:]) == "".join(lines)
    assert len(pieces) == 5


async def test_a_gap_is_marked_where_docker_has_dropped_lines_that_were_not_read_yet(shared_engine):
    script = "echo first; until [ -e /tmp/go ]; do sleep 0.1; done; seq 3000"
    small_log = ["--log-driver=local", "--log-opt=max-size=10k", "--log-opt=max-file=2", "--log-opt=compress=false"]
    docker_id = shared_engine.docker("run", "--detach", "--network=none", *small_log, BUSYBOX, "sh", "-c", script)
    engine = DockerEngine(shared_engine.docker_host)
    async with aclosing(engine.follow_log(docker_id, None)) as batches:
        _, cursor = await anext(batches)
    shared_engine.docker("exec", "--detach", docker_id, "touch", "/tmp/go")
    shared_engine.docker("wait", docker_id)
    gap, *lines = b"".join([data async for data, _ in engine.follow_log(docker_id, cursor)]).strip().splitlines()
    await engine.close()
    assert gap.startswith(b"[Lines are missing here")
    assert list(map(int, lines)) == list(range(3001 - len(lines), 3001))


def test_an_unknown_workload_call_or_message_does_no_harm(hub):
    hub.send({"type": "from-the-future"})
    assert hub.call({"type": "from-the-future"}, LogText).code == "unknown-call"
    assert hub.log(start()).text == ""
