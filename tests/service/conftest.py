import os
import subprocess
from contextlib import closing

import pytest

from tests.hub.harness import RunningHub
from tests.lab import GPUYARD, need_programs


class Machine:
    """A root folder, and a PATH on which the tools that would change this machine only record their calls."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.units = self.root / "etc/systemd/system"
        self._programs = folder / "programs"
        self._programs.mkdir()
        self.env = {
            **os.environ,
            "PATH": f"{self._programs}{os.pathsep}{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
            "PIP_COMPILE": "0",  # half the time of an install
            "XDG_DATA_HOME": "/home/member1/data",
            "GPUYARD_INSTALL_ROOT": str(self.root),
        }
        self.stand_in("systemctl")
        for name in ("apt-get", "dnf", "sudo", "useradd"):
            self.stand_in(name, "echo refused >&2; exit 1")

    def stand_in(self, name, script=""):
        (self._programs / name).write_text(f'#!/bin/sh\necho "$*" >>"$0.calls"\n{script}\n')
        (self._programs / name).chmod(0o755)
        (self._programs / f"{name}.calls").write_text("")

    def calls(self, name):
        return (self._programs / f"{name}.calls").read_text().splitlines()

    def changes(self):
        return [call for call in self.calls("systemctl") if not call.startswith("show ")]

    def run(self, argv, env=None, **options):
        argv = [str(word) for word in argv]
        return subprocess.run(argv, env=self.env | (env or {}), capture_output=True, text=True, **options)

    def service(self, *arguments, env=None):
        return self.run([*GPUYARD, "service", *arguments, "--unit-dir", self.units], env)

    def as_systemd_reads(self, program):
        """The unit's settings after systemd's own parsing. Any complaint fails the test."""
        need_programs("systemd-analyze")
        verify = ["systemd-analyze", "verify", "--man=no", self.units / f"gpuyard-{program}.service"]
        checked = self.run(verify)
        assert checked.returncode == 0, checked.stderr
        assert "gpuyard" not in checked.stderr
        return self.run(verify, env={"SYSTEMD_LOG_LEVEL": "debug"}).stdout


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def hub(tmp_path):
    with closing(RunningHub(tmp_path / "hub")) as running:
        yield running
