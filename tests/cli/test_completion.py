import os
import pty
import select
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
from tests.tasks.command import client_of, gpuyard, token_of

ODD = "a:b c $(touch x) 'd"


@pytest.fixture
def tab(hub, monkeypatch, capfd):
    monkeypatch.setenv("GPUYARD_URL", hub.url)
    monkeypatch.setenv("GPUYARD_TOKEN", token_of(hub.admin))
    monkeypatch.setattr(completion_names, "PATIENCE_S", 60)

    def offers(line):
        monkeypatch.setenv("COMP_WORDS", f"gpuyard {line}")
        monkeypatch.setenv("COMP_CWORD", line.rpartition(" ")[2])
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
    assert tab("power off ") == tab("run ubuntu --server g") == ["gpu-01"]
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


def test_bash_completes_a_name_with_a_colon_spaces_and_a_command_in_it_as_one_word(hub, tmp_path):
    ok(hub.admin.post("/templates", json={"name": ODD, "image": "busybox"}))
    (tmp_path / "rc").write_text(
        gpuyard(hub, "completion bash").stdout + """gpuyard() { printf '<%s>' "$@"; }\nunset HISTFILE\n"""
    )
    # Tab runs the program; Enter runs the function, which shows the words that bash made of the line.
    patient = "import gpuyard.cli.completion_names as n, gpuyard.__main__ as m; n.PATIENCE_S = 60; m.main()"
    (tmp_path / "gpuyard").write_text(f"#!/bin/sh\nexec {sys.executable} -c '{patient}'\n")
    (tmp_path / "gpuyard").chmod(0o700)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(hub.admin)}
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    bash = subprocess.Popen(["bash", "--rcfile", "rc", "-i"], env=env, cwd=tmp_path, start_new_session=True, **streams)
    os.close(theirs)
    shown = b""
    try:
        os.write(ours, b"gpuyard templ\tshow a:b\\ \t\nexit\n")
        with suppress(OSError):  # how a terminal says that its program has ended
            while select.select([ours], [], [], 60)[0]:
                shown += os.read(ours, 65536)
    finally:
        bash.kill()
        bash.wait()
        os.close(ours)
    assert f"<templates><show><{ODD}>" in shown.decode()
    assert not Path(tmp_path, "x").exists()
