"""A real hub process, with simulated servers and the command line pointed at it."""

import contextlib
import itertools
import os
import pty
import select
import subprocess
import time

from gpuyard.client import Client, Settings
from tests.lab import GPUYARD, Process, free_port, gpuyard
from tests.lab.database import with_tables
from tests.lab.forks import environment

PASSWORD = "correct horse battery"


class Yard(contextlib.ExitStack):
    def __init__(self, folder, *hub_options, namespace=None):
        """A hub in a namespace can listen off loopback, and so speak TLS. Such a yard has no `admin`."""
        super().__init__()
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._namespace = namespace
        self._hub_options = hub_options
        self._numbers = itertools.count(1)

    def __enter__(self):
        argv = ["hub", "--data", with_tables(self.folder / "hub"), "--port", self.port, *self._hub_options]
        self.hub = self.spawn(*argv, env={"GPUYARD_ADMIN_PASSWORD": PASSWORD})
        try:
            self.hub.wait_for("gpuyard is running", timeout_s=60)
            if self._namespace is None:
                with Client.from_settings(Settings(url=self.url)) as anonymous:
                    self.token = anonymous.tokens.create("admin", PASSWORD).token
                self.admin = self.enter_context(Client.from_settings(Settings(url=self.url, token=self.token)))
        except BaseException:
            self.close()
            raise
        return self

    def spawn(self, *args, env=None):
        log = self.folder / f"process-{next(self._numbers)}.log"
        env = {"XDG_CONFIG_HOME": self.folder / "config", **(env or {})}
        return self.enter_context(Process(self._command(args), log, env=env))

    def simulate(self, servers, *options):
        """Returns the simulator's process, once its servers are online."""
        before = len(self.online())
        token = self.admin.join_tokens.create(uses=servers).token
        sim = self.spawn("sim", "--hub", self.url, "--token", token, "--servers", servers, *options)
        sim.wait_until(lambda: len(self.online()) == before + servers, timeout_s=60)
        return sim

    def online(self):
        return [server for server in self.admin.servers.list() if server.status == "online"]

    def member(self, username):
        self.admin.users.create(username, PASSWORD)
        return self.enter_context(self.admin.signed_in_as(username, PASSWORD))

    def clear(self):
        for container in self.admin.containers.list():
            self.admin.containers.delete(container)
        self.hub.wait_until(lambda: self.admin.containers.list() == [])

    def cli(self, *args, stdin="", env=None):
        """As the admin, unless `env` is given."""
        return gpuyard(*args, input=stdin, env=self._env(env), wrap=self._wrap)

    def on_terminal(self, *args, answers=(), env=None):
        """The exit status, and all that a terminal was sent. Each answer is a prompt and what to type at it."""
        ours, theirs = pty.openpty()
        env = environment({**self._env(env), "TERM": "xterm-256color", "COLUMNS": "200"})
        command = self._command(args)
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, start_new_session=True)
        os.close(theirs)
        shown, answers, deadline = b"", list(answers), time.monotonic() + 60
        try:
            with contextlib.suppress(OSError):  # how a terminal says that its program has ended
                while select.select([ours], [], [], max(0, deadline - time.monotonic()))[0]:
                    shown += os.read(ours, 65536)
                    if answers and answers[0][0].encode() in shown:
                        os.write(ours, f"{answers.pop(0)[1]}\n".encode())
            return process.wait(10), shown.decode()
        finally:
            process.kill()
            os.close(ours)

    def _command(self, args):
        return self._wrap([*GPUYARD, *map(str, args)])

    def _wrap(self, command):
        return self._namespace.wrap(command) if self._namespace else command

    def _env(self, env):
        unset = {name: None for name in os.environ if name.endswith("_COLOR")}
        own = {"GPUYARD_URL": self.url, "GPUYARD_TOKEN": self.token} if env is None else env
        return {**unset, "XDG_CONFIG_HOME": self.folder / "config", **own}


def failure(done):
    """The one sentence that a failed command printed."""
    assert done.returncode != 0, done.stdout
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr.strip()
