"""Terminals, pipes and `-`."""

import io
import os
import re
import subprocess
import sys
from contextlib import closing

import click
import pytest
from click.testing import CliRunner

from gpuyard.cli import terminal
from gpuyard.cli.main import LazyGroup, main
from gpuyard.cli.output import say, size
from tests.hub.harness import RunningHub, ok
from tests.lab import GPUYARD
from tests.lab.database import with_tables
from tests.tasks.command import Terminal, gpuyard, token_of


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_a_bar_is_drawn_only_on_a_terminal_and_leaves_the_results_to_their_pipe(monkeypatch, stream):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys, "stdout", out := io.StringIO())
    monkeypatch.setattr(sys, "stderr", err := stream())
    with terminal.transfer_bar("Sending [b]") as draw:
        draw(1000, 4000)
        say("a result")
    with terminal.counting("Rebooting", 3) as one_done:
        one_done()
    with terminal.waiting("Restoring"):
        pass
    assert out.getvalue() == "a result\n"
    drawn = re.search(r"(?s)Sending \[b\] .*1\.0/4\.0 kB.*Rebooting .*1/3.*Restoring .*\d:\d\d:\d\d", err.getvalue())
    assert drawn if stream is Terminal else err.getvalue() == ""


def test_no_color_also_holds_for_what_click_colours(monkeypatch):
    red = click.Command("top", callback=lambda: click.secho("fault", fg="red"))
    monkeypatch.setattr(LazyGroup, "get_command", lambda *_: red)
    shown = [CliRunner().invoke(main, ["top"], color=True, env={"NO_COLOR": value}).stdout for value in (None, "1")]
    assert shown == ["\x1b[31mfault\x1b[0m\n", "fault\n"]


def test_a_pipe_gets_each_cell_whole_however_narrow_the_terminal(hub):
    name = "a-server-with-a-name-that-is-longer-than-any-column-of-top"
    ok(hub.admin.patch(f"/servers/{hub.servers()[0]['id']}", json={"name": name}))
    for line in ("servers", "power", "top", "log"):
        printed = gpuyard(hub, line, COLUMNS="30").stdout
        assert name in printed, line
        assert "\x1b" not in printed


def test_a_reader_that_has_left_gets_no_complaint(hub):
    reading, writing = os.pipe()
    os.close(reading)
    env = os.environ | {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(hub.admin)}
    done = subprocess.run([*GPUYARD, "log", "--export", "-"], stdout=writing, stderr=subprocess.PIPE, env=env)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.on_sqlite
def test_a_backup_goes_through_a_pipe_into_a_restore(tmp_path):
    with closing(RunningHub(with_tables(tmp_path / "old"))) as old:
        made = CliRunner().invoke(main, ["backup", "--data", str(old.data), "-"])
    assert made.stderr.startswith("Backed up")
    done = CliRunner().invoke(main, ["restore", "--data", str(tmp_path / "new"), "-"], input=made.stdout_bytes)
    assert done.exit_code == 0, done.output
    assert (tmp_path / "new/secret.key").read_bytes() == (old.data / "secret.key").read_bytes()


def test_a_small_size_is_not_written_as_nothing():
    sizes = [0, 1, 300_000, 5 * 2**20, 3 * 2**30]
    assert list(map(size, sizes)) == ["0 KiB", "1 KiB", "293 KiB", "5 MiB", "3.0 GiB"]
