"""The machines and the people of a walk. Each has a home folder of its own, outside the checkout."""

import re
import subprocess
from types import SimpleNamespace

from tests.lab import Engine, free_port
from tests.lab.forks import environment
from tests.lab.nvml import FakeDriver
from tests.lab.process import GATEWAY_PORTS

GATEWAY_RANGE = range(GATEWAY_PORTS[0], GATEWAY_PORTS[0] + 16)


def _at_home(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return {"HOME": folder, **dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME", "PYTHONPATH", "VIRTUAL_ENV"])}


class Machine:
    """Has a private Docker `engine` and a stand-in `driver`. Its loopback is its own."""

    def __init__(self, installed, cleanup, spawn, folder, gpus):
        self._installed, self._spawn, self.folder = installed, spawn, folder
        self.env = _at_home(folder)
        self.engine, self.driver = cleanup.enter_context(Engine()), FakeDriver(folder / "driver", gpus=gpus)

    def start(self, *argv, env=None):
        """Any program, left running in a terminal here."""
        return self._spawn(self.engine.wrap(argv), env=self.env | self.driver.env | (env or {}), cwd=self.folder)

    def gpuyard(self, *args):
        return self.start(self._installed, *args)

    def serve(self, command="up", *flags):
        """Runs `gpuyard up` or `gpuyard hub`, and reads the `url` and admin's `password` from what it prints."""
        port, gateway = free_port(), f"{GATEWAY_RANGE[0]}-{GATEWAY_RANGE[-1]}"
        ports = [port, *GATEWAY_RANGE]
        for each in ports:
            self.engine.namespace.publish(each)
        process = self.gpuyard(command, "--port", port, "--gateway-ports", gateway, *flags)

        def printed(pattern):
            return process.wait_until(lambda: re.search(pattern, process.output()), pattern, timeout_s=90)[1]

        url, password = printed(rf"(http\S+:{port})"), printed(r"(?i)password:? +(\S{12,})")
        return SimpleNamespace(url=url, password=password, ports=ports, process=process)

    def reach(self, hub):
        """Lays a cable to the machine that serves `hub`."""
        for port in hub.ports:
            self.engine.namespace.reach(port)


class Person:
    """Calling one runs `gpuyard` in their `folder`, and gives what it printed. `fails` expects a refusal."""

    def __init__(self, installed, folder):
        self._installed, self.folder, self._env = installed, folder, _at_home(folder)

    def __call__(self, *args, input="", cwd=None, fails=False):
        argv = [str(word) for word in (self._installed, *args)]
        options = {"cwd": cwd or self.folder, "env": environment(self._env), "capture_output": True, "text": True}
        done = subprocess.run(argv, input=input, timeout=120, **options)
        print("$ gpuyard", *argv[1:], f"\n{done.stdout}{done.stderr}")
        assert (done.returncode != 0) == fails, done.stderr
        self.said = done.stderr
        return done.stdout

    def login(self, hub, username, password):
        self("login", hub.url, "--username", username, "--password-stdin", input=password)
        return self
