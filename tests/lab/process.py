"""Programs that a test starts, and the ports that they take."""

import contextlib
import os
import random
import signal
import socket
import subprocess

from tests.lab.forks import Fork, can_fork, environment
from tests.lab.waiting import wait_until

_PORTS_PER_WORKER = 500
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
# Port 0 would give an ephemeral port, which any outgoing connection can take before the program binds it.
_FIRST_PORT = 20000 + _WORKER % 24 * _PORTS_PER_WORKER
_offset = random.SystemRandom().randrange(_PORTS_PER_WORKER)
# A gateway takes the lowest free port, so in a common range it would take that of another worker's during a restart.
# Browsers refuse port 10080.
GATEWAY_PORTS = (10100 + _WORKER % 8 * 1000 + _offset, 10999 + _WORKER % 8 * 1000)


def free_port():
    """A loopback port that nothing holds and that no other xdist worker is given."""
    global _offset
    for _ in range(_PORTS_PER_WORKER):
        _offset = (_offset + 1) % _PORTS_PER_WORKER
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", _FIRST_PORT + _offset))
            return _FIRST_PORT + _offset
    raise AssertionError(f"no free port from {_FIRST_PORT}")


def run(*argv, **options):
    """Run a command to its end and return its output. A failure shows what it said."""
    done = subprocess.run([str(word) for word in argv], capture_output=True, **options)
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{(done.stdout + done.stderr).decode()}"
    return done.stdout.decode().strip()


class Process:
    """A program in a process group of its own, writing to `log`. `env` adds to the environment; None unsets."""

    def __init__(self, argv, log, env=None, cwd=None):
        self.argv = [str(word) for word in argv]
        self.log = log
        env = environment({"PYTHONUNBUFFERED": "1", **(env or {})})
        with log.open("wb") as output:
            if can_fork(self.argv, env):
                self.popen = Fork(self.argv, env, cwd, os.devnull, log, log)
            else:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                self.popen = subprocess.Popen(self.argv, **streams, env=env, cwd=cwd, start_new_session=True)
        self.pid = self.popen.pid

    @property
    def running(self):
        return self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what=None, timeout_s=30):
        """Like `wait_until`, but it fails at once if the program ends, and shows the log."""

        def met():
            was_running = self.running
            result = condition()
            assert result or was_running, f"{self.argv} exited with {self.popen.returncode}"
            return result

        try:
            return wait_until(met, what or condition, timeout_s)
        except AssertionError as error:
            error.add_note(self.output()[-8000:])
            raise

    def wait_for(self, text, timeout_s=30):
        self.wait_until(lambda: text in self.output(), f"the output {text!r}", timeout_s)

    def wait(self, timeout_s=30):
        return self.popen.wait(timeout_s)

    def signal(self, number):
        self.popen.send_signal(number)

    @contextlib.contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def stop(self, timeout_s=20):
        """Ask the program to end, then kill whatever is left of its group. Returns its exit status."""
        if self.running:
            self.signal(signal.SIGTERM)
            self.signal(signal.SIGCONT)  # a test may have frozen it
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(timeout_s)
            self.kill()
        return self.popen.returncode

    def kill(self):
        self.signal(signal.SIGKILL)  # a fork may not have its group yet
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
