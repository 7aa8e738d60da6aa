import json
import os
import pty
import re
import select
import signal
import subprocess
import termios

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard.cli.fleet.top_frame import frame
from gpuyard.cli.fleet.top_map import MARKS
from gpuyard.cli.fleet.top_sections import Glance
from gpuyard.client import Client, Overview, Settings
from tests.hub.harness import PASSWORD, RunningHub, ok
from tests.lab import GPUYARD, wait_until
from tests.web.made_up import STATES, busy_rows, overview_of

HEADINGS = ("FREE NOW", "BROKEN", "GPU MAP", "WHO HOLDS WHAT", "ALLOCATED BUT IDLE", "WAITING")
HOSTILE = "[red]x\x1b]0;title\x07\n"
LEAVES_THE_SCREEN = "\x1b[?1049l"


def drawn(overview, width=80, height=24):
    return [line.plain for line in frame(Glance(overview=msgspec.convert(overview, Overview)), width, height)]


def crowded(gpus, name="名前" * 20):
    rows = busy_rows(gpus)
    rows[-1][-1] = "broken"
    work = {"kind": "container", "id": "1", "name": name, "owner": name, "gpus": 1}
    work |= {"gpu_share": None, "gpu_memory_mib": None, "estimated_start": None}
    place = {"server_id": "1", "server_name": name}
    overview = overview_of(
        rows,
        models=[{"name": f"{n} {name}", "memory_total_mib": None, "total": 8, "free": 1} for n in range(9)],
        free_mig=[{"profile": name, "count": 7}],
        troubles=[
            {"key": str(n), "kind": "disk", **place, "cause": f"{n} {name}", "cure": name, "command": name}
            for n in range(30)
        ],
        trouble_count=30,
        holders=[{"name": name, "outside": True, "gpus": 1, "servers": [name]}] * 30,
        holder_count=30,
        idle=[{**work, **place, "idle_s": 600}] * 30,
        idle_count=30,
        waiting=[{**work, "mig_profile": name, "since": "2026-01-01T00:00:00Z", "reason": name}] * 30,
        waiting_count=30,
    )
    overview["map"][0]["name"] = name
    return overview


@pytest.mark.parametrize("gpus", [1, 60, 800, 8000])
def test_80_by_24_holds_every_section_and_the_one_broken_gpu(gpus):
    lines = drawn(crowded(gpus))
    starts = [next(n for n, line in enumerate(lines) if line.startswith(heading)) for heading in HEADINGS]
    assert all(lines[start + 1].startswith(" ") for start in starts)
    assert "!" in "".join(line for line in lines[starts[2] : starts[3]] if "broken" not in line)


@given(st.integers(1, 250), st.integers(1, 80))
def test_a_frame_never_overflows_its_terminal(width, height):
    lines = frame(Glance(overview=msgspec.convert(crowded(60), Overview)), width, height)
    assert len(lines) <= height
    assert max(line.cell_len for line in lines) <= width


def test_a_larger_terminal_gives_each_gpu_its_own_mark():
    overview = overview_of([["idle"] * 8] * 250)
    assert any("one mark for" in line for line in drawn(overview))
    assert "".join(drawn(overview, 200, 60)).count("i" * 8) == 250


def test_a_pool_that_is_offline_shows_before_there_is_any_server():
    lost = {"key": "p", "kind": "offline", "server_id": "", "server_name": "campus", "cause": "Gone.", "cure": None}
    assert " campus: Gone." in drawn(overview_of([["free"]], server_count=0, map=[], troubles=[lost], trouble_count=1))


def test_every_state_has_a_mark_of_its_own():
    assert len({MARKS[state][0] for state in STATES}) == len(STATES)


@pytest.mark.parametrize("height", [60, None])
def test_other_peoples_text_stays_text(height):
    lines = drawn(crowded(8, HOSTILE), 200, height)
    assert all(line.isprintable() for line in lines)
    assert r" [red]x\x1b]0;title\x07\n" in "\n".join(lines)


