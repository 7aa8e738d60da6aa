import json
import os
import subprocess

import pytest

from gpuyard.agent import folder
from gpuyard.agent.link.membership import Membership
from tests.agent.scripted_hub import ScriptedHub
from tests.lab import GPUYARD
from tests.lab.nvml import FakeDriver


@pytest.fixture
def driver(tmp_path):
    return FakeDriver(tmp_path / "driver", gpus=2)


@pytest.fixture
def doctor(driver, tmp_path):
    def run(*flags, docker_host=f"unix://{tmp_path}/none.sock", **env):
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        env = inherited | driver.env | {"DOCKER_HOST": docker_host} | env
        argv = [*GPUYARD, "doctor", "--data", tmp_path / "data", *flags]
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)

    return run


def by_check(done):
    return {finding["check"]: finding for finding in json.loads(done.stdout)["findings"]}


def test_a_sound_server_passes_with_no_hub_and_a_lost_gpu_fails_it(doctor, driver, make_engine, tmp_path):
    engine = make_engine(live_restore=True)
    for program, line in [("nvidia-ctk", "CLI version 1.19.1"), ("nvidia-container-cli", "cli-version: 1.17.7")]:
        (driver.folder / program).write_text(f"#!/bin/sh\necho '{line}'\n")
        (driver.folder / program).chmod(0o755)
    done = doctor("--json", docker_host=engine.docker_host)
    found = by_check(done)
    assert done.returncode == 0
    assert [found[check]["verdict"] for check in ("driver", "docker", "live-restore", "isolation")] == ["ok"] * 4
    assert "1.17.7" in found["toolkit"]["detail"]
    assert (found["toolkit"]["code"], found["clock"]["code"]) == ("toolkit-escape", "clock-unknown")
    assert not (tmp_path / "data").exists()
    driver.lose(1)
    done = doctor(docker_host=engine.docker_host)
    assert done.returncode == 1
    assert "GPU 1: The driver has lost this GPU." in done.stdout


def test_faults_are_printed_with_their_commands_and_a_proxy_without_its_password(doctor, driver):
    driver.mismatch()
    done = doctor(https_proxy="http://me:s3cret@127.0.0.1:9")
    assert done.returncode == 1
    for words in ("reboot needed", "$ sudo reboot", "Docker is not running", "the proxy 127.0.0.1:9"):
        assert words in done.stdout
    assert "s3cret" not in done.stdout + done.stderr


def test_a_joined_servers_clock_is_compared_with_its_hubs(doctor, cleanup, tmp_path):
    hub = ScriptedHub(ca_pem="")
    cleanup.callback(hub.close)
    folder.write(tmp_path / "data/membership.json", Membership(hubs=(hub.url,), credential="c", token_sha256="t"))
    assert by_check(doctor("--json"))["clock"]["verdict"] == "ok"
    hub.stop()
    assert "nothing answers there" in by_check(doctor("--json"))["clock"]["detail"]
    hub.start()
