"""The network, the machines and the people of a walk. Each has a home folder of its own, outside the checkout."""

import ipaddress
import re
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error as BrowserError

from tests.lab import Engine, Namespace
from tests.lab.forks import environment
from tests.lab.nvml import FakeDriver


def _at_home(folder):
    folder.mkdir(parents=True, exist_ok=True)
    unset = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "PYTHONPATH", "VIRTUAL_ENV", "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]
    return {"HOME": folder, **dict.fromkeys(unset)}


class Office(Namespace):
    """People's computers, and a switch with no way out. Its addresses are reserved for tests."""

    def __init__(self):
        super().__init__()
        self._addresses = ipaddress.ip_network("198.18.0.0/24").hosts()
        self.ip("link", "add", "switch", "up", "type", "bridge")
        self.ip("address", "add", f"{next(self._addresses)}/24", "dev", "switch")

    def plug_in(self, machine):
        self.ip("link", "add", machine.name, "type", "veth", "peer", "name", "eth0", "netns", machine.name)
        self.ip("link", "set", machine.name, "master", "switch", "up")
        machine.ip("address", "add", f"{next(self._addresses)}/24", "dev", "eth0")
        machine.ip("link", "set", "eth0", "up")


class Machine:
    """Has a private Docker `engine`, a stand-in `driver` and an address in the office."""

    def __init__(self, installed, office, cleanup, spawn, folder, gpus):
        self._installed, self._spawn, self.folder = installed, spawn, folder
        self.env = _at_home(folder)
        self.engine, self.driver = cleanup.enter_context(Engine()), FakeDriver(folder / "driver", gpus=gpus)
        office.plug_in(self.engine.namespace)

    def start(self, *argv, env=None):
        """Any program, left running in a terminal here."""
        return self._spawn(self.engine.wrap(argv), env=self.env | self.driver.env | (env or {}), cwd=self.folder)

    def gpuyard(self, *args):
        return self.start(self._installed, *args)

    def serve(self, command="up"):
        """Runs `gpuyard up` or `gpuyard hub` as the README does, and reads what it prints."""
        process = self.gpuyard(command, "--host", "0.0.0.0")

        def printed(pattern):
            return process.wait_until(lambda: re.search(pattern, process.output()), pattern, timeout_s=90)[1]

        return SimpleNamespace(
            url=printed(r"running at (https://\S+)\n"),
            password=printed(r"password (\S{12,}) "),
            fingerprint=printed(r"fingerprint: (\S+)\n"),
        )


class Person:
    """Calling one runs `gpuyard` in their `folder`, and gives what it printed. `fails` expects a refusal."""

    def __init__(self, installed, office, folder):
        self._installed, self._office, self.folder, self._env = installed, office, folder, _at_home(folder)

    def __call__(self, *args, input="", cwd=None, fails=False):
        argv = self._office.wrap([self._installed, *args])
        options = {"cwd": cwd or self.folder, "env": environment(self._env), "capture_output": True, "text": True}
        done = subprocess.run(argv, input=input, timeout=120, **options)
        print("$ gpuyard", *args, f"\n{done.stdout}{done.stderr}")
        assert (done.returncode != 0) == fails, done.stderr
        self.said = done.stderr
        return done.stdout

    def login(self, hub, username, password):
        """The first try shows the CA's fingerprint, to compare with the one that the hub printed."""
        words = "login", hub.url, "--username", username, "--password-stdin"
        self(*words, input=password, fails=True)
        assert hub.fingerprint in self.said
        self(*words, "--fingerprint", hub.fingerprint, input=password)
        return self


def sign_in(page, url, username, password):
    """Past the browser's warning, once. Whatever else the pages reach must get by on that one answer."""
    with pytest.raises(BrowserError, match="ERR_CERT_AUTHORITY_INVALID"):
        page.goto(url)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_role("link", name="Proceed to").click()
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password", exact=True).fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
