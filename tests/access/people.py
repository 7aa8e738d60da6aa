"""A member at their own computer, with the real OpenSSH client, and an image that has bash and rsync."""

import fcntl
import os
import re
import select
import shutil
import struct
import subprocess
import termios
from pathlib import Path

from gpuyard.client import Client
from tests.lab import GPUYARD
from tests.lab.process import run

TOOLS = "lab/tools:1"
TIMEOUT_S = 60


def make_tools_image(engine):
    """This machine's bash, nohup and rsync; conda on PATH; and an /etc/profile that forgets it, as Debian's does."""
    programs = {f"/usr/bin/{name}": shutil.which(name) for name in ("bash", "nohup", "rsync")}
    libraries = {path for program in programs.values() for path in re.findall(r"(/\S+) \(", run("ldd", program))}
    files = {
        path: Path(source).read_bytes() for path, source in (programs | {path: path for path in libraries}).items()
    }
    files |= {
        "/etc/profile": 'PATH=/usr/bin:/bin\nfor file in /etc/profile.d/*.sh; do . "$file"; done\n',
        "/etc/profile.d/site.sh": "SITE=read\n",
        "/opt/conda/bin/conda": "#!/bin/sh\necho conda-found\n",
    }
    engine.make_image(TOOLS, files, ["ENV PATH=/opt/conda/bin:/usr/bin:/bin", "ENV NVIDIA_VISIBLE_DEVICES=all"])


class Person:
    def __init__(self, real, name, folder):
        self.api = real.hub.user(name)
        self.env = {**os.environ, **real.env(self.api), "TERM": "xterm", "XDG_CONFIG_HOME": str(folder)}
        self.token = self.env["GPUYARD_TOKEN"]
        self.hub = Client(real.hub.url, self.token)
        self.folder = folder
        self.config = folder / "config"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "laptop", "-f", folder / "id_ed25519")
        self.config.write_text(f"Host *\n IdentityFile {folder}/id_ed25519\n IdentityAgent none\n BatchMode yes\n")

    def run(self, *argv, input=b""):
        argv = list(map(str, argv))
        return subprocess.run(argv, input=input, capture_output=True, env=self.env, timeout=TIMEOUT_S, check=False)

    def ssh_argv(self, *words):
        return ["ssh", "-F", str(self.config), *words]

    def ssh(self, *words, input=b""):
        return self.run(*self.ssh_argv(*words), input=input)

    def configure(self):
        return succeeded(self.run(*GPUYARD, "ssh-config", "--ssh-dir", self.folder))


def succeeded(finished):
    assert (finished.returncode, finished.stderr) == (0, b""), (finished.returncode, finished.stderr)
    return finished.stdout.decode()


class Screen:
    """A program on a terminal of 30 rows and 100 columns."""

    def __init__(self, argv, env):
        self._outer, self._inner = os.openpty()
        self.resize(30, 100)
        self.modes_before = self.modes()
        self.shown = ""
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self._inner)
        self.process = subprocess.Popen(["setsid", "--ctty", *map(str, argv)], env=env, **ends)

    def modes(self):
        return termios.tcgetattr(self._inner)

    def resize(self, rows, columns):
        fcntl.ioctl(self._outer, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._outer, keys.encode())

    def expect(self, text):
        while text not in self.shown:
            assert select.select([self._outer], [], [], TIMEOUT_S)[0], f"{text!r} is not in {self.shown!r}"
            self.shown += os.read(self._outer, 65536).decode(errors="replace")
        self.shown = self.shown.partition(text)[2]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._outer)
        os.close(self._inner)
