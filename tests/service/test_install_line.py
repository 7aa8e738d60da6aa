"""The line from "Add server", pasted into a shell, against a real hub."""

import io
import re
import zipfile

import httpx
import pytest

from gpuyard.hub.installer import install_command
from gpuyard.hub.installer.routes import install_script
from gpuyard.hub.installer.wheel import agent_wheel
from tests.lab.hub import Hub
from tests.lab.nvml import FakeDriver

EVERY_HELP = """
import contextlib, sys
from gpuyard.cli.main import main
for name in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
"""
AS_SUDO = 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"'


@pytest.fixture
def server(machine):
    """A machine with systemd, and someone at it who may use sudo."""
    for folder in ("run/systemd/system", "usr/local/bin"):
        (machine.root / folder).mkdir(parents=True)
    machine.stand_in("id", "echo 1000")
    machine.stand_in("sudo", AS_SUDO)
    return machine


@pytest.fixture
def own_ca_hub(make_namespace, spawn, tmp_path):
    """Listening on every address turns TLS on, so this hub gets a namespace of its own."""
    return Hub(spawn, tmp_path / "hub", namespace=make_namespace())


@pytest.mark.timeout(600)
def test_the_line_installs_joins_upgrades_and_falls_back_to_the_foreground(server, own_ca_hub, spawn, tmp_path):
    hub = own_ca_hub
    invitation = hub.invite()
    line = invitation["install_command"]
    done = server.run(["sh", "-c", f"{line} --name gpu-01"])
    assert done.returncode == 0, done.stderr
    assert [(row["name"], row["status"]) for row in hub.servers()] == [("gpu-01", "offline")]
    assert f"{server.root}/opt/gpuyard/venv/bin/python" in server.as_systemd_reads("agent")
    assert server.changes()[-1] == "start gpuyard-agent.service"
    assert invitation["token"] not in "".join(server.calls("sudo"))

    gpuyard, driver = server.root / "usr/local/bin/gpuyard", FakeDriver(tmp_path / "driver", gpus=2)
    assert driver.uuids[1] in server.run([gpuyard, "smi", "--json"], env=driver.env).stdout
    commands = re.findall(r"^  ([a-z]+)  ", server.run([gpuyard, "--help"]).stdout, re.M)
    assert {"agent", "hub", "smi"} <= set(commands)
    done = server.run([server.root / "opt/gpuyard/venv/bin/python", "-Ic", EVERY_HELP, *commands])
    assert (done.returncode, done.stderr.count("has no hub")) == (0, len(["hub", "up", "backup", "restore"])), (
        done.stderr
    )

    [installed] = (server.root / "opt/gpuyard/venv").glob("lib/*/site-packages/gpuyard")
    assert not list(installed.parent.glob("fastapi*"))
    (installed / "errors.py").write_text("an older build")
    (server.root / "run/systemd/system").rmdir()
    server.stand_in("id", "echo 0")
    foreground = spawn(["sh", "-c", line], env=server.env | driver.env)
    try:
        foreground.wait_for("systemd is not running here", timeout_s=90)
        [row] = foreground.wait_until(lambda: [row for row in hub.servers() if row["status"] == "online"])
        assert [gpu["uuid"] for gpu in row["gpus"]] == driver.uuids
        assert len(hub.servers()) == 1
    finally:
        foreground.kill()  # the whole pipeline, which the shell would leave running


def test_a_script_that_was_cut_off_anywhere_does_nothing(server):
    script = install_script().body.decode().rstrip()
    for length in [*range(0, len(script), 97), len(script) - 1]:
        server.run(["sh", "-s", "--", "http://127.0.0.1:1"], input=script[:length])
    assert server.calls("id") == []


def test_a_wheel_that_differs_from_the_scripts_checksum_is_not_installed(server, hub):
    script = re.sub(r"(?<=WHEEL_SHA256=)\w+", "0" * 64, httpx.get(f"{hub.url}/install.sh").text, count=1)
    done = server.run(["sh", "-s", "--", hub.url], input=script)
    assert done.returncode == 1
    assert "does not match its checksum" in done.stderr
    assert not (server.root / "opt").exists()


def test_a_server_with_no_usable_python_is_told_what_to_install(server, hub):
    server.stand_in("sudo", f'case "$*" in *ensurepip*) exit 1 ;; esac; {AS_SUDO}')
    done = server.run(["sh", "-c", hub.invite()["install_command"]])
    [sentence] = done.stderr.splitlines()
    assert "needs Python 3.11 or newer" in sentence
    assert "install -y --no-install-recommends python3.11-venv" in server.calls("apt-get")
    assert not (server.root / "opt").exists()


def test_the_line_fetches_its_script_only_from_the_holder_of_the_pinned_key(server, own_ca_hub):
    pin = re.search(r"sha256//([\w+/=]+)", own_ca_hub.invite()["install_command"])[1]
    fetched = {}
    for key in (pin, "A" * 43 + "="):
        download, _ = install_command(own_ca_hub.url, "token", key).split(" | ")
        fetched[key] = server.run(["sh", "-c", download]).stdout
    assert fetched.pop(pin).startswith("#!/bin/sh")
    assert list(fetched.values()) == [""]


def test_odd_text_in_the_line_stays_text(server):
    server.stand_in("curl", """echo 'echo "$GPUYARD_JOIN_TOKEN $1"'""")
    done = server.run(["sh", "-c", install_command("http://[::1]:8470/$(id) x/", "a'b;id", None)])
    assert done.stdout == "a'b;id http://[::1]:8470/$(id) x\n"
    assert server.calls("curl") == ["-fsS --globoff http://[::1]:8470/$(id) x/install.sh"]


def test_the_wheel_downloads_under_a_name_that_pip_takes(hub):
    saved_as = httpx.get(f"{hub.url}/install.whl").headers["Content-Disposition"]
    assert re.fullmatch(r'attachment; filename="gpuyard-[\w.]+-py3-none-any\.whl"', saved_as)


def test_the_servers_wheel_holds_nothing_of_the_hub():
    names = zipfile.ZipFile(io.BytesIO(agent_wheel())).namelist()
    assert [name for name in names if name.startswith("gpuyard/hub/")] == ["gpuyard/hub/__init__.py"]
    assert "gpuyard/agent/settings.py" in names