@pytest.fixture
def hub(tmp_path):
    hub = RunningHub(tmp_path / "hub")
    yield hub
    hub.close()


def environment(hub, api=None):
    token = (api or hub.admin).headers["Authorization"].removeprefix("Bearer ")
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES", "NO_COLOR")}
    return {**inherited, "GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token, "TERM": "xterm-256color"}


def piped(env, *options):
    return subprocess.run([*GPUYARD, "top", *options], env=env, capture_output=True, text=True, check=True).stdout


class Terminal:
    """`gpuyard top` on a terminal of 80 by 24."""

    def __init__(self, cleanup, env):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.theirs, (24, 80))
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.process = cleanup.enter_context(subprocess.Popen([*GPUYARD, "top"], env=env, **ends))
        cleanup.callback(self.process.kill)
        for descriptor in (self.ours, self.theirs):
            cleanup.callback(os.close, descriptor)

    def wait_for(self, text):
        """Returns what was sent since the last wait."""
        sent = bytearray()

        def seen():
            while select.select([self.ours], [], [], 0)[0]:
                sent.extend(os.read(self.ours, 65536))
            return text.encode() in sent

        wait_until(seen, repr(text))
        return sent.decode(errors="replace")


def test_a_pipe_gets_one_plain_frame_and_json_is_the_hubs_answer(hub, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.overview.routes.REUSE_FACTOR", 0)  # or a frame could show the step before
    assert "Add a server.\n $ gpuyard servers add\n" in piped(environment(hub))
    hub.server("gpu-01")
    assert "$ gpuyard run --template jupyterlab\n" in piped(environment(hub))
    hub.run(name="train")
    shown = piped(environment(hub))
    assert "\x1b" not in shown
    assert [shown.count(heading) for heading in HEADINGS] == [1] * len(HEADINGS)
    assert " admin  1 GPU  gpu-01\n" in shown
    assert json.loads(piped(environment(hub), "--json"))["map"] == ok(hub.admin.get("/overview"))["map"]


def test_a_member_sees_their_notices_and_work_first_and_the_client_dismisses_a_notice(hub):
    server, member = hub.server("gpu-01"), hub.user("member1")
    hub.run(member, name="thesis")
    ok(hub.admin.put(f"/servers/{server.id}/maintenance", json={"state": "draining", "note": "New fans."}))
    with Client.from_settings(Settings(url=hub.url)) as nobody, nobody.signed_in_as("member1", PASSWORD) as client:
        [notice] = wait_until(client.notices.list)
        shown = piped(environment(hub, member))
        assert shown.index(f"thesis: {notice.detail}") < shown.index("YOUR WORK  1\n thesis") < shown.index("FREE NOW")
        client.notices.dismiss(notice)
        assert client.notices.list() == []


@pytest.mark.parametrize("how", ["q", signal.SIGINT, signal.SIGTERM])
def test_quitting_gives_the_terminal_back(hub, cleanup, how):
    terminal = Terminal(cleanup, environment(hub))
    terminal.wait_for("q quits")
    os.write(terminal.ours, b"q") if how == "q" else terminal.process.send_signal(how)
    terminal.wait_for(LEAVES_THE_SCREEN)
    assert terminal.process.wait(30) == 0
    assert termios.tcgetattr(terminal.theirs)[3] & termios.ECHO


def test_it_outlasts_a_restart_of_the_hub_without_colour_and_ends_when_signed_out(hub, cleanup):
    member = hub.user("member1")
    hub.server("gpu-01")
    terminal = Terminal(cleanup, environment(hub, member) | {"NO_COLOR": "1"})
    assert not re.search(r"\x1b\[([\d;]+;)?[349]\d[;m]", terminal.wait_for("WAITING"))
    hub.stop()
    terminal.wait_for("The hub has not answered")
    hub.start()
    hub.server("gpu-02")
    terminal.wait_for("gpu-02")
    ok(hub.admin.patch(f"/users/{ok(member.get('/me'))['user']['id']}", json={"disabled": True}))
    terminal.wait_for(LEAVES_THE_SCREEN)
    assert terminal.process.wait(30) == 1
