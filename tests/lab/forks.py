"""The `gpuyard` command as a process that is forked after its imports, which cost a hub more than most tests do."""

import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

from tests.lab.setns import enter_network

GPUYARD = [sys.executable, "-m", "gpuyard"]


@functools.cache
def _forker():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.lab.preloaded"])
    # Before Python 3.13 the server ignores its parent's sys.path, and says nothing of an import that fails.
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):
        forkserver.ensure_running()
    return context


def can_fork(argv, env):
    """Only under pytest: a benchmark measures the start and the memory of a process too."""
    same_roots = env.get("SSL_CERT_FILE") == os.environ.get("SSL_CERT_FILE")  # aiohttp reads them as it is imported
    return "PYTEST_VERSION" in os.environ and same_roots and _unwrapped(argv)[2][:3] == GPUYARD


def _unwrapped(argv):
    """The namespace and the variables that `Namespace.wrap` and `Engine.wrap` add, and the command itself."""
    network, variables = None, {}
    if argv[0] == "nsenter":
        network, argv = argv[1].removeprefix("--net="), argv[3:]
    if argv[0] == "env" and "=" in argv[1]:
        variables, argv = dict([argv[1].split("=", 1)]), argv[2:]
    return network, variables, argv


class Fork:
    """Stands where a `Popen` with a session of its own would. Its streams are files, given by their paths."""

    def __init__(self, argv, env, cwd, stdin, stdout, stderr):
        self.args = argv
        self._process = _forker().Process(target=_run, args=[argv, env, cwd or Path.cwd(), stdin, stdout, stderr])
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def gpuyard(*args, env=None, input="", cwd=None, wrap=list, timeout_s=90):
    """Run the command to its end, as `subprocess.run` would for text. `env` adds to the environment; None unsets."""
    argv = wrap([*GPUYARD, *map(str, args)])
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(input)
        fork = Fork(argv, environment(env), cwd, *streams)
        try:
            return subprocess.CompletedProcess(argv, fork.wait(timeout_s), *(file.read_text() for file in streams[1:]))
        finally:
            fork.send_signal(signal.SIGKILL)


def environment(changes):
    return {name: str(value) for name, value in {**os.environ, **(changes or {})}.items() if value is not None}


def _run(argv, env, cwd, stdin, stdout, stderr):
    from gpuyard.__main__ import main

    os.setsid()
    network, variables, argv = _unwrapped(argv)
    if network:
        enter_network(network)
    os.environ.clear()
    os.environ.update(env | variables)
    os.chdir(cwd)
    with Path(stdin).open() as read, Path(stdout).open("a") as out, Path(stderr).open("a") as err:
        for number, stream in enumerate([read, out, err]):
            os.dup2(stream.fileno(), number)
    sys.stdin, sys.stdout, sys.stderr = (open(fd, mode, 1, closefd=False) for fd, mode in enumerate("rww"))  # noqa: SIM115
    sys.argv = argv[2:]
    main()
