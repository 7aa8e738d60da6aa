import os
import pty
import select
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from gpuyard.cli import completion_names
from gpuyard.cli.completion import answer_tab
from tests.hub.harness import ok
from tests.lab import free_port
from tests.lab.requirements import need_programs
from tests.tasks.command import client_of, gpuyard, token_of

ODD = "a:b c, $(touch x) 'd"
SHELLS = {
    "bash": ["--rcfile", "rc", "-i"],
    "zsh": ["--no-globalrcs", "-i"],
    "fish": ["--no-config", "--init-command", "set fish_autosuggestion_enabled 0; source rc", "-i"],
}


@pytest.fixture
def tab(hub, monkeypatch, capfd):
    monkeypatch.setenv("GPUYARD_URL", hub.url)
    monkeypatch.setenv("GPUYARD_TOKEN", token_of(hub.admin))
    monkeypatch.setattr(completion_names, "PATIENCE_S", 60)

    def offers(line):
        monkeypatch.setenv("COMP_TYPED", f"gpuyard {line}")
        assert answer_tab("fish_complete") == 0
        out, err = capfd.readouterr()
        assert err == ""
        return [offer.partition("\t")[0].removeprefix("plain,") for offer in out.splitlines() if offer]

    return offers


def test_commands_options_names_and_files_are_offered(tab):
    assert tab("ser") == ["servers", "service"]
    assert {"list", "drain"} < set(tab("servers "))
    assert tab("tasks --sta") == ["--state"]
    assert tab("tasks --state q") == ["queued"]
    assert tab("power off ") == tab("run ubuntu \\\n--server g") == tab("power off '") == ["gpu-01"]
    assert tab("run --mig-profile list --pool ") == ["Agents"]
    assert tab("users change a") == ["admin"]
    assert tab("users add a") == tab("agent --token ") == []
    assert tab("settings set backups.k") == ["backups.keep"]
    assert tab("submit -- python tr") == ["file,tr"]


def test_each_kind_of_name_can_be_fetched(hub):
    with client_of(hub) as client:
        found = {word: list(names(client)) for word, names in completion_names.NAMES.items()}
    assert (found["SERVER"], found["USER"]) == (["gpu-01"], ["admin"])


def test_what_belongs_to_a_class_is_offered_once_the_class_is_named(hub, tab):
    with client_of(hub) as client:
        made = client.classes.create("Vision", students=["admin"])
        assert tab("classes stop Vision a") == ["admin"]
        assert tab("classes withdraw Vision ") == tab("classes stop Other a") == []
        client.classes.delete(made)


def test_a_hub_that_is_gone_silent_or_refusing_gives_nothing_and_no_word(tab, monkeypatch):
    monkeypatch.setenv("GPUYARD_TOKEN", "gyt_wrong")
    assert tab("power off ") == []
    monkeypatch.setattr(completion_names, "PATIENCE_S", 0.05)
    monkeypatch.setenv("GPUYARD_URL", f"http://127.0.0.1:{free_port()}")
    assert tab("power off ") == []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("GPUYARD_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert tab("power off ") == []


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_an_odd_name_as_one_word_and_keeps_the_option_before_a_value(hub, tmp_path, shell):
    need_programs(shell)
    template = ok(hub.admin.post("/templates", json={"name": ODD, "image": "busybox"}))
    first = "autoload compinit; compinit -u -D\n" * (shell == "zsh")
    (tmp_path / "rc").write_text(first + gpuyard(hub, f"completion {shell}").stdout)
    (tmp_path / ".zshrc").symlink_to("rc")
    (tmp_path / "my notes").touch()
    # Tab runs the program, and Enter shows the words that the shell made of the line.
    patient = "import gpuyard.cli.completion_names as n, gpuyard.__main__ as m; n.PATIENCE_S = 60; m.main()"
    script = f"[ $# = 0 ] && exec {sys.executable} -c '{patient}' </dev/null\nprintf '<%s>' \"$@\""
    (tmp_path / "gpuyard").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "gpuyard").chmod(0o700)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(hub.admin)}
    env |= {"HOME": str(tmp_path), "TERM": "xterm"}
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    argv = ["setsid", "--ctty", shutil.which(shell), *SHELLS[shell]]
    process = subprocess.Popen(argv, env=env, cwd=tmp_path, **streams)
    os.close(theirs)
    shown = b""
    try:
        os.write(ours, b"gpuyard ru\t--template a:b\\ \t--server=g\t-- cat my\t; exit\n")
        with suppress(OSError):  # how a terminal says that its program has ended
            while select.select([ours], [], [], 60)[0]:
                shown += os.read(ours, 65536)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        hub.admin.delete(f"/templates/{template['id']}")
    assert f"<run><--template><{ODD}><--server=gpu-01><--><cat><my notes>" in shown.decode()
    assert not Path(tmp_path, "x").exists()
